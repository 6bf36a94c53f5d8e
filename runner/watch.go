package runner

import (
	"context"
	"slices"
	"strings"

	"github.com/coppice/coppice/runner/param"
	"github.com/coppice/coppice/runner/task"
)

// Watch returns a task's transcript and state. While it waits, follow, which may
// be nil, is given the transcript from the start of the excerpt on.
func (r *Runner) Watch(ctx context.Context, req task.WatchRequest, follow func(text string)) (*task.Watch, error) {
	if err := param.Check(&req); err != nil {
		return nil, err
	}
	if err := r.resolveLatestInWatch(ctx, &req); err != nil {
		return nil, err
	}
	r.publisher.RecordMerges(ctx)
	return r.watcher.Watch(ctx, req, follow)
}

// Wait waits for several tasks. follow, which may be nil, is given what they write.
func (r *Runner) Wait(ctx context.Context, req task.WaitRequest, follow func(text string)) (*task.Waited, error) {
	if err := param.Check(&req); err != nil {
		return nil, err
	}
	if err := r.resolveLatestInWait(ctx, &req); err != nil {
		return nil, err
	}
	return r.watcher.Wait(ctx, req, follow)
}

// List returns one page of tasks.
func (r *Runner) List(ctx context.Context, req task.ListRequest) (*task.List, error) {
	r.publisher.RecordMerges(ctx)
	return checked(ctx, req, r.watcher.List)
}

// TaskNames returns the names and ids of recent tasks that start with prefix.
func (r *Runner) TaskNames(ctx context.Context, prefix string) (names []string) {
	list, err := r.List(ctx, task.ListRequest{Limit: new(0)})
	if err != nil {
		return nil
	}
	for _, t := range list.Tasks {
		for _, name := range []string{t.Name, t.TaskID} {
			if name != "" && strings.HasPrefix(name, prefix) && !slices.Contains(names, name) {
				names = append(names, name)
			}
		}
	}
	return names
}

// History tells what a task or a batch was asked, what it did and what that cost.
func (r *Runner) History(ctx context.Context, req task.HistoryRequest) (*task.History, error) {
	r.publisher.RecordMerges(ctx)
	return checked(ctx, req, r.watcher.History)
}

// Transcript returns one page of what was said and done in a task. A number past the last page gives the last.
func (r *Runner) Transcript(ctx context.Context, taskID string, page int) (*task.TranscriptPage, error) {
	return r.watcher.Transcript(ctx, taskID, page)
}
