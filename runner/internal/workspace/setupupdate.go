package workspace

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"

	"github.com/coppice/coppice/runner/internal/project"
	"github.com/coppice/coppice/runner/internal/state"
	"github.com/coppice/coppice/runner/task"
	"github.com/coppice/coppice/worktree"
	"github.com/coppice/coppice/worktree/pool"
	"github.com/coppice/coppice/worktree/snapshot"
)

// SetupDue reports whether the project's setup has yet to run in the task's folder.
func (w Workspace) SetupDue(p project.Project) bool {
	return p.Setup != "" && (!w.Present() || w.setupNote(w.Checkout(), p).Command != p.Setup)
}

// updateSetup gives a folder that has just been captured the setup and includes that were added or changed since it
// was made. If setup fails, the folder and its work stay.
func (w Workspace) updateSetup(ctx context.Context) error {
	if len(w.Task().Turns) == 1 {
		return nil
	}
	p, err := project.Load(w.store, w.repo)
	if err != nil {
		return err
	}
	checkout := w.Checkout()
	w.linkDependencies(checkout, w.folders(checkout), nil)
	patterns, err := p.Includes()
	if err != nil {
		return fmt.Errorf("%s: %w", project.IncludeName, err)
	}
	note, due := w.setupNote(checkout, p), w.SetupDue(p)
	if !due && bytes.Equal(patterns, note.Includes) {
		return nil
	}
	if due {
		if err := p.Trusted(p.Setup); err != nil {
			return err
		}
	}
	return w.runAsSetup(context.WithoutCancel(ctx), func() (private []string, err error) {
		copied, err := w.include(ctx, snapshot.CopyRequest{From: p.Checkout, To: checkout, Patterns: patterns})
		if err != nil {
			return nil, err
		}
		if err := w.adopt(ctx, checkout, copied.New); err != nil {
			return copied.Sources, err
		}
		if note.Includes = patterns; !due {
			return copied.Sources, w.saveSetupNote(checkout, note)
		}
		return copied.Sources, w.runSetup(ctx, checkout, p, worktree.CheckoutHook{}, note)
	})
}

// runAsSetup runs a step that writes to the folder, and counts what it changes as carried, even if it fails. The step
// returns the paths that may enter no tree. Files that the task had changed are put back as the task left them.
func (w Workspace) runAsSetup(ctx context.Context, step func() (private []string, err error)) error {
	baseline, err := snapshot.OpenBaseline(w.Checkout(), w.baselineDir())
	if err != nil {
		return err
	}
	if err := w.keepIgnoredWork(ctx, baseline); err != nil {
		return errors.Join(err, w.returnKeptFiles())
	}
	private, stepErr := step()
	if err := errors.Join(baseline.Extend(ctx, private), w.returnKeptFiles()); err != nil {
		return errors.Join(stepErr, err)
	}
	return errors.Join(stepErr, w.carryChanges(ctx, baseline, private))
}

// keepIgnoredWork moves the task's ignored files out of harm's way, as a removal does.
func (w Workspace) keepIgnoredWork(ctx context.Context, baseline *snapshot.Baseline) error {
	found, err := baseline.Snapshot(ctx)
	if err != nil {
		return err
	}
	if err := w.CheckReadable(found); err != nil {
		return err
	}
	work := baseline.SortIgnored(ctx, found.Ignored, w.caches(ctx)).Work
	if len(work) == 0 {
		return nil
	}
	names := worktree.Holding(found.Ignored, work)
	if err := w.Update(KeepPlan{Names: names, Ignored: names}.record); err != nil {
		return err
	}
	for _, path := range work {
		if err := pool.Move(w.Checkout().Abs(path), filepath.Join(w.keptDir(), "files", path)); err != nil {
			return err
		}
	}
	return nil
}

func (w Workspace) carryChanges(ctx context.Context, baseline *snapshot.Baseline, private []string) error {
	const message = "What setup changed"
	wt := w.worktree()
	found, err := w.checkpoint(ctx)
	if err != nil {
		return err
	}
	changes, err := w.repo.Changes(ctx, wt.Work.Tree, found.Tree)
	if err != nil {
		return err
	}
	own, err := w.repo.ChangedPaths(ctx, wt.PendingBase.Tree, wt.Work.Tree)
	if err != nil {
		return err
	}
	changes = slices.DeleteFunc(changes, func(c worktree.Change) bool {
		return slices.ContainsFunc(own, func(path string) bool { return Under(path, c.Path) || Under(c.Path, path) })
	})
	base, work := wt.PendingBase, wt.Work
	for _, point := range []*worktree.Point{&base, &work} {
		tree, err := w.repo.EditTree(ctx, point.Tree, changes)
		if err != nil {
			return err
		}
		if tree != point.Tree {
			if *point, err = w.repo.InternalCommit(ctx, tree, message, point.Commit); err != nil {
				return err
			}
		}
	}
	if found.Tree != work.Tree {
		if err := baseline.Apply(ctx, found.Tree, work.Tree); err != nil {
			return err
		}
	}
	return w.pinAndUpdate(ctx, func(t *state.Task) error {
		return t.CarrySetup(base, work, task.Paths(sortedUnion(rawPaths(wt.Included), private)))
	})
}
