// Package publish pushes tasks' work as a branch, opens its pull request, brings back the feedback, and notices when
// the target has the work. It is the only code that pushes. It may import forge, merge, revise and all below those.
package publish

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"github.com/coppice/coppice/runner/internal/diff"
	"github.com/coppice/coppice/runner/internal/forge"
	"github.com/coppice/coppice/runner/internal/lookup"
	"github.com/coppice/coppice/runner/internal/merge"
	"github.com/coppice/coppice/runner/internal/state"
	"github.com/coppice/coppice/runner/internal/store"
	"github.com/coppice/coppice/runner/internal/workspace"
	"github.com/coppice/coppice/runner/param"
	"github.com/coppice/coppice/runner/task"
	"github.com/coppice/coppice/worktree"
)

// A Publisher publishes the tasks of one store.
type Publisher struct {
	Store  *store.Store
	Finder *lookup.Finder
	Differ diff.Differ
	Merger *merge.Merger
}

// A call is one request on its way to a reply. It holds the publication's lock.
type call struct {
	Publisher
	req   task.PublishRequest
	reply *task.Published
	repo  worktree.Repo
	// tasks are those to publish, in order.
	tasks []*state.Task
	// pub has not been saved if nothing has been pushed.
	pub *state.Publication
	// replaced is the earlier one, if the work is being published anew.
	replaced *state.Publication
	// takenOff are the labels of the tasks whose work the push takes off the branch.
	takenOff []string
	// target and branch are the two tips on the remotes. The branch's has no commit if it is not there.
	target, branch worktree.Point
	// forge is nil where there is no request to open or to read.
	forge   forge.Forge
	request *forge.Request
}

func (c *call) warn(warnings ...string) { c.reply.Warnings = append(c.reply.Warnings, warnings...) }

func (p Publisher) carryOut(ctx context.Context, req task.PublishRequest) (*task.Published, error) {
	c := &call{Publisher: p, req: req, reply: newReply()}
	if err := c.run(ctx); task.IsRefusal(err) {
		refuse(c.reply, err)
	} else if err != nil {
		return nil, err
	}
	c.describe()
	return c.reply, nil
}

func newReply() *task.Published {
	return &task.Published{Checks: []task.Verify{}, Warnings: []string{}}
}

func refuse(reply *task.Published, err error) {
	problem := task.AsProblem(err)
	reply.Refused, reply.Error, reply.Problem, reply.Paths = problem.Code, problem.Error(), problem, problem.Paths
	if retry, says := errors.AsType[*forge.RetryError](err); says {
		reply.RetryAfter = retry.After
	}
}

func checkArguments(req task.PublishRequest) error {
	if (req.TaskID == "") == (req.BatchID == "") {
		return task.Invalid("", "give either task_id or batch_id")
	}
	for _, p := range param.Of(&req) {
		switch {
		case !p.Given():
		case req.Feedback && !slices.Contains([]string{"task_id", "batch_id", "feedback", "wait_ms"}, p.Name):
			return task.Invalid(p.Name, "feedback pushes nothing, so leave it out")
		case !req.PullRequest && slices.Contains([]string{"title", "body", "draft"}, p.Name):
			return task.Invalid(p.Name, "it is for a pull request").Give("pull_request", "true", "")
		}
	}
	return workspace.CheckShortRevision("revision", req.Revision)
}

func (c *call) run(ctx context.Context) error {
	id, err := c.findTasks(ctx)
	if err != nil || id == "" {
		return err
	}
	unlock, err := c.Store.LockPublication(ctx, id)
	if err != nil {
		return err
	}
	defer unlock()
	if err := c.open(ctx, id); err != nil {
		return err
	}
	if err := c.openForge(ctx); err != nil {
		return err
	}
	if err := c.fetch(ctx); err != nil {
		return err
	}
	if err := c.recordMerge(ctx); err != nil {
		return err
	} else if c.pub.MergedAs.Commit != "" {
		return c.checkNothingLeft()
	}
	if c.req.Feedback {
		return c.readFeedback(ctx)
	}
	if err := c.push(ctx); err != nil {
		return err
	}
	return c.updateRequest(ctx)
}

// checkNothingLeft returns a refusal if the branch was merged while a task has later work that was never pushed.
func (c *call) checkNothingLeft() error {
	for _, id := range state.IDs(c.tasks) {
		if t, err := c.Store.Get(id); err != nil {
			return err
		} else if t.Review() == task.Pending || !t.Finished() {
			return task.Refuse(task.RefusedClosed, "%s was merged without the later work of %s, which stays pending",
				c.pub.Name(), t.Label()).Do(task.ActionPublish, id, "to send that on a new branch")
		}
	}
	return nil
}

// findTasks returns the id of the publication that the call is for, or "" if that has been merged.
func (c *call) findTasks(ctx context.Context) (id string, err error) {
	var named []*state.Task
	if c.req.BatchID == "" {
		t, err := c.Finder.Find(ctx, c.req.TaskID, "")
		if err != nil {
			return "", task.About("task_id", err)
		}
		id, c.reply.TaskID, named = t.ID, t.ID, []*state.Task{t}
	} else {
		members, err := c.Finder.Batch(ctx, c.req.BatchID)
		if err != nil {
			return "", err
		}
		id, c.reply.BatchID, named = members[0].Batch.ID, members[0].Batch.ID, members.MergeOrder()
		for _, t := range named {
			if problem := members.Unready(t); problem != nil && !c.req.Feedback {
				return "", task.Within(t.Label(), problem)
			}
		}
	}
	if named[0].Worktree == nil {
		return "", workspace.Of(c.Store, named[0]).CheckAtRest()
	}
	c.repo = *named[0].Repo
	c.tasks = slices.DeleteFunc(slices.Clone(named), func(t *state.Task) bool { return t.Review() != task.Pending })
	if len(c.tasks) == 0 && c.describeMerged(named) {
		return "", nil
	} else if len(c.tasks) == 0 {
		c.tasks = named[:1] // its gates say why there is nothing to publish, unless it was edited by hand
	}
	for _, t := range c.tasks {
		if other := t.Worktree.Publication; other != "" && c.req.BatchID != "" && other != id {
			return "", task.Refuse(task.RefusedBusy, "%s is published by itself already", t.Label())
		}
	}
	return cmp.Or(c.tasks[0].Worktree.Publication, id), store.CheckRepo(c.tasks[0])
}

// open reads the publication, whose tasks all go with any push, or begins a new one.
func (c *call) open(ctx context.Context, id string) (err error) {
	if c.pub, err = c.Store.Publication(id); err != nil {
		return err
	}
	if c.pub != nil && c.req.BatchID == "" && id != c.reply.TaskID {
		if err := c.loadBatch(ctx); err != nil {
			return err
		}
	}
	switch {
	case c.pub == nil && c.req.Feedback:
		return task.Refuse(task.RefusedEmpty, "%s has not been published", id).Do(task.ActionPublish, id, "first")
	case c.pub == nil || c.req.Branch != "" && c.req.Branch != c.pub.Branch || c.pub.Tip.Commit+c.pub.Pushing.Tip.Commit == "":
		return c.begin(ctx, id)
	case c.req.Remote != "" && c.req.Remote != c.pub.Remote,
		!slices.Contains([]string{"", c.pub.Target, c.pub.Destination().Target}, c.req.Target):
		return task.Invalid("", "it is published as %s, for %s, and that cannot change", c.pub.Name(), c.pub.Destination().Target).
			Give("branch", "", "to publish it anew")
	}
	return nil
}

// loadBatch takes the tasks that were published with the named one, and have pending work.
func (c *call) loadBatch(ctx context.Context) error {
	members, err := c.Finder.Batch(ctx, c.pub.ID)
	if err != nil {
		return err
	}
	named := c.tasks[0]
	c.tasks = slices.DeleteFunc(members.MergeOrder(), func(t *state.Task) bool {
		return t.ID != named.ID && (t.Review() != task.Pending && t.Finished() || t.Worktree.Publication != c.pub.ID)
	})
	if !slices.Contains(state.IDs(c.tasks), named.ID) { // an attempt that is no longer the best
		c.tasks = append(c.tasks, named)
	}
	return nil
}

func (c *call) save() error { return c.Store.SavePublication(c.pub) }

// describe fills in what the reply says of the publication as it now is.
func (c *call) describe() {
	r, pub := c.reply, c.pub
	if t, err := c.Store.Get(r.TaskID); err == nil {
		r.Review = t.Review()
	}
	if pub == nil {
		return
	}
	r.Remote, r.Branch, r.Target = pub.Remote, pub.Branch, pub.Destination().Target
	if r.Tasks, r.Commit, r.URL = pub.Tasks, string(pub.Tip.Commit), pub.URL; r.Commit == "" {
		return
	}
	switch {
	case pub.MergedAs.Commit != "":
		r.State, r.Commit = task.RequestMerged, string(pub.MergedAs.Commit)
		return
	case c.request == nil:
		r.State = task.Pushed
	case c.request.State == forge.Open:
		r.State, r.NeedsSync = task.RequestOpen, c.request.Conflicts && !r.Pushed
	default: // if it was merged, that was without the last push
		r.State = task.RequestClosed
	}
	r.NeedsSync = r.NeedsSync || c.firstUnsynced() != nil
}

// describeMerged fills in the reply if the tasks' work reached its target by a publication, and reports whether it did.
func (c *call) describeMerged(tasks []*state.Task) bool {
	for _, t := range tasks {
		active := t.Worktree.ActiveLandings()
		if t.Review() == task.Merged && active[len(active)-1].Published != nil {
			l, r := active[len(active)-1], c.reply
			r.State, r.Commit, r.Target = task.RequestMerged, string(l.To.Commit), l.Target
			r.Remote, r.Branch, r.URL, r.Tasks = l.Published.Remote, l.Published.Branch, l.Published.URL, append(r.Tasks, t.ID)
		}
	}
	return c.reply.State != ""
}
