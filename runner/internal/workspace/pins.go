package workspace

import (
	"context"
	"fmt"
	"maps"

	"github.com/coppice/coppice/runner/internal/state"
	"github.com/coppice/coppice/worktree"
)

// A pin is a ref under refs/coppice/<id>/, which keeps a commit of the task's from git gc.
const (
	workPin = "work"
	// These begin the names of pins on work that is in no diff.
	orphanPin  = "left-"
	remainsPin = "remains-"
)

// WorkRef is the ref that keeps a worktree task's latest snapshot.
func (w Workspace) WorkRef() string { return w.ref(workPin) }

func (w Workspace) ref(name string) string { return "refs/coppice/" + w.Task().ID + "/" + name }

func pinsOf(t *state.Task) map[string]worktree.CommitID {
	pins := map[string]worktree.CommitID{
		fmt.Sprint("before-", len(t.Turns)): t.Turn().Before.Commit, fmt.Sprint("turn-", len(t.Turns)): t.Turn().After.Commit,
	}
	if wt := t.Worktree; wt != nil {
		pins["base"], pins["pending"], pins[workPin] = wt.Base.Commit, wt.PendingBase.Commit, wt.Work.Commit
		for _, commit := range wt.OrphanedCommits {
			pins[orphanPin+string(commit[:12])] = commit
		}
	}
	maps.DeleteFunc(pins, func(_ string, commit worktree.CommitID) bool { return commit == "" })
	return pins
}

// Pin makes the task's refs agree with its record.
func (w Workspace) Pin(ctx context.Context) error {
	return w.repo.Pin(ctx, w.Task().ID, pinsOf(w.Task()))
}

// pinAndUpdate is Update for a change that names new commits. It tries the change on a copy and pins
// those first, so that the record never names a commit which git gc could take.
func (w Workspace) pinAndUpdate(ctx context.Context, change func(*state.Task) error) error {
	next, err := w.store.Get(w.Task().ID)
	if err != nil {
		return err
	}
	if err := change(next); err != nil {
		return err
	}
	if pins := pinsOf(next); !maps.Equal(pins, pinsOf(w.Task())) {
		if err := w.repo.Pin(ctx, next.ID, pins); err != nil {
			return err
		}
	}
	return w.Update(change)
}

// PinLanding keeps all that an undo of the task's next landing will need.
func (w Workspace) PinLanding(ctx context.Context, l state.Landing) error {
	id := w.Task().ID
	all, err := w.repo.InternalCommit(ctx, l.To.Tree, id+": a landing",
		l.From.Commit, l.To.Commit, l.BaseAfter.Commit, l.BaseBefore.Commit)
	if err != nil {
		return err
	}
	return w.repo.Pin(ctx, id, map[string]worktree.CommitID{"landing-" + string(all.Commit[:12]): all.Commit})
}

// pinAside keeps a tree that is not the task's work, and returns its ref.
func (w Workspace) pinAside(ctx context.Context, tree worktree.TreeID) (ref string, err error) {
	id := w.Task().ID
	remains, err := w.repo.InternalCommit(ctx, tree, id+": what was found in the worktree", w.worktree().Work.Commit)
	if err != nil {
		return "", err
	}
	name := remainsPin + string(remains.Commit[:12])
	return w.ref(name), w.repo.Pin(ctx, id, map[string]worktree.CommitID{name: remains.Commit})
}

// Unpin deletes the task's refs, except that on its work if keepWork is set. Those on work that is
// in no diff always stay, since nobody has merged or discarded that.
func (w Workspace) Unpin(ctx context.Context, keepWork bool) error {
	keep := []string{orphanPin, remainsPin}
	if keepWork {
		keep = append(keep, workPin)
	}
	return w.repo.Unpin(ctx, w.Task().ID, keep...)
}

// confirmSaved fails unless all that the record names is seen to be saved.
func (w Workspace) confirmSaved(ctx context.Context) error { return w.Pin(ctx) }
