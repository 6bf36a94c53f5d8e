package publish

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/coppice/coppice/runner/internal/forge"
	"github.com/coppice/coppice/runner/task"
	"github.com/coppice/coppice/worktree"
)

// openForge reads the publication's request, if it has one. It comes before the push, so that a missing or signed-out
// program changes nothing.
func (c *call) openForge(ctx context.Context) error {
	needed := c.req.PullRequest || c.req.Feedback
	if !needed && c.pub.Request == 0 {
		return nil
	}
	err := c.readRequest(ctx)
	switch {
	case errors.Is(err, forge.ErrUnknownHost) && !c.req.Feedback:
		c.warn(c.pub.TargetRemote + " is on neither GitHub nor GitLab, so no pull request is opened; open one for " + c.pub.Branch)
	case err != nil && !needed:
		c.warn("the state of " + c.pub.URL + " is unknown: " + err.Error())
	case err != nil:
		return forgeRefusal(err)
	}
	return nil
}

func (c *call) readRequest(ctx context.Context) error {
	remotes, err := c.repo.Remotes(ctx)
	if err != nil {
		return err
	}
	named := func(name string) (none worktree.Remote) {
		if i := slices.IndexFunc(remotes, func(r worktree.Remote) bool { return r.Name == name }); i >= 0 {
			return remotes[i]
		}
		return none
	}
	f, err := forge.For(c.Store.Config.Home, named(c.pub.TargetRemote).URL, named(c.pub.Remote).PushURL)
	if err != nil {
		return err
	}
	switch pub := c.pub; {
	case pub.Request > 0:
		c.request, err = f.Get(ctx, pub.Request)
	case pub.Tip.Commit == "":
		err = f.Check(ctx)
	default:
		err = c.findRequest(ctx, f)
	}
	if err == nil {
		c.forge = f
	}
	return err
}

// findRequest adopts the branch's request, as one that a person opened or whose reply was lost. One that has ended
// counts only if it had this work, since the branch's name may have been used before.
func (c *call) findRequest(ctx context.Context, f forge.Forge) error {
	found, err := f.Find(ctx, c.pub.Branch)
	if found == nil || found.State != forge.Open && found.Head != string(c.pub.Tip.Commit) {
		return err
	}
	c.request, c.pub.Request, c.pub.URL = found, found.Number, found.URL
	return c.save()
}

func forgeRefusal(err error) error {
	if _, mayPass := errors.AsType[*forge.RetryError](err); mayPass {
		return task.Refuse(task.RefusedUnreachable, "%w", err)
	}
	return task.Refuse(task.RefusedForge, "%w", err)
}

// updateRequest opens the pull request if that is wanted, or brings it up to date.
func (c *call) updateRequest(ctx context.Context) error {
	if c.forge == nil {
		return nil
	}
	if c.request == nil {
		if err := c.findRequest(ctx, c.forge); err != nil {
			return forgeRefusal(err)
		}
	}
	body, err := c.body(ctx)
	if err != nil {
		return err
	}
	if c.request == nil {
		err = c.openRequest(ctx, body)
	} else {
		err = c.editRequest(ctx, body)
	}
	if err != nil {
		return task.AsProblem(forgeRefusal(err)).Advise("the branch is pushed, so repeat the call for its request")
	}
	if err := c.save(); err != nil {
		return err
	}
	if !c.reply.Pushed { // after a push they have yet to start
		c.readChecks(ctx)
	}
	return nil
}

func (c *call) openRequest(ctx context.Context, body string) (err error) {
	if c.req.Body == "" {
		c.pub.Body = body
		if err := c.save(); err != nil { // the reply may be lost
			return err
		}
	}
	c.request, err = c.forge.Open(ctx, forge.NewRequest{
		Branch: c.pub.Branch, Target: c.pub.Target, Title: cmp.Or(c.req.Title, c.title()), Body: cmp.Or(c.req.Body, body),
		Draft: *cmp.Or(c.req.Draft, new(false)),
	})
	if err == nil {
		c.pub.Request, c.pub.URL = c.request.Number, c.request.URL
	}
	return err
}

// editRequest applies the call's title, body and draft. After a push it also renews a body that nobody has edited.
func (c *call) editRequest(ctx context.Context, body string) error {
	unedited := c.pub.Body != "" && strings.TrimSpace(c.request.Body) == strings.TrimSpace(c.pub.Body)
	if c.req.Body != "" || !c.reply.Pushed || !unedited || body == c.pub.Body {
		body = ""
	}
	if c.req.Title+c.req.Body+body == "" && c.req.Draft == nil {
		return nil
	}
	if err := c.forge.Edit(ctx, c.request.Number, c.req.Title, cmp.Or(c.req.Body, body), c.req.Draft); err != nil {
		return err
	}
	c.pub.Body = cmp.Or(body, c.pub.Body)
	return nil
}

// readChecks adds the forge's checks to the reply.
func (c *call) readChecks(ctx context.Context) []forge.Check {
	checks, err := c.forge.Checks(ctx, *c.request)
	if err != nil {
		c.warn("the request's checks are unknown: " + err.Error())
	}
	for _, check := range checks {
		c.reply.RemoteChecks = append(c.reply.RemoteChecks, task.RemoteCheck{Name: check.Name, State: string(check.State), URL: check.URL})
	}
	return checks
}
