package publish

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/coppice/coppice/runner/internal/state"
	"github.com/coppice/coppice/runner/task"
	"github.com/coppice/coppice/worktree"
)

// begin chooses the route of a new publication.
func (c *call) begin(ctx context.Context, id string) error {
	remotes, err := c.repo.Remotes(ctx)
	if err != nil {
		return err
	}
	if len(remotes) == 0 {
		return task.Refuse(task.RefusedNoTarget, "the repository has no remote to push to").
			Advise("add one with git remote add").Do(task.ActionMerge, id, "to land it here")
	}
	route, err := c.chooseRemotes(ctx, remotes)
	if err != nil {
		return err
	}
	route.Branch = cmp.Or(c.req.Branch, c.defaultBranch(id))
	switch valid, err := c.repo.ValidBranch(ctx, route.Branch); {
	case err != nil:
		return err
	case !valid, strings.HasPrefix(route.Branch, "refs/"):
		return task.Invalid("branch", "%q is not a valid branch name", route.Branch)
	case route.Branch == route.Target:
		return task.Invalid("branch", "%s is the target, which is never pushed to; choose another name", route.Branch)
	}
	c.replace(id, route)
	return nil
}

// replace puts a new publication in the place of any earlier one.
func (c *call) replace(id string, route state.Route) {
	if c.pub != nil && c.pub.Tip.Commit != "" {
		c.replaced = c.pub
	}
	c.pub = &state.Publication{ID: id, Repo: c.repo, Route: route}
}

func (c *call) warnOfReplaced() {
	old := c.replaced
	if old != nil && old.Route != c.pub.Route {
		c.warn(fmt.Sprintf("%s is left as it is, and no longer followed", cmp.Or(old.URL, old.Name())))
	}
	if old != nil && len(old.Additions) > 0 {
		c.warn(fmt.Sprintf("of other people's commits, up to %.12s, the new branch has only what shows in the diff",
			old.Additions[len(old.Additions)-1].To.Commit))
	}
}

// chooseRemotes finds the remote branch that the target stands for, and the remote to push to.
func (c *call) chooseRemotes(ctx context.Context, remotes []worktree.Remote) (route state.Route, err error) {
	var names []string
	for _, remote := range remotes {
		names = append(names, remote.Name)
	}
	target := cmp.Or(c.req.Target, c.tasks[0].Worktree.Target)
	switch {
	case c.req.Remote != "" && !slices.Contains(names, c.req.Remote):
		return route, task.Invalid("remote", "there is no remote %q, only %s", c.req.Remote, strings.Join(names, ", "))
	case target == "":
		return route, task.Refuse(task.RefusedNoTarget, "the task began on no branch").Give("target", "", "")
	}
	route.Target = target
	for _, name := range names {
		if branch, onRemote := strings.CutPrefix(target, name+"/"); onRemote {
			route.TargetRemote, route.Target = name, branch
		}
	}
	tracking, err := c.repo.TrackingOf(ctx, route.Target)
	if err != nil {
		return route, err
	}
	if route.TargetRemote == "" && tracking.Branch != "" && slices.Contains(names, tracking.Remote) {
		route.TargetRemote, route.Target = tracking.Remote, tracking.Branch
	}
	usual := names[max(0, slices.Index(names, "origin"))]
	route.TargetRemote = cmp.Or(route.TargetRemote, c.req.Remote, usual)
	if route.Remote = cmp.Or(c.req.Remote, tracking.PushRemote); !slices.Contains(names, route.Remote) {
		route.Remote = route.TargetRemote
	}
	if valid, err := c.repo.ValidBranch(ctx, route.Target); err != nil || !valid {
		return route, cmp.Or[error](err, task.Invalid("target", "%q is not a valid branch name", target))
	}
	return route, nil
}

// defaultBranch has a number in it once an earlier one of the task's has been merged.
func (c *call) defaultBranch(id string) string {
	t, name := c.tasks[0], "coppice/"+id
	if id == t.ID {
		name = cmp.Or(t.Worktree.Branch, "coppice/"+strings.ReplaceAll(cmp.Or(t.Name, t.ID), " ", "-"))
	}
	merged := slices.DeleteFunc(slices.Clone(t.Worktree.Landings), func(l state.Landing) bool { return l.Published == nil })
	if len(merged) > 0 {
		name += fmt.Sprint("-", len(merged)+1)
	}
	return name
}
