package review

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"github.com/coppice/coppice/runner/internal/landing"
	"github.com/coppice/coppice/runner/internal/store"
	"github.com/coppice/coppice/runner/internal/text"
	"github.com/coppice/coppice/runner/task"
	"github.com/coppice/coppice/worktree"
)

// land tries again where the user's own git or editor got in between.
func (m *merge) land(ctx context.Context) error {
	branch := cmp.Or(m.req.Target, m.record.Worktree.Target)
	unlock, err := m.repo.LockTarget(ctx, branch)
	if err != nil {
		return err
	}
	defer unlock()
	for range 5 {
		if err = m.attempt(ctx, branch); !errors.Is(err, worktree.ErrMoved) && !errors.Is(err, worktree.ErrEdited) {
			break
		}
	}
	if errors.Is(err, worktree.ErrMoved) || errors.Is(err, worktree.ErrEdited) || errors.Is(err, worktree.ErrLocked) {
		return refuse(task.RefusedBusy, nil, "the target is in use; try again: %v", err)
	}
	return err
}

func (m *merge) attempt(ctx context.Context, branch string) error {
	writer, err := landing.Begin(ctx, m.store, m.repo)
	if err != nil {
		return err
	}
	defer writer.Close()
	l := store.Landing{Strategy: m.req.Strategy, PendingWas: m.record.Worktree.Pending, Pending: m.work, Review: task.Merged}
	if err := m.locate(ctx, branch, &l); err != nil {
		return err
	}
	checkout := writer.Marked(l.Checkout)
	files, err := m.look(ctx, checkout, &l)
	if err != nil {
		return err
	}
	if files != nil {
		defer files.Close()
	}
	if err := m.combine(ctx, files, &l); err != nil || m.req.DryRun {
		return err
	}
	if l.Target == "" {
		return writer.Land(ctx, m.record, l, func(ctx context.Context) error { return files.Apply(ctx, l.To.Tree) })
	}
	if l.To, err = m.commit(ctx, l); err != nil {
		return err
	}
	err = writer.Land(ctx, m.record, l, func(ctx context.Context) error {
		return checkout.Advance(ctx, l.Target, l.From, l.To, "coppice: merge "+m.record.ID)
	})
	if err == nil {
		m.reply.Commit = l.To.Commit
		m.warnOfCarried(ctx, l.To)
	}
	return err
}

// locate finds the branch and the checkout that the work goes to.
func (m *merge) locate(ctx context.Context, branch string, l *store.Landing) (err error) {
	if m.req.Strategy == task.Apply {
		if l.Checkout = m.repo; m.req.Target != "" {
			l.Checkout, err = m.repo.Holder(ctx, branch)
		}
		if m.reply.Target = l.Checkout.Root; err == nil && !l.Checkout.Exists() {
			return refuse(task.RefusedNoTarget, nil, "there are no working files to apply to; give as target a branch that is checked out, or use squash")
		}
		return err
	}
	if branch == "" {
		return refuse(task.RefusedNoTarget, nil, "the task began on no branch; give target, or use the strategy apply")
	}
	l.Target, m.reply.Target = branch, branch
	tip, err := m.repo.Tip(ctx, branch)
	if err != nil {
		return err
	}
	origin := m.record.Worktree.Origin.Commit
	if tip == "" && (origin != "" || branch != m.record.Worktree.Target) {
		return refuse(task.RefusedNoTarget, nil, "there is no local branch %q; give another target", branch)
	}
	if m.req.Target == "" && origin != "" {
		if has, err := m.repo.Contains(ctx, tip, origin); err != nil {
			return err
		} else if !has {
			return refuse(task.RefusedNoTarget, nil, "%s no longer has the commit that the task began from (%.12s); give target to land there all the same", branch, origin)
		}
	}
	if l.From, err = m.repo.PointAt(ctx, tip); err != nil {
		return err
	}
	l.Checkout, err = m.repo.Holder(ctx, branch)
	return err
}

// look snapshots the target's checkout; there is none if no one has it checked out.
func (m *merge) look(ctx context.Context, checkout worktree.Repo, l *store.Landing) (*worktree.Files, error) {
	if checkout.Root == "" {
		return nil, nil
	}
	if operation, err := checkout.Busy(ctx); err != nil {
		return nil, err
	} else if operation != "" {
		return nil, refuse(task.RefusedBusy, nil, "%s is in the middle of a %s; finish or abort that first", checkout.Root, operation)
	}
	files, err := checkout.Files(ctx)
	if err != nil || l.Target != "" {
		return files, err
	}
	// An earlier apply may have left a file that git ignores there.
	known := slices.DeleteFunc(slices.Clone(m.changes), func(c worktree.Change) bool { return c.Status == 'A' })
	if err := files.Include(ctx, pathsOf(known)); err != nil {
		files.Close()
		return nil, err
	}
	l.From = worktree.Point{Tree: files.Tree}
	return files, nil
}

// combine merges the work with the target, and refuses what would harm the user's.
func (m *merge) combine(ctx context.Context, files *worktree.Files, l *store.Landing) error {
	// This comes before the merge, where an edit on top of uncommitted work would
	// look like a conflict.
	if err := checkOverlap(files, l, m.changes); err != nil {
		return err
	}
	tree, conflicts, err := m.repo.Merge(ctx, l.PendingWas.Tree, l.From.Tree, m.work.Tree)
	if err != nil {
		return err
	} else if len(conflicts) > 0 {
		return refuse(task.RefusedConflict, conflicts, "the work conflicts with %s in %s; discard the task and run it again from here", m.reply.Target, text.Some(conflicts))
	}
	l.To = worktree.Point{Tree: tree}
	effects, err := m.repo.Changes(ctx, l.From.Tree, tree)
	if err != nil {
		return err
	} else if len(effects) == 0 {
		return refuse(task.RefusedEmpty, nil, "%s has all of these changes already; discard_task frees the task", m.reply.Target)
	}
	m.setPaths(pathsOf(effects))
	if err := checkOverlap(files, l, effects); err != nil || files == nil {
		return err
	}
	if obstacles := files.Obstacles(effects); len(obstacles) > 0 {
		return refuse(task.RefusedDirtyOverlap, obstacles, "the task would overwrite files that git does not track in %s: %s; move them away first", l.Checkout.Root, text.Some(obstacles))
	}
	return nil
}

func checkOverlap(files *worktree.Files, l *store.Landing, changes []worktree.Change) error {
	if files == nil || l.Target == "" {
		return nil
	}
	if overlap := files.Overlap(pathsOf(changes)); len(overlap) > 0 {
		return refuse(task.RefusedDirtyOverlap, overlap, "the task changed files that are uncommitted in %s: %s; commit them first, or use the strategy apply", l.Checkout.Root, text.Some(overlap))
	}
	return nil
}

func (m *merge) commit(ctx context.Context, l store.Landing) (worktree.Point, error) {
	author, err := l.Checkout.Author(ctx)
	if err != nil {
		return worktree.Point{}, err
	}
	if author.Anonymous {
		m.warn("git has no user.name and user.email here, so the commit is by Coppice")
	}
	return author.Commit(ctx, l.To.Tree, m.message(), l.From.Commit)
}

// warnOfCarried names the uncommitted work that the task built on, since the new
// commit lacks it and may not stand alone.
func (m *merge) warnOfCarried(ctx context.Context, landed worktree.Point) {
	wt := m.record.Worktree
	if !wt.Carries() {
		return
	}
	carried, carriedErr := m.repo.ChangedPaths(ctx, wt.Origin.Tree, wt.Base.Tree)
	missing, missingErr := m.repo.ChangedPaths(ctx, m.work.Tree, landed.Tree)
	carried = slices.DeleteFunc(carried, func(path string) bool {
		_, found := slices.BinarySearch(missing, path)
		return !found
	})
	if len(carried) > 0 || carriedErr != nil || missingErr != nil {
		m.warn("the task started from uncommitted work, which the commit leaves out: %s", text.Some(carried))
	}
}
