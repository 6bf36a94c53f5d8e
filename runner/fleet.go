package runner

import (
	"context"
	"io"

	"github.com/coppice/coppice/runner/internal/fleet"
	"github.com/coppice/coppice/runner/internal/transcript"
	"github.com/coppice/coppice/runner/task"
)

// A Monitor keeps an overview of a repository's tasks, for a face that stays open.
type Monitor = fleet.Monitor

// Monitor returns one for the default folder's repository, which works until ctx ends.
func (r *Runner) Monitor(ctx context.Context) (*Monitor, error) {
	return fleet.New(ctx, r.watcher, r.differ, r.publisher.SettleAll)
}

// Checkout returns the root of the default folder's checkout, or outside git that folder.
func (r *Runner) Checkout(ctx context.Context) (string, error) {
	dir, err := r.config.WorkDir("")
	if err != nil {
		return "", err
	}
	checkout, err := checkoutAt(ctx, dir, r.config.Home)
	if checkout == nil {
		return dir, err
	}
	return checkout.Root, nil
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
