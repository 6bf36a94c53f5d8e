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

// maxLookBack bounds the commits searched for work whose lines have changed again.
const maxLookBack = 200

// elsewhere says why the work of a batch's merged task is not where req would put it, or
// returns "".
func (r *Reviewer) elsewhere(ctx context.Context, req task.MergeRequest, members batch.Members, record *store.Record) string {
	var landings []store.Landing
	for _, member := range members[slices.Index(members, record):] {
		landings = append(landings, member.Worktree.Standing()...)
	}
	for i, l := range record.Worktree.Standing() {
		s := search{repo: *record.Repo, wanted: l, later: landings[i+1:]}
		var there bool
		var err error
		place := cmp.Or(req.Target, record.Worktree.Target)
		switch {
		case req.Strategy == task.StrategyApply:
			place = "the working files"
			there, err = s.inFiles(ctx, workspace.Of(r.Store, record), req.Target)
		case req.Strategy != task.StrategyBranch:
			there, err = s.onBranch(ctx, place)
		case l.Strategy == task.StrategyBranch:
			place = l.Target
			there, err = s.onBranch(ctx, place)
		default:
			place = "a branch of its own"
		}
		if err != nil {
			return err.Error()
		} else if !there {
			return fmt.Sprintf("its work went to %s, and is not found in %s; if it is not there in another form, merge_task with undo makes it pending again",
				cmp.Or(l.Target, l.Checkout.Root), place)
		}
	}
	return ""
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
	return s.from(ctx, tip.Tree, commit)
}

// inFiles looks in the checkout of a branch, or with none in the task's own.
func (s search) inFiles(ctx context.Context, w workspace.Workspace, branch string) (there bool, err error) {
	checkout := s.repo
	if branch != "" {
		if checkout, err = checkout.Holder(ctx, branch); err != nil {
			return false, err
		}
	}
	files, err := w.WorkingFiles(ctx, checkout)
	if err != nil {
		return false, err
	}
	defer files.Close()
	return s.from(ctx, files.Tree, files.Head)
}

// from asks tree, then head and its ancestors, until one can tell. In doubt it says no.
func (s search) from(ctx context.Context, tree, head string) (bool, error) {
	if has, unsure := s.in(ctx, tree); !unsure || head == "" {
		return has, nil
	}
	history, err := s.repo.History(ctx, head, s.wanted.Onto.Commit)
	for _, commit := range slices.Backward(history[max(0, len(history)-maxLookBack):]) {
		if has, unsure := s.in(ctx, commit.Tree); !unsure {
			return has, nil
		}
	}
	return false, err
}

// in looks in a tree, and beneath each later landing that the tree has.
func (s search) in(ctx context.Context, tree string) (has, unsure bool) {
	has, unsure = hasLanding(ctx, s.repo, tree, s.wanted)
	for _, l := range slices.Backward(s.later) {
		if has {
			break
		}
		if covered, _ := hasLanding(ctx, s.repo, tree, l); !covered {
			continue
		}
		if beneath, conflicts, err := s.repo.Merge(ctx, l.Pending.Tree, tree, l.PendingWas.Tree); err == nil && len(conflicts) == 0 {
			tree = beneath
			has, unsure = hasLanding(ctx, s.repo, tree, s.wanted)
		}
	}
	return has, unsure
}
