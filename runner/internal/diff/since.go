package diff

import (
	"context"
	"log/slog"
	"slices"
	"strings"

	"github.com/coppice/coppice/runner/internal/state"
	"github.com/coppice/coppice/runner/task"
	"github.com/coppice/coppice/runner/text"
	"github.com/coppice/coppice/worktree"
)

// recordedBases returns, for each revision that a task's record has, the pending base that it first had. That is ""
// where the record does not say.
func recordedBases(t *state.Task) map[worktree.TreeID]worktree.TreeID {
	bases := map[worktree.TreeID]worktree.TreeID{}
	for _, turn := range t.Turns {
		if _, after := turn.Ends(); after.Tree != "" {
			bases[after.Tree] = ""
		}
	}
	if t.Worktree != nil {
		for _, c := range slices.Backward(t.Checkpoints()) {
			bases[c.Capture.Work.Tree] = c.PendingBase.Tree
		}
	}
	return bases
}

// noteRevision lets a later call start from a revision that no turn ended with, such as one that was edited by hand.
func (d Differ) noteRevision(t *state.Task, w *Work) {
	if recordedBases(t)[w.Tree] != "" {
		return
	}
	if err := d.Store.SaveRevision(t.ID, w.Tree, w.Base); err != nil {
		slog.Warn("cannot note a revision", "task", t.ID, "error", err)
	}
}

// findRevision returns the revision that starts with these digits, and the base that it had if that is known.
func (d Differ) findRevision(t *state.Task, digits string) (revision, base worktree.TreeID, err error) {
	bases := recordedBases(t)
	for _, saved := range d.Store.Revisions(t.ID) {
		if strings.HasPrefix(string(saved), digits) {
			if bases[saved], err = d.Store.RevisionBase(t.ID, saved); err != nil {
				return "", "", err
			}
		}
	}
	for known := range bases {
		if !strings.HasPrefix(string(known), digits) {
			continue
		} else if revision != "" {
			return "", "", task.Invalid("since", "two revisions of %s start with these digits; give more", t.Label())
		}
		revision = known
	}
	if revision == "" {
		return "", "", task.Invalid("since", "%s has had no revision %q; give one from its diff or its result", t.Label(), digits)
	}
	return revision, bases[revision], nil
}

// since returns the tree from which a diff shows only what changed after a revision: that revision, on the base that
// the work has now.
func (d Differ) since(ctx context.Context, t *state.Task, digits string, w *Work, diff *task.Diff) (worktree.TreeID, error) {
	revision, base, err := d.findRevision(t, digits)
	if err != nil {
		return "", err
	}
	if _, err := w.repo.Changes(ctx, revision, w.Tree); err != nil {
		return "", task.Invalid("since", "that revision of %s is no longer kept, since no turn ended with it", t.Label())
	}
	if diff.Since = string(revision); base == "" {
		return revision, nil
	}
	if t.Worktree != nil && base != w.Base && slices.ContainsFunc(t.Worktree.ActiveLandings(),
		func(l state.Landing) bool { return l.BaseBefore.Tree == base && l.BaseAfter.Tree != revision }) {
		warn(diff, "what has landed since that revision is no longer pending, and is left out; the diff of a turn shows it")
	}
	tree, conflicts, err := w.repo.Overlay(ctx, worktree.ThreeWay{Base: base, Ours: revision, Theirs: w.Base})
	if err != nil || len(conflicts) == 0 {
		return tree, err
	}
	pending, err := w.repo.ChangedPaths(ctx, w.Base, w.Tree)
	if err != nil {
		return "", err
	}
	const conflicted = "that revision conflicts with what the work now rests on"
	gone := worktree.ApartFrom(conflicts, pending)
	if whole := worktree.ApartFrom(conflicts, gone); len(whole) > 0 {
		warn(diff, conflicted+", so these show their whole change: %s", text.Some(whole))
	}
	if len(gone) > 0 {
		warn(diff, conflicted+", and the task no longer changes these, which go from its version to the target's: %s",
			text.Some(gone))
	}
	return w.repo.TakePaths(ctx, worktree.TakeRequest{Into: tree, From: revision, Paths: gone})
}
