package merge

import (
	"context"
	"fmt"
	"path/filepath"
	"slices"

	"github.com/coppice/coppice/runner/internal/workspace"
	"github.com/coppice/coppice/runner/task"
	"github.com/coppice/coppice/runner/text"
	"github.com/coppice/coppice/worktree"
)

// checkSubmodules refuses a commit that only the task's own copy of a submodule has.
func (m *merge) checkSubmodules(ctx context.Context) error {
	for _, c := range m.changes {
		paths := []string{c.Path}
		switch {
		case !c.Submodule():
		case m.req.Strategy == task.StrategyApply:
			return task.Refuse(task.RefusedSubmodule, "apply cannot move the submodule %s", text.Some(paths)).
				At(paths).Give("strategy", string(task.StrategySquash), "")
		case !m.repo.SubmoduleHas(ctx, c.Path, worktree.CommitID(c.NewID)):
			return m.missingSubmoduleCommit(ctx, c)
		default:
			m.warn("the submodule %s has moved; run git submodule update, and push its commit before this one",
				text.Some(paths))
		}
	}
	return nil
}

func (m *merge) missingSubmoduleCommit(ctx context.Context, c worktree.Change) error {
	wt, paths := m.worktree(), []string{c.Path}
	lacks := func(advice string) *task.Problem {
		return task.Refuse(task.RefusedSubmodule, "your copy of the submodule %s lacks the task's commit%s",
			text.Some(paths), advice).At(paths)
	}
	switch {
	case m.space.Present() && m.space.Checkout().SubmoduleHas(ctx, c.Path, worktree.CommitID(c.NewID)):
		return lacks(fmt.Sprintf("; in it, run: git fetch %s %s", filepath.Join(wt.Path, c.Path), c.NewID))
	case slices.ContainsFunc(wt.Kept, func(kept task.Path) bool { return workspace.Under(c.Path, string(kept)) }):
		return lacks("").Do(task.ActionRestore, m.task().ID, "to bring back the copy to fetch it from")
	}
	return lacks(fmt.Sprintf("; the task's copy no longer has %.12s either, so fetch it from a remote", c.NewID)).
		Give("paths", "", "to land the rest")
}
