package merge

import (
	"context"
	"slices"

	"github.com/coppice/coppice/runner/internal/workspace"
	"github.com/coppice/coppice/runner/task"
)

// checkUnsafe refuses the selected files that land only if the request names them.
func (m *merge) checkUnsafe(ctx context.Context) error {
	files, err := m.space.UnsafeFiles(ctx, workspace.Edit{From: m.base, To: m.work, Changes: m.changes})
	if err != nil {
		return err
	}
	return m.refuseUnsafe(files)
}

func (m *merge) refuseUnsafe(files []task.UnsafeFile) error {
	files, err := m.notAllowed(files)
	if err != nil || len(files) == 0 {
		return err
	}
	return task.Refuse(task.RefusedUnsafeFile, "%s has files that are unsafe to land: %s",
		m.task().Label(), workspace.DescribeUnsafe(files)).At(unsafePaths(files)).
		Do(task.ActionContinue, m.task().ID, "to have them removed").
		Give("paths", "", "to land the rest").Give("allow_files", "", "to name those to land all the same")
}

func unsafePaths(files []task.UnsafeFile) (paths []string) {
	for _, file := range files {
		paths = append(paths, string(file.Path))
	}
	return paths
}

// notAllowed returns the files that allow_files does not name. A name that matches nothing is no mistake, since it
// may be meant for another task of the batch.
func (m *merge) notAllowed(files []task.UnsafeFile) ([]task.UnsafeFile, error) {
	if len(m.req.AllowFiles) == 0 {
		return files, nil
	}
	allowed, err := m.space.RepoPaths(m.req.AllowFiles)
	if err != nil {
		return nil, task.About("allow_files", err)
	}
	if allowed == nil {
		return nil, task.Invalid("allow_files", "name files or folders, not the whole repository")
	}
	return slices.DeleteFunc(files, func(file task.UnsafeFile) bool { return underAny(string(file.Path), allowed) }), nil
}
