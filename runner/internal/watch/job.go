package watch

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/coppice/coppice/runner/internal/detached"
	"github.com/coppice/coppice/runner/internal/state"
	"github.com/coppice/coppice/runner/internal/transcript"
	"github.com/coppice/coppice/runner/task"
	"github.com/coppice/coppice/runner/text"
	"github.com/coppice/coppice/worktree"
)

const jobOutputLines, jobOutputBytes = 100, 4000

// jobs are the jobs, such as merges, that one call has found on its tasks. A nil *jobs has none.
type jobs struct {
	w      Watcher
	follow Follower
	byTask map[string]*detached.Job
	// seen has each job that the call has seen running, with how much of its output has been followed.
	seen map[string]int64
}

// findJobs reads the latest job of each task, and updates the records in place. follow, which may be nil, gets the
// output of the jobs that run.
func (w Watcher) findJobs(ctx context.Context, follow Follower, records []*state.Task) (*jobs, error) {
	js := &jobs{w: w, follow: follow, byTask: map[string]*detached.Job{}, seen: map[string]int64{}}
	for i, r := range records {
		if err := js.read(ctx, r.ID); err != nil {
			return nil, err
		}
		records[i] = js.afterJob(r)
	}
	return js, nil
}

// read brings a task's job up to date. The call keeps to a job that it has seen running.
func (js *jobs) read(ctx context.Context, taskID string) (err error) {
	j := js.byTask[taskID]
	if js.followed(j) {
		return j.Refresh(ctx)
	}
	if js.w.IgnoresJobs {
		return nil
	}
	if j, err = detached.Latest(ctx, js.w.Store, taskID); j == nil || err != nil {
		return err
	}
	// A check that waited for its own merge would never end.
	if !slices.Contains(j.TaskIDs, js.w.Store.Config.Parent) {
		js.byTask[taskID] = j
		if j.Running() && !js.followed(j) {
			js.seen[j.ID] = 0
		}
	}
	return nil
}

func (js *jobs) followed(j *detached.Job) bool {
	if j == nil {
		return false
	}
	_, seen := js.seen[j.ID]
	return seen
}

// afterJob reads a task again if its job may have changed it since r was read. It never moves on to a later turn.
func (js *jobs) afterJob(r *state.Task) *state.Task {
	if j := js.byTask[r.ID]; j != nil && !j.Running() && j.Outdated(r) {
		if now, err := js.w.Store.Get(r.ID); err == nil && len(now.Turns) == len(r.Turns) {
			return now
		}
	}
	return r
}

// refresh reads a task's job and then its new output, and returns the task.
func (js *jobs) refresh(ctx context.Context, r *state.Task) (*state.Task, error) {
	if js == nil {
		return r, nil
	}
	if err := js.read(ctx, r.ID); err != nil {
		return r, err
	}
	for j := js.byTask[r.ID]; js.follow != nil && js.followed(j); {
		piece, _ := transcript.From(j.OutputFile(), js.seen[j.ID], 1<<16)
		if piece.Text == "" {
			break
		}
		js.seen[j.ID] = piece.End
		js.follow(piece.Text)
	}
	return js.afterJob(r), nil
}

// running reports whether a task has a job under way.
func (js *jobs) running(r *state.Task) bool { return js != nil && js.byTask[r.ID].Running() }

// ended reports whether a task's job has ended during the call.
func (js *jobs) ended(r *state.Task) bool { return js.followed(js.byTask[r.ID]) && !js.running(r) }

func (js *jobs) cancel() {
	for _, j := range js.byTask {
		if j.Running() {
			j.Cancel()
		}
	}
}

// summarize returns a task's job in brief: one that runs, one that the call has followed, or one whose result no call
// has returned, if the task has not changed since.
func (js *jobs) summarize(r *state.Task) *task.Job {
	j := js.byTask[r.ID]
	if j == nil || !js.followed(j) && (j.Taken() || j.Outdated(r)) {
		return nil
	}
	job := &task.Job{Kind: j.Kind, Status: task.JobRunning}
	if j.Running() {
		return job
	}
	job.Status = j.Result.Status
	switch j.Kind {
	case task.JobMerge, task.JobUndo:
		reply := new(task.Merge)
		if err := j.Reply(reply); err != nil {
			return withProblem(job, task.AsProblem(err))
		}
		job.Merge, job.Refused = reply, refusalOf(reply, r.ID)
	case task.JobPublish:
		reply := new(task.Published)
		if err := j.Reply(reply); err != nil {
			return withProblem(job, task.AsProblem(err))
		}
		job.Published, job.Refused = reply, reply.Refused
	}
	return withProblem(job, j.Result.Problem)
}

// refusalOf returns why one task of a merge did not go through, or "" if it did or nothing was refused.
func refusalOf(m *task.Merge, taskID string) task.Code {
	for _, t := range m.Tasks {
		switch {
		case t.TaskID != taskID:
		case t.Error != "":
			return cmp.Or(t.Refused, task.RefusedFailed)
		case t.Merged || t.Undone:
			return ""
		}
	}
	if m.Failed() {
		return cmp.Or(m.Refused, task.RefusedFailed)
	}
	return ""
}

func withProblem(job *task.Job, problem *task.Problem) *task.Job {
	if problem != nil {
		job.Merge, job.Problem, job.Error = nil, problem, problem.Error()
	}
	return job
}

// describe is summarize with the job's output. It also makes sure that a reply is still true.
func (js *jobs) describe(ctx context.Context, r *state.Task) *task.Job {
	j, job := js.byTask[r.ID], js.summarize(r)
	switch {
	case job == nil, !js.followed(j) && js.anyOutdated(j):
		return nil
	case job.Published != nil:
	case job.Merge == nil:
		piece, _ := transcript.Tail(j.OutputFile(), jobOutputLines)
		job.Output = text.Tail(piece.Text, jobOutputBytes)
	case !stillLanded(ctx, r, job.Merge):
		return withProblem(job, task.Refuse(task.RefusedFailed, "the %s made the commit %.12s, which is no longer on %s",
			job.Kind, job.Merge.Commit, job.Merge.Branch))
	}
	return job
}

func (js *jobs) anyOutdated(j *detached.Job) bool {
	return slices.ContainsFunc(j.TaskIDs, func(id string) bool {
		r, err := js.w.Store.Get(id)
		return err != nil || j.Outdated(r)
	})
}

// stillLanded is false if a merge made a commit that its branch has lost since.
func stillLanded(ctx context.Context, r *state.Task, m *task.Merge) bool {
	if m.Commit == "" || m.Branch == "" || r.Repo == nil {
		return true
	}
	tip, _ := r.Repo.Tip(ctx, m.Branch)
	has, _ := r.Repo.Contains(ctx, tip.Commit, worktree.CommitID(m.Commit))
	return has
}

// addTo gives each task of a reply its job. One that has several tasks is told in full only once.
func (js *jobs) addTo(ctx context.Context, waited *task.Waited, records []*state.Task) *task.Waited {
	told := map[string]*task.Job{}
	for i, r := range records {
		j := js.byTask[r.ID]
		if j == nil {
			continue
		}
		if first, isTold := told[j.ID]; first != nil {
			waited.Tasks[i].Job = &task.Job{Kind: first.Kind, Status: first.Status}
			if first.Merge != nil {
				waited.Tasks[i].Job.Refused = refusalOf(first.Merge, r.ID)
			}
		} else if !isTold {
			told[j.ID] = js.describe(ctx, r)
			waited.Tasks[i].Job = told[j.ID]
		}
		waited.Finished = waited.Finished && !j.Running()
	}
	return waited
}

// withJobs adds to records the tasks that have a job running, in the repositories that names are looked up in.
func (w Watcher) withJobs(ctx context.Context, records []*state.Task) ([]*state.Task, error) {
	running := detached.Unfinished(ctx, w.Store)
	if len(running) == 0 {
		return records, nil
	}
	projects, err := w.Finder.Projects(ctx, "")
	for _, j := range running {
		for _, id := range j.TaskIDs {
			r, err := w.Store.Get(id)
			if err == nil && slices.Contains(projects, r.Project()) && w.Store.Config.Permits(r.Cwd) &&
				!slices.ContainsFunc(records, func(other *state.Task) bool { return other.ID == id }) {
				records = append(records, r)
			}
		}
	}
	return records, err
}

// JobOf returns what there is to show of the jobs of a task or a batch.
func (w Watcher) JobOf(ctx context.Context, id string) (*task.JobState, error) {
	records, err := w.Finder.TaskOrBatch(ctx, id)
	if err != nil {
		return nil, err
	}
	js, err := w.findJobs(ctx, nil, records)
	if err != nil {
		return nil, err
	}
	now := &task.JobState{}
	var shown *state.Task
	for _, r := range records {
		job := js.summarize(r)
		now.Stamp += fmt.Sprint(detached.StampOf(r), job != nil && !job.Running())
		if job.Running() || job != nil && shown == nil {
			shown = r
		}
	}
	if shown != nil {
		now.TaskID, now.Job = shown.ID, js.describe(ctx, shown)
	}
	return now, nil
}
