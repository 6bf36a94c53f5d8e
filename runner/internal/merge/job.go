package merge

import (
	"context"

	"github.com/coppice/coppice/runner/internal/detached"
	"github.com/coppice/coppice/runner/internal/project"
	"github.com/coppice/coppice/runner/internal/state"
	"github.com/coppice/coppice/runner/task"
	"github.com/coppice/coppice/worktree"
)

// A job is what the merges of one call share. What a later call needs of it is stored as a memo.
type job struct {
	// reply is set once the job has ended with one.
	reply *task.Merge

	// repeats is the job for the same request whose result was out of date, if there was one.
	repeats *job
	// verdicts carry over to a repeat, so that a check runs again only if its input has changed.
	verdicts map[candidate]verdict
	// failedCheck is set if a hook or a check that this job ran itself has failed.
	failedCheck bool
	// revised is set if a hook has changed a task's work. The caller must hear of that before the work can land.
	revised bool
	// settings has, by checkout, the repository's settings as the job first read them.
	settings map[string]project.Project
	// landedSettings is set if a task that changes them was let through.
	landedSettings bool
	// landed has each task that the job has landed or undone. A repeat does not do that again.
	landed map[string]landedTask
}

type landedTask struct {
	reply *task.Merge
	after *state.Task
}

func newJob() *job {
	return &job{
		verdicts: map[candidate]verdict{}, landed: map[string]landedTask{}, settings: map[string]project.Project{},
	}
}

// Handle carries out a merge or an undo, in its job's process.
func Handle(ctx context.Context, run *detached.Run) (any, error) {
	var req task.MergeRequest
	if err := run.Request.Decode(&req); err != nil {
		return nil, err
	}
	mr, j := ForJob(run), newJob()
	if j.repeats = mr.recall(run.Earlier); j.repeats != nil {
		j.verdicts = j.repeats.verdicts
		if j.repeats.landedSettings { // otherwise any change to them is the user's
			j.settings, j.landedSettings = j.repeats.settings, true
		}
	}
	merge := mr.mergeBatch
	if req.TaskID != "" {
		merge = mr.mergeTask
	}
	reply, err := merge(ctx, req, j)
	run.Memo = j.memo()
	if err == nil && ctx.Err() != nil && reply.Failed() {
		reply.Warnings = append(reply.Warnings, "the merge was cancelled")
	}
	if err == nil && run.Earlier != nil && run.Earlier.Result.Status == task.JobLost {
		reply.Warnings = append(reply.Warnings, "an earlier try: "+run.Earlier.Result.Problem.Error())
	}
	return reply, err
}

// isCurrent reports whether a job's result may go to a later call than the one that started it. A landing may, while
// it still stands, and so may a hook's change to the work. For anything else the cause may have been mended since, so
// the job is repeated: once, and again whenever the repeat had a new tree to check and that failed, or is not recent.
func (mr *Merger) isCurrent(ctx context.Context, ended *detached.Job, recent bool) bool {
	j := mr.recall(ended)
	if j == nil {
		// To repeat an undo that went through before it was killed would take back a second landing.
		return ended.Kind == task.JobUndo && len(ended.Landed()) > 0
	}
	for _, l := range j.landed {
		if !mr.stillStands(ctx, l) {
			return false
		}
	}
	wentThrough := j.reply != nil && (j.reply.Merged || j.reply.Undone)
	lastTry := ended.Repeats != "" && ended.Result.Status == task.JobEnded && !j.failedCheck && recent
	return wentThrough || j.revised || lastTry
}

// stillStands reports whether a task has no later work or landing, and its branch still has the commit.
func (mr *Merger) stillStands(ctx context.Context, l landedTask) bool {
	now, err := mr.Store.Get(l.after.ID)
	if err != nil {
		return false
	}
	then := l.after.Worktree
	if then == nil {
		return len(now.Turns) == len(l.after.Turns)
	}
	if now.Worktree.Work != then.Work || len(now.Worktree.Landings) != len(then.Landings) {
		return false
	}
	if l.reply.Undone || l.reply.Commit == "" {
		return true
	}
	tip, _ := now.Repo.Tip(ctx, l.reply.Branch)
	has, _ := now.Repo.Contains(ctx, tip.Commit, worktree.CommitID(l.reply.Commit))
	return has
}
