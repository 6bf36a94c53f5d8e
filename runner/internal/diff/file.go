package diff

import (
	"context"
	"io"

	"github.com/coppice/coppice/runner/task"
	"github.com/coppice/coppice/worktree"
)

// ReadFile gives read the content of a file in one of a diff's trees. That of a link is its target.
func (d Differ) ReadFile(ctx context.Context, req task.FileRequest, read func(io.Reader) error) error {
	t, err := d.findDiffable(ctx, req.TaskID, "")
	if err != nil {
		return err
	}
	reader := t.Repo.Reader(ctx)
	defer reader.Close()
	entry, err := reader.Entry(worktree.TreeID(req.Tree), string(req.Path))
	if err != nil {
		return err
	}
	if !entry.IsFile() && !entry.IsLink() {
		return task.Refuse(task.RefusedNotFound, "that version of the work has no file %s", req.Path)
	}
	return read(reader.Open(entry.ID))
}
