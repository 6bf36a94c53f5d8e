// Package detached runs a call on finished tasks, such as a merge, as a job in a process of its own. The job outlives
// its caller, and any process can join, follow or cancel it. A task has at most one job running.
//
// A job's folder holds:
//
//	job.json     its kind, key and tasks; written by the caller
//	output       what its programs print
//	result.json  how it ended; written by its process, or by the first reader to find that dead
//	taken        a mark that a call has returned the result
//
// Its process holds a named pipe open, which proves that it is alive and carries a cancel.
//
// It may import workspace and all that is below that.
package detached

import (
	"context"
	"encoding/json"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"github.com/coppice/coppice/runner/internal/state"
	"github.com/coppice/coppice/runner/internal/store"
	"github.com/coppice/coppice/runner/task"
	"github.com/coppice/coppice/runner/text"
)

// A Job is one run of a call, as it was when it was read.
type Job struct {
	ID   string       `json:"id"`
	Kind task.JobKind `json:"kind"`
	// Key is the same for two jobs of one kind and one request.
	Key     string   `json:"key"`
	TaskIDs []string `json:"task_ids"`
	// Repeats is the id of the job with the same key whose result was out of date, if there was one.
	Repeats string `json:"repeats,omitempty"`
	// Home is the state folder that it was started in. A copy of that folder ignores it.
	Home string `json:"home"`
	// Before has the tasks as they were at its start.
	Before map[string]Stamp `json:"before"`
	// Result is nil while it runs.
	Result *Result `json:"-"`

	store *store.Store
}

// A Result is how a job ended.
type Result struct {
	Status task.JobStatus `json:"status"`
	Ended  time.Time      `json:"ended"`
	// Problem is the error that it returned in place of a Reply.
	Problem *task.Problem `json:"problem,omitempty"`
	Reply   Value         `json:"reply"`
	// Memo is what it left for judging the result later, and for a repeat.
	Memo Value `json:"memo"`
	// After has the tasks as they were at its end.
	After map[string]Stamp `json:"after"`
}

// A Stamp changes with a task's work, and with what has become of that.
type Stamp struct {
	Turns    int         `json:"turns"`
	Landings int         `json:"landings"`
	Review   task.Review `json:"review"`
}

// StampOf returns the Stamp of a task as it is now.
func StampOf(t *state.Task) Stamp {
	s := Stamp{Turns: len(t.Turns), Review: t.Review()}
	for _, turn := range t.Turns {
		if turn.Undone {
			s.Landings++
		}
	}
	if t.Worktree != nil {
		s.Landings += len(t.Worktree.Landings)
	}
	return s
}

// stamps leaves out the tasks that cannot be read.
func (j *Job) stamps() map[string]Stamp {
	stamps := map[string]Stamp{}
	for _, id := range j.TaskIDs {
		if t, err := j.store.Get(id); err == nil {
			stamps[id] = StampOf(t)
		}
	}
	return stamps
}

// Latest returns the last job that was started for a task, or nil.
func Latest(ctx context.Context, s *store.Store, taskID string) (*Job, error) {
	return Load(ctx, s, s.LatestJob(taskID))
}

// Load returns a job's true state, or nil if there is no such job. One whose process has died is first ended as lost.
func Load(ctx context.Context, s *store.Store, id string) (*Job, error) {
	j := read(s, id)
	if j == nil {
		return nil, nil
	}
	return j, j.Refresh(ctx)
}

// read takes a file that a power cut has damaged for no job.
func read(s *store.Store, id string) *Job {
	j := &Job{ID: id, store: s}
	if id == "" || readJSON(j.file("job.json"), j) != nil || j.Home != s.Config.Home {
		return nil
	}
	return j
}

// Refresh sets Result if the job has ended.
func (j *Job) Refresh(ctx context.Context) error {
	if j.Result != nil {
		return nil
	}
	// A job saves its result before it closes its pipe, so the pipe is looked at first.
	alive := hasReader(j.store.JobPipe(j.ID))
	if j.readResult() || alive {
		return nil
	}
	return j.endAsLost(ctx)
}

func (j *Job) readResult() (found bool) {
	var result Result
	if found = readJSON(j.file("result.json"), &result) == nil; found {
		j.Result = &result
	}
	return found
}

// end saves the result, and wakes the watchers of the job's tasks.
func (j *Job) end(result *Result) error {
	j.Result, result.Ended = result, time.Now()
	err := store.ReplaceUnsynced(j.file("result.json"), text.JSON(result))
	_ = os.Remove(j.store.JobPipe(j.ID))
	for _, id := range j.TaskIDs {
		j.store.WakeWatchers(id)
	}
	j.store.Pulse()
	return err
}

// Running reports whether there is a job, and it has not ended.
func (j *Job) Running() bool { return j != nil && j.Result == nil }

// Cancel asks the job to stop. It stores nothing, so that it works on a full disk.
func (j *Job) Cancel() { writeToPipe(j.store.JobPipe(j.ID)) }

// Reply decodes an ended job's reply, or returns its error.
func (j *Job) Reply(reply any) error {
	if j.Result.Problem != nil {
		return j.Result.Problem
	}
	return j.Result.Reply.Decode(reply)
}

// Earlier returns the job that this one repeats, or nil.
func (j *Job) Earlier() *Job {
	if earlier := read(j.store, j.Repeats); earlier != nil && earlier.readResult() {
		return earlier
	}
	return nil
}

// Outdated reports whether a task has changed since its job ended.
func (j *Job) Outdated(t *state.Task) bool { return j.Result.After[t.ID] != StampOf(t) }

// Taken reports whether a call has returned the job's result.
func (j *Job) Taken() bool { return !missing(j.file("taken")) }

// OutputFile holds what the job's programs have printed.
func (j *Job) OutputFile() string { return j.file("output") }

func (j *Job) file(name string) string { return filepath.Join(j.store.JobDir(j.ID), name) }

func missing(path string) bool {
	_, err := os.Lstat(path)
	return errors.Is(err, fs.ErrNotExist)
}

func readJSON(path string, v any) error {
	data, err := os.ReadFile(path)
	if err != nil {
		return err
	}
	return json.Unmarshal(data, v)
}
