package review

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/coppice/coppice/runner/internal/batch"
	"github.com/coppice/coppice/runner/internal/store"
	"github.com/coppice/coppice/runner/internal/workspace"
	"github.com/coppice/coppice/runner/task"
	"github.com/coppice/coppice/worktree"
)

// confirmMerged returns an error unless all the work of a batch's task that was merged before
// is where req would put it. Content cannot tell an edit from a removal, so both are errors.
func (r *Reviewer) confirmMerged(ctx context.Context, req task.MergeRequest, members batch.Members, record *store.Record) error {
	var landings []store.Landing
	for _, member := range members[slices.Index(members, record):] {
		landings = append(landings, member.Worktree.Standing()...)
	}
	for i, l := range record.Worktree.Standing() {
		s := search{repo: *record.Repo, wanted: l, later: landings[i+1:]}
		var found bool
		var err error
		place := cmp.Or(req.Target, record.Worktree.Target)
		switch {
		case req.Strategy == task.StrategyApply:
			place = "the working files"
			found, err = s.inFiles(ctx, workspace.Of(r.Store, record), req.Target)
		case req.Strategy != task.StrategyBranch:
			found, err = s.onBranch(ctx, place)
		case l.Strategy == task.StrategyBranch:
			place = l.Target
			found, err = s.onBranch(ctx, place)
		default:
			place = "a branch of its own"
		}
		if err != nil {
			return err
		} else if !found {
			return fmt.Errorf("it was merged into %s before, but its work is not found unchanged in %s; if it was only edited since, nothing is left to do, and otherwise an undo makes it pending again",
				cmp.Or(l.Target, l.Checkout.Root), place)
		}
	}
	return nil
}

// A search looks for a landing by content, since a rebase or a revert makes ancestry wrong.
type search struct {
	repo   worktree.Repo
	wanted store.Landing
	// later are the batch's landings that may have changed the wanted one's lines.
	later []store.Landing
}

func (s search) onBranch(ctx context.Context, branch string) (bool, error) {
	commit, err := s.repo.Tip(ctx, branch)
	if commit == "" {
		return false, err
	}
	tip, err := s.repo.PointAt(ctx, commit)
	if err != nil {
		return false, err
	}
	return s.in(ctx, tip.Tree), nil
}

// inFiles looks in the checkout of a branch, or with none in the task's own.
func (s search) inFiles(ctx context.Context, w workspace.Workspace, branch string) (found bool, err error) {
	checkout := s.repo
	if branch != "" {
		if checkout, err = checkout.CheckoutOf(ctx, branch); err != nil {
			return false, err
		}
	}
	files, err := w.WorkingFiles(ctx, checkout)
	if err != nil {
		return false, err
	}
	defer files.Close()
	return s.in(ctx, files.Tree), nil
}

// in looks in a tree, and beneath each later landing that the tree has.
func (s search) in(ctx context.Context, tree worktree.TreeID) bool {
	// Where a landing's lines have changed again, the tree does not have it.
	has := func(l store.Landing) bool {
		merged, conflicts, err := s.repo.Merge(ctx, worktree.ThreeWay{Base: l.PendingWas.Tree, Ours: tree, Theirs: l.Pending.Tree})
		return err == nil && len(conflicts) == 0 && merged == tree
	}
	found := has(s.wanted)
	for _, l := range slices.Backward(s.later) {
		if found || !has(l) {
			continue
		}
		if beneath, conflicts, err := s.repo.Merge(ctx, worktree.ThreeWay{Base: l.Pending.Tree, Ours: tree, Theirs: l.PendingWas.Tree}); err == nil && len(conflicts) == 0 {
			tree = beneath
			found = has(s.wanted)
		}
	}
	return found
}
