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

// presence is how much of a landing a place has.
type presence int

const (
	missing presence = iota
	// altered work did go there, and has been changed since or partly taken out.
	altered
	intact
)

// findMerged reports on a batch's task that was merged before. It counts as merged only
// if all its work is where req would put it.
func (r *Reviewer) findMerged(ctx context.Context, req task.MergeRequest, members batch.Members, record *store.Record) (least presence, why string) {
	var landings []store.Landing
	for _, member := range members[slices.Index(members, record):] {
		landings = append(landings, member.Worktree.Standing()...)
	}
	least = intact
	for i, l := range record.Worktree.Standing() {
		s := search{repo: *record.Repo, wanted: l, later: landings[i+1:]}
		var found presence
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
		switch {
		case err != nil:
			return missing, err.Error()
		case found == missing:
			return missing, fmt.Sprintf("its work went to %s, and is not found unchanged in %s; an undo takes back what is left of it, and makes it pending again",
				cmp.Or(l.Target, l.Checkout.Root), place)
		case found == altered:
			least, why = altered, "it was merged before, but its work has changed in "+place+" since, and may not all be there"
		}
	}
	return least, why
}

// A search looks for a landing by content, since a rebase or a revert makes ancestry wrong.
type search struct {
	repo   worktree.Repo
	wanted store.Landing
	// later are the batch's landings that may have changed the wanted one's lines.
	later []store.Landing
}

func (s search) onBranch(ctx context.Context, branch string) (presence, error) {
	commit, err := s.repo.Tip(ctx, branch)
	if commit == "" {
		return missing, err
	}
	tip, err := s.repo.PointAt(ctx, commit)
	if err != nil {
		return missing, err
	}
	wentThere, err := s.repo.Contains(ctx, commit, s.wanted.To.Commit)
	return s.in(ctx, tip.Tree, wentThere), err
}

// inFiles looks in the checkout of a branch, or with none in the task's own.
func (s search) inFiles(ctx context.Context, w workspace.Workspace, branch string) (found presence, err error) {
	checkout := s.repo
	if branch != "" {
		if checkout, err = checkout.Holder(ctx, branch); err != nil {
			return missing, err
		}
	}
	files, err := w.WorkingFiles(ctx, checkout)
	if err != nil {
		return missing, err
	}
	defer files.Close()
	return s.in(ctx, files.Tree, checkout.Root == s.wanted.Checkout.Root), nil
}

// in looks in a tree, and beneath each later landing that the tree has.
func (s search) in(ctx context.Context, tree string, wentThere bool) presence {
	has := func(l store.Landing) bool { return hasChange(ctx, s.repo, tree, l.PendingWas, l.Pending) }
	found := has(s.wanted)
	for _, l := range slices.Backward(s.later) {
		if found || !has(l) {
			continue
		}
		if beneath, conflicts, err := s.repo.Merge(ctx, l.Pending.Tree, tree, l.PendingWas.Tree); err == nil && len(conflicts) == 0 {
			tree = beneath
			found = has(s.wanted)
		}
	}
	switch {
	case found:
		return intact
	case wentThere && !hasChange(ctx, s.repo, tree, s.wanted.Pending, s.wanted.PendingWas):
		return altered
	}
	return missing
}
