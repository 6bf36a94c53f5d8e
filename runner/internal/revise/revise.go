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

// A call is one request on its way to a reply.
type call struct {
	Reviser
	req   task.ReviseRequest
	space workspace.Workspace
	reply *task.Revised
	// drop and syncs are what has been planned, and handEdits says that the work is not as a turn left it.
	handEdits bool
	drop      *state.Drop
	dropped   []task.Place
	syncs     bool
	// savedDrafts says that the call has changed them.
	savedDrafts bool
}

// Revise checks all parts of a request before it carries out any. If it sends the drafts, it also returns the task
// with that turn.
func (r Reviser) Revise(ctx context.Context, req task.ReviseRequest) (reply *task.Revised, sent *state.Task, err error) {
	if err := checkArguments(req); err != nil {
		return nil, nil, err
	}
	if err := r.checkAgent(ctx, req); err != nil {
		return nil, nil, err
	}
	t, unlock, err := r.Finder.Lock(ctx, req.TaskID, "")
	if err != nil {
		return nil, nil, task.About("task_id", err)
	}
	v := &call{
		Reviser: r, req: req, space: workspace.Of(r.Finder.Store, t),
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

// checkAgent refuses beforehand a turn that could not start, if other parts of the request would come first.
func (r Reviser) checkAgent(ctx context.Context, req task.ReviseRequest) error {
	if !req.Send || len(req.RemoveComments)+len(req.Comments)+len(req.Drop) == 0 && !req.Findings && !req.Sync {
		return nil
	}
	_, _, err := r.Submitter.Submit(ctx, task.Request{ContinueTask: req.TaskID, Prompt: task.BeforeComments, DryRun: true}, nil)
	if err != nil && task.AsProblem(err).Argument == "continue_task" {
		return nil // plan says so in its own terms
	}
	return err
}

// plan refuses what cannot be done, and then saves the drafts. It needs the task's lock.
func (v *call) plan(ctx context.Context) error {
	if err := v.checkTask(); err != nil {
		return err
	}
	work, err := v.Differ.Pending(ctx, v.space.Task())
	if err != nil {
		return err
	}
	if err := v.space.CheckRevision(ctx, v.req.Revision, work.Base, work.Tree); err != nil {
		return err
	}
	edit, err := v.planDrafts(ctx, work)
	if err != nil {
		return err
	}
	if t := v.space.Task(); t.Worktree != nil {
		left := t.CheckpointAt(len(t.Turns))
		v.handEdits = left == nil || left.Capture.Work.Tree != work.Tree
	}
	if err := v.planDrop(ctx, work); err != nil {
		return err
	}
	if err := v.planSync(ctx); err != nil {
		return err
	}
	return v.saveDrafts(edit)
}

func (v *call) checkTask() error {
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
func (v *call) takeTurns(ctx context.Context) (*state.Task, error) {
	id := v.space.Task().ID
	if v.handEdits && (v.drop != nil || v.syncs) {
		if err := v.runWithoutAgent(ctx, task.Request{Prompt: "Keep the files as they are"}, nil); err != nil {
			return nil, err
		}
	}
	if v.drop != nil {
		if err := v.runWithoutAgent(ctx, task.Request{Prompt: dropTitle(v.dropped)}, v.drop); err != nil {
			return nil, err
		}
		v.reply.Dropped, v.reply.DropTurn = v.dropped, len(v.space.Task().Turns)
		if err := v.warnOfSideEffects(ctx); err != nil {
			return nil, err
		}
	}
	if v.syncs {
		if err := v.runWithoutAgent(ctx, task.Request{Prompt: "Sync with the target", Sync: true}, nil); err != nil {
			return nil, err
		}
		v.reply.SyncTurn = len(v.space.Task().Turns)
	}
	if v.reply.Synced = v.req.Sync; !v.req.Send {
		return nil, nil
	}
	planned := v.space.Task()
	comments, err := v.describe(ctx)
	if err != nil {
		return nil, err
	}
	comments = slices.DeleteFunc(comments, func(c task.Comment) bool { return v.req.WritersOnly && c.NoWriteAccess })
	turn := submit.ReviewTurn{Planned: planned, Comments: comments, Warnings: v.reply.Warnings}
	return v.Submitter.Revise(ctx, task.Request{ContinueTask: id, Prompt: sendPrompt(comments, v.req.Prompt)}, turn)
}

// runWithoutAgent gives the task a turn that only drops or syncs, and waits for its end.
func (v *call) runWithoutAgent(ctx context.Context, req task.Request, drop *state.Drop) error {
	req.ContinueTask, req.NoAgent = v.space.Task().ID, true
	started, err := v.Submitter.Revise(ctx, req, submit.ReviewTurn{Planned: v.space.Task(), Drop: drop})
	if err != nil {
		return err
	}
	if _, err := v.Watcher.Await(ctx, started, time.Time{}, nil); err != nil {
		return err
	}
	if err := v.space.Reload(); err != nil {
		return err
	}
	turn := v.space.Task().Turns[len(started.Turns)-1]
	switch {
	case turn != v.space.Task().Turn() || turn.Result == nil:
		return task.Refuse(task.RefusedFailed, "%s has gone on past its %s; look at it again", started.Label(), turn.Kind())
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
func (v *call) withProgress(err error) error {
	if v.reply.DropTurn+v.reply.SyncTurn == 0 && !v.savedDrafts {
		return err
	}
	problem := *task.AsProblem(err)
	problem.Cause += " (the earlier parts of the call have taken effect)"
	return &problem
}

// describe fills in the reply from the task as it is now, and returns its drafts.
func (v *call) describe(ctx context.Context) ([]task.Comment, error) {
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
