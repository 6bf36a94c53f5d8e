package diff

import (
	"context"

	"github.com/coppice/coppice/runner/internal/state"
	"github.com/coppice/coppice/runner/internal/workspace"
	"github.com/coppice/coppice/runner/task"
	"github.com/coppice/coppice/worktree"
)

// addCaseClashes adds the names that clash with those which the target has gained. landing leads from the target to
// the merged tree.
func (d Differ) addCaseClashes(ctx context.Context, t *state.Task, landing workspace.Edit, diff *task.Diff) (err error) {
	if landing.From == worktree.TreeID(diff.From) {
		return nil
	}
	if landing.Changes, err = t.Repo.Changes(ctx, landing.From, landing.To); err != nil {
		return err
	}
	clashes, err := workspace.Of(d.Store, t).CaseClashes(ctx, landing)
	diff.UnsafeFiles = workspace.JoinUnsafe(diff.UnsafeFiles, clashes)
	return err
}
