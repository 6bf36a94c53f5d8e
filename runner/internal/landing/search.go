package landing

import (
	"context"
	"slices"

	"github.com/coppice/coppice/runner/internal/state"
	"github.com/coppice/coppice/worktree"
)

// A Change is what leads from one tree to another.
type Change struct{ From, To worktree.TreeID }

// HasChange reports whether a tree has all of a change already. Where the change's lines have been
// edited again since, it has not.
func HasChange(ctx context.Context, repo worktree.Repo, tree worktree.TreeID, c Change) (bool, error) {
	merged, conflicts, err := repo.Merge(ctx, worktree.ThreeWay{Base: c.From, Ours: tree, Theirs: c.To})
	return len(conflicts) == 0 && merged == tree, err
}

// A Search looks for a landing's work by content, since a rebase or a revert makes ancestry wrong.
type Search struct {
	Repo   worktree.Repo
	Wanted state.Landing
	// Later are landings that may have changed the wanted one's lines.
	Later []state.Landing
}

// OnBranch looks at the tip of a branch, which need not exist.
func (s Search) OnBranch(ctx context.Context, branch string) (bool, error) {
	tip, err := s.Repo.Tip(ctx, branch)
	return tip.Commit != "" && s.InTree(ctx, tip.Tree), err
}

// InTree looks in a tree, and then in that tree with each later landing taken back in turn.
func (s Search) InTree(ctx context.Context, tree worktree.TreeID) bool {
	has := func(l state.Landing) bool {
		found, err := HasChange(ctx, s.Repo, tree, Change{From: l.BaseBefore.Tree, To: l.BaseAfter.Tree})
		return found && err == nil
	}
	found := has(s.Wanted)
	for _, l := range slices.Backward(s.Later) {
		if found || !has(l) {
			continue
		}
		without, conflicts, err := s.Repo.Merge(ctx,
			worktree.ThreeWay{Base: l.BaseAfter.Tree, Ours: tree, Theirs: l.BaseBefore.Tree})
		if err == nil && len(conflicts) == 0 {
			tree = without
			found = has(s.Wanted)
		}
	}
	return found
}
