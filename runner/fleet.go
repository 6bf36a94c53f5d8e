package runner

import (
	"context"
	"io"

	"github.com/coppice/coppice/runner/internal/fleet"
	"github.com/coppice/coppice/runner/internal/transcript"
	"github.com/coppice/coppice/runner/task"
	"github.com/coppice/coppice/worktree"
)

// A Monitor keeps an overview of a repository's tasks, for a face that stays open.
type Monitor = fleet.Monitor

// Monitor returns one for the default folder's repository, which works until ctx ends.
func (r *Runner) Monitor(ctx context.Context) (*Monitor, error) {
	_, checkout, err := r.defaultCheckout(ctx)
	if err != nil {
		return nil, err
	}
	return fleet.New(ctx, r.watcher, r.differ, checkout, r.publisher.SettleAll)
}

// Checkout returns the root of the default folder's checkout, or outside git that folder.
func (r *Runner) Checkout(ctx context.Context) (root string, inGit bool, err error) {
	dir, checkout, err := r.defaultCheckout(ctx)
	if checkout != nil {
		dir = checkout.Root
	}
	return dir, checkout != nil, err
}

func (r *Runner) defaultCheckout(ctx context.Context) (dir string, checkout *worktree.Repo, err error) {
	if dir, err = r.config.WorkDir(""); err == nil {
		checkout, err = checkoutAt(ctx, dir, r.config.Home)
	}
	return dir, checkout, err
}

// Transcript returns one page of what was said and done in a task. A number past the last page gives the last.
func (r *Runner) Transcript(ctx context.Context, taskID string, page int) (*task.TranscriptPage, error) {
	t, err := r.finder.Find(ctx, taskID, "")
	if err != nil {
		return nil, err
	}
	read, err := transcript.Page(t.TranscriptFile, page)
	if err != nil {
		return nil, err
	}
	for i, entry := range read.Entries {
		read.Entries[i].Step = entry.Step.Within(t.WorkDir())
	}
	return read, nil
}

// ReadFile gives read the content of a file at one end of a Diff.
func (r *Runner) ReadFile(ctx context.Context, req task.FileRequest, read func(io.Reader) error) error {
	return r.differ.ReadFile(ctx, req, read)
}
