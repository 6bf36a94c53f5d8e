package workspace

import (
	"context"
	"errors"
	"slices"

	"github.com/coppice/coppice/runner/internal/state"
	"github.com/coppice/coppice/worktree"
)

// To pin a commit is to copy it, with its whole tree, into the archive in the state folder. It stays there for as
// long as the task does, whatever becomes of the user's repository.

// pinsOf returns the commits that a task's record names.
func pinsOf(t *state.Task) worktree.KeepRequest {
	pins := worktree.KeepRequest{Owner: t.ID}
	for _, turn := range t.Turns {
		pins.Commits = append(pins.Commits, turn.Before.Commit, turn.After.Commit, turn.Rebased.Commit)
	}
	if wt := t.Worktree; wt != nil {
		pins.Commits = append(pins.Commits, wt.Origin.Commit, wt.Start.Commit, wt.FirstHead().Commit, wt.Base.Commit,
			wt.PendingBase.Commit, wt.Work.Commit, wt.Synced.Tip.Commit, wt.Synced.Base, wt.Copies.Commit)
		f := wt.BaseMoves
		pins.Commits = slices.Concat(pins.Commits, f.Foreign(), f.Unapplied, f.Picked,
			[]worktree.CommitID{f.From.PendingBase.Commit, f.From.Tip.Commit, f.FromHead})
		pins.Tips, pins.Floor = append(wt.Own.Tips(), wt.Head), wt.Origin.Commit
	}
	return pins
}

// Pin saves all that the task's record names.
func (w Workspace) Pin(ctx context.Context) error { return w.repo.Keep(ctx, pinsOf(w.Task())) }

// pinAndUpdate is Update for a change that names new commits. It tries the change on a copy and pins
// those first, so that the record never names a commit which could be lost.
func (w Workspace) pinAndUpdate(ctx context.Context, change func(*state.Task) error) error {
	next, err := w.store.Get(w.Task().ID)
	if err != nil {
		return err
	}
	if err := change(next); err != nil {
		return err
	}
	if err := w.repo.Keep(ctx, pinsOf(next)); err != nil {
		return err
	}
	return w.Update(change)
}

// PinLanding saves both sides of a landing, for its undo. If it moves a branch, the user's repository gets the commit.
func (w Workspace) PinLanding(ctx context.Context, l state.Landing) error {
	if err := w.repo.Keep(ctx, landingPins(w.Task().ID, l)); err != nil || l.Target == "" {
		return err
	}
	return w.repo.Export(ctx, l.To.Commit)
}

func landingPins(id string, l state.Landing) worktree.KeepRequest {
	return worktree.KeepRequest{Owner: id, Commits: []worktree.CommitID{
		l.Onto.Commit, l.From.Commit, l.To.Commit, l.BaseBefore.Commit, l.BaseAfter.Commit,
	}}
}

// confirmSaved fails unless the task's work is seen to be whole in the state folder.
func (w Workspace) confirmSaved(ctx context.Context) error {
	if err := w.Pin(ctx); err != nil {
		return err
	}
	wt := w.worktree()
	return w.repo.ConfirmKept(ctx, wt.Origin.Commit,
		append(wt.Own.Tips(), wt.Head, wt.PendingBase.Commit, wt.Work.Commit, wt.Copies.Commit)...)
}

// pinAside keeps a tree that is not the task's work on a branch of the task's own, and says where.
func (w Workspace) pinAside(ctx context.Context, tree worktree.TreeID) (place string, err error) {
	remains, err := w.repo.InternalCommit(ctx, tree, w.Task().ID+": what was found in the worktree", w.worktree().Head)
	if err != nil {
		return "", err
	}
	branch := "remains-" + string(remains.Commit[:12])
	err = w.pinAndUpdate(ctx, func(t *state.Task) error {
		t.Worktree.SetAside(branch, remains.Commit)
		return nil
	})
	if err != nil || !w.Present() {
		return "the task's branch " + branch, err
	}
	return "the task's branch " + branch, w.giveRefs(ctx, worktree.OwnRefs{}.WithBranch(branch, remains.Commit))
}

// export copies a commit into the user's repository. If that has lost the commit's history, as a fresh clone may
// have, it gets a commit of the same files with none.
func (w Workspace) export(ctx context.Context, commit worktree.CommitID) (worktree.CommitID, error) {
	if err := w.repo.Export(ctx, commit); !errors.Is(err, worktree.ErrHistoryLost) {
		return commit, err
	}
	lost, err := w.repo.PointAt(ctx, commit)
	if err != nil {
		return "", err
	}
	alone, err := w.repo.InternalCommit(ctx, lost.Tree, "The files of "+string(commit)+", whose history is lost")
	if err != nil {
		return "", err
	}
	w.Warn("the repository no longer has the history that the task began from, so its files come back without that")
	return alone.Commit, w.repo.Export(ctx, alone.Commit)
}
