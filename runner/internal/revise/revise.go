// Package revise changes a task that is under review: it keeps draft comments, drops files and hunks, syncs with no
// agent, and sends the drafts. It may import diff, submit and watch, and what those import.
package revise

import (
	"context"
	"slices"
	"time"

	"github.com/coppice/coppice/runner/internal/diff"
	"github.com/coppice/coppice/runner/internal/lookup"
	"github.com/coppice/coppice/runner/internal/state"
	"github.com/coppice/coppice/runner/internal/submit"
	"github.com/coppice/coppice/runner/internal/watch"
	"github.com/coppice/coppice/runner/internal/workspace"
	"github.com/coppice/coppice/runner/task"
)

// A Reviser revises the tasks of one store.
type Reviser struct {
	Finder    *lookup.Finder
	Differ    diff.Differ
	Submitter *submit.Submitter
	Watcher   watch.Watcher
}

// A revision is one call on its way to a reply.
type revision struct {
	Reviser
	req   task.ReviseRequest
	space workspace.Workspace
	reply *task.Revised
	// turns is how many the task has, unless somebody else gives it one.
	turns int
	// drop and syncs are what has been planned.
	drop    *state.Drop
	dropped []task.Place
	syncs   bool
}

// Revise checks all parts of a request before it carries out any. If it sends the drafts, it also returns the task
// with that turn.
func (r Reviser) Revise(ctx context.Context, req task.ReviseRequest) (reply *task.Revised, sent *state.Task, err error) {
	if err := checkArguments(req); err != nil {
		return nil, nil, err
	}
	t, unlock, err := r.Finder.Lock(ctx, req.TaskID, "")
	if err != nil {
		return nil, nil, task.About("task_id", err)
	}
	v := &revision{
		Reviser: r, req: req, space: workspace.Of(r.Finder.Store, t), turns: len(t.Turns),
		reply: &task.Revised{TaskID: t.ID, Comments: []task.Comment{}, Warnings: []string{}},
	}
	v.space.Warn = workspace.AppendTo(&v.reply.Warnings)
	err = v.plan(ctx)
	if unlock(); err == nil {
		sent, err = v.takeTurns(ctx)
	}
	if task.IsRefusal(err) {
		problem := task.AsProblem(err)
		v.reply.Refused, v.reply.Error, v.reply.Problem, v.reply.Paths = problem.Code, problem.Error(), problem, problem.Paths
	} else if err != nil {
		return nil, nil, v.withProgress(err)
	}
	if sent == nil {
		_, err = v.describe(ctx)
	}
	if v.reply.Failed() {
		err = nil // the refusal matters more than what could not be described
	}
	return v.reply, sent, err
}

func checkArguments(req task.ReviseRequest) error {
	switch {
	case req.Prompt != "" && !req.Send:
		return task.Invalid("prompt", "it goes with the drafts").Give("send", "true", "")
	case req.Background && !req.Send:
		return task.Invalid("background", "only the agent's turn can run there").Give("send", "true", "")
	case req.Drop != nil && len(req.Drop) == 0:
		return task.Invalid("drop", "the list is empty")
	}
	return workspace.CheckShortRevision("revision", req.Revision)
}

// plan refuses what cannot be done, and then saves the drafts. It needs the task's lock.
func (v *revision) plan(ctx context.Context) error {
	if err := v.checkTask(); err != nil {
		return err
	}
	work, err := v.Differ.Pending(ctx, v.space.Task())
	if err != nil {
		return err
	}
	if err := v.space.CheckRevision(v.req.Revision, work.Tree); err != nil {
		return err
	}
	edit, err := v.planDrafts(ctx, work)
	if err != nil {
		return err
	}
	if err := v.planDrop(ctx, work); err != nil {
		return err
	}
	if err := v.planSync(ctx); err != nil {
		return err
	}
	return v.saveDrafts(edit)
}

func (v *revision) checkTask() error {
	t, req := v.space.Task(), v.req
	rewrites := req.Drop != nil || req.Sync
	switch {
	case t.Review() == task.Discarded && (rewrites || req.Send):
		return task.Refuse(task.RefusedEmpty, "%s was discarded", t.Label()).Do(task.ActionRestore, t.ID, "to bring it back")
	case rewrites:
		return v.space.CheckAtRest()
	case req.Send && !t.Finished():
		return workspace.StillRunning(t, ", and its drafts stay as they are")
	}
	return nil
}

// takeTurns carries out the plan, and returns the task if its last turn sends the drafts.
func (v *revision) takeTurns(ctx context.Context) (*state.Task, error) {
	id := v.space.Task().ID
	if v.drop != nil {
		if err := v.runWithoutAgent(ctx, task.Request{Prompt: dropTitle(v.dropped)}, v.drop); err != nil {
			return nil, err
		}
		v.reply.Dropped, v.reply.DropTurn = v.dropped, v.turns
		if err := v.warnOfSideEffects(ctx); err != nil {
			return nil, err
		}
	}
	if v.syncs {
		if err := v.runWithoutAgent(ctx, task.Request{Prompt: "Sync with the target", Sync: true}, nil); err != nil {
			return nil, err
		}
		v.reply.SyncTurn = v.turns
	}
	if v.reply.Synced = v.req.Sync; !v.req.Send {
		return nil, nil
	}
	comments, err := v.describe(ctx)
	if err != nil {
		return nil, err
	}
	turn := submit.Revision{After: v.turns, Comments: comments, Warnings: v.reply.Warnings}
	return v.Submitter.Revise(ctx, task.Request{ContinueTask: id, Prompt: sendPrompt(comments, v.req.Prompt)}, turn)
}

// runWithoutAgent gives the task a turn that only drops or syncs, and waits for its end.
func (v *revision) runWithoutAgent(ctx context.Context, req task.Request, drop *state.Drop) error {
	req.ContinueTask, req.NoAgent = v.space.Task().ID, true
	started, err := v.Submitter.Revise(ctx, req, submit.Revision{After: v.turns, Drop: drop})
	if err != nil {
		return err
	}
	v.turns++
	if _, err := v.Watcher.Await(ctx, started, time.Time{}, nil); err != nil {
		return err
	}
	if err := v.space.Reload(); err != nil {
		return err
	}
	turn := v.space.Task().Turns[v.turns-1]
	switch {
	case turn.Result == nil:
		return workspace.StillRunning(v.space.Task(), ", with its "+string(turn.Kind()))
	case !turn.Lineage.Applied:
		return task.Refuse(task.RefusedFailed, "the %s ended as %s: %s", turn.Kind(), turn.Result.FinishedReason, turn.Result.Error)
	}
	for _, warning := range turn.Result.Warnings {
		if !slices.Contains(v.reply.Warnings, warning) {
			v.space.Warn(warning)
		}
	}
	return nil
}

// withProgress adds to an error what the call had done by then.
func (v *revision) withProgress(err error) error {
	if v.reply.DropTurn+v.reply.SyncTurn+len(v.reply.Added) == 0 {
		return err
	}
	problem := *task.AsProblem(err)
	problem.Cause += " (the earlier parts of the call have taken effect)"
	return &problem
}

// describe fills in the reply from the task as it is now, and returns its drafts.
func (v *revision) describe(ctx context.Context) ([]task.Comment, error) {
	if err := v.space.Reload(); err != nil {
		return nil, err
	}
	t := v.space.Task()
	if v.reply.Review = t.Review(); t.Worktree != nil {
		v.reply.Target = t.Worktree.Target
	}
	work, err := v.Differ.Pending(ctx, t)
	if err != nil {
		return nil, err
	}
	comments, err := work.Comments(ctx, t.Drafts.Comments)
	if err != nil {
		return nil, err
	}
	v.reply.Revision, v.reply.Comments, v.reply.CommentsCount = string(work.Tree), comments, len(comments)
	return comments, nil
}
