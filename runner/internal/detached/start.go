package detached

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"github.com/coppice/coppice/runner/internal/proc"
	"github.com/coppice/coppice/runner/internal/store"
	"github.com/coppice/coppice/runner/task"
	"github.com/coppice/coppice/runner/text"
	"github.com/coppice/coppice/worktree"
	"github.com/coppice/coppice/worktree/mkdir"
)

// errOvertaken says that another process has started a job for one of the tasks since they were looked at.
var errOvertaken = errors.New("another job was started first")

// start records the job and hands it to a new process. latest has each task's latest job as the caller saw it.
func (j *Job) start(ctx context.Context, request Value, latest map[string]string) error {
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	j.ID, j.Home = j.TaskIDs[0]+"."+rand.Text(), j.store.Config.Home
	// The id is also the mark of the processes that the job starts.
	env := append(worktree.Environ(), proc.MarkVariable+"="+j.ID)
	process, err := proc.Detach(env, proc.JobCommand, j.ID)
	if err != nil {
		return fmt.Errorf("start the %s: %w", j.Kind, err)
	}
	defer process.Close()
	j.Before = j.stamps()
	pipe, err := j.record(ctx, latest)
	if err != nil {
		return err
	}
	defer pipe.Close()
	j.store.Pulse()
	j.deleteOldJobs()

	o := orders{Config: j.store.Config, Env: proc.NewEnvironment(env), Request: request}
	if err := process.Send(text.JSON(o), []*os.File{pipe}); err != nil {
		// It has done nothing, since it begins only once it has accepted.
		problem := task.Refuse(task.RefusedFailed, "start the %s: %s", j.Kind, text.Line(err.Error(), 300))
		_ = j.end(&Result{Status: task.JobLost, Problem: problem, After: j.Before})
	}
	return nil
}

// record makes the job its tasks' latest, and returns its pipe. That is open first, so nobody takes the job for dead.
func (j *Job) record(ctx context.Context, latest map[string]string) (_ *os.File, err error) {
	unlock, err := j.store.LockJobs(ctx)
	if err != nil {
		return nil, err
	}
	defer unlock()
	for taskID, id := range latest {
		if j.store.LatestJob(taskID) != id {
			return nil, errOvertaken
		}
	}
	dir, pipePath := j.store.JobDir(j.ID), j.store.JobPipe(j.ID)
	if err := mkdir.All(filepath.Dir(pipePath), 0o700); err != nil {
		return nil, err
	}
	pipe, err := makePipe(pipePath)
	if err != nil {
		return nil, err
	}
	defer func() {
		if err != nil {
			_, _, _ = os.RemoveAll(dir), os.Remove(pipePath), pipe.Close()
		}
	}()
	if err := mkdir.All(dir, 0o700); err != nil {
		return nil, err
	}
	if err := os.WriteFile(j.OutputFile(), nil, 0o600); err != nil {
		return nil, err
	}
	if err := store.ReplaceUnsynced(j.file("job.json"), text.JSON(j)); err != nil {
		return nil, err
	}
	for _, taskID := range j.TaskIDs {
		if err := j.store.SetLatestJob(taskID, j.ID); err != nil {
			return nil, err
		}
	}
	return pipe, nil
}

// deleteOldJobs deletes the first task's earlier jobs, once those who followed them have had time to read them.
func (j *Job) deleteOldJobs() {
	parent := filepath.Dir(j.store.JobDir(j.ID))
	entries, _ := os.ReadDir(parent)
	for _, entry := range entries {
		dir := filepath.Join(parent, entry.Name())
		info, err := entry.Info()
		if err == nil && time.Since(info.ModTime()) > time.Hour && dir != j.store.JobDir(j.Repeats) {
			_ = os.RemoveAll(dir)
		}
	}
}

// Unfinished returns the jobs that are running. It ends those whose processes have died.
func Unfinished(ctx context.Context, s *store.Store) (running []*Job) {
	for _, id := range s.UnfinishedJobs() {
		if j, err := Load(ctx, s, id); err == nil && j.Running() {
			running = append(running, j)
		} else if info, err := os.Lstat(s.JobPipe(id)); err == nil && time.Since(info.ModTime()) > time.Minute &&
			!hasReader(s.JobPipe(id)) {
			_ = os.Remove(s.JobPipe(id)) // a kill left it behind
		}
	}
	return running
}
