package workspace

import (
	"context"
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/coppice/coppice/runner/internal/batch"
	"github.com/coppice/coppice/runner/internal/state"
	"github.com/coppice/coppice/runner/internal/store"
	"github.com/coppice/coppice/worktree"
)

// Upgrade moves the work of a finished task that the first release stored from its refs to the state folder, and
// deletes those refs, which hold the user's untracked files. The caller holds the task's lock.
func (w Workspace) Upgrade(ctx context.Context) error {
	t := w.Task()
	if !t.FirstFormat || !t.Finished() || w.readByFirstRelease() {
		return nil
	}
	if err := store.CheckRepo(t); err != nil {
		return err
	}
	if t.Repo != nil {
		if err := w.pinOldRefs(ctx); err != nil {
			return fmt.Errorf("move the work of %s to the state folder: %w", t.Label(), err)
		}
	}
	return w.Update(func(t *state.Task) error {
		t.FirstFormat = false
		return nil
	})
}

// readByFirstRelease reports whether a supervisor of the first release may yet build on the task.
func (w Workspace) readByFirstRelease() bool {
	if w.Task().Batch == nil {
		return false
	}
	members, _ := batch.Load(w.store, w.Task().Batch.ID)
	return slices.ContainsFunc(members, func(t *state.Task) bool { return t.FirstFormat && !t.Finished() })
}

func (w Workspace) pinOldRefs(ctx context.Context) error {
	refs, err := w.repo.Refs(ctx, w.refFolder())
	if err != nil {
		return err
	}
	pins := pinsOf(w.Task())
	aside := worktree.OwnRefs{}
	for ref, commit := range refs {
		if isSetAside(ref) {
			aside = aside.WithBranch(path.Base(ref), commit)
		}
		pins.Tips, refs[ref] = append(pins.Tips, commit), ""
	}
	wt := w.worktree()
	if wt != nil {
		for _, l := range wt.Landings {
			pins.Commits = append(pins.Commits, landingPins(pins.Owner, l).Commits...)
		}
	}
	if err := w.repo.Keep(ctx, pins); err != nil {
		return err
	}
	if wt != nil {
		if err := w.adoptSetAside(ctx, aside); err != nil {
			return err
		}
		if err := w.writeWorkRef(ctx); err != nil {
			return err
		}
		delete(refs, w.WorkRef())
	}
	return w.repo.SetRefs(ctx, refs)
}

// isSetAside spots the first release's refs to work that is in no diff.
func isSetAside(ref string) bool {
	return strings.HasPrefix(path.Base(ref), "left-") || strings.HasPrefix(path.Base(ref), "remains-")
}

func (w Workspace) adoptSetAside(ctx context.Context, aside worktree.OwnRefs) error {
	if len(aside.Refs) == 0 {
		return nil
	}
	err := w.Update(func(t *state.Task) error {
		for ref, commit := range aside.Refs {
			t.Worktree.SetAside(path.Base(ref), commit)
		}
		return nil
	})
	if err != nil || !w.Present() || !w.Checkout().HasPrivateDir() {
		return err
	}
	return w.giveRefs(ctx, aside)
}
