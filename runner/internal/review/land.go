package review

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/coppice/coppice/runner/internal/landing"
	"github.com/coppice/coppice/runner/internal/store"
	"github.com/coppice/coppice/runner/internal/text"
	"github.com/coppice/coppice/runner/task"
	"github.com/coppice/coppice/worktree"
	"github.com/coppice/coppice/worktree/snapshot"
)

// An attempt is the landing against the target as it is at one moment.
type attempt struct {
	store.Landing
	// files is the target's checkout; nil if nobody has the branch checked out.
	files *snapshot.Files
}

// land holds the branch throughout, but the right to write only while it looks and
// writes, so that other tasks can start and end during a long check. If the target
// has moved by then, the new merged tree is checked in its turn.
func (m *merge) land(ctx context.Context) error {
	if m.plan.Found {
		m.disown()
		return nil
	}
	unlock, err := m.repo.LockTarget(ctx, m.targetName())
	if err != nil {
		return err
	}
	defer unlock()
	const tries = 5
	for try := 0; ; try++ {
		err := m.try(ctx)
		next, unchecked := errors.AsType[trial](err)
		changing := unchecked || errors.Is(err, worktree.ErrMoved) || errors.Is(err, worktree.ErrEdited)
		switch {
		case changing && try == tries:
			return refuse(task.RefusedBusy, nil, "the target changed %d times during the merge; try again when it is at rest", tries)
		case errors.Is(err, worktree.ErrLocked):
			return refuse(task.RefusedBusy, nil, "the target is in use; try again: %s", text.Line(err.Error(), 250))
		case unchecked:
			if err := m.examine(ctx, next); err != nil {
				return err
			}
		case !changing:
			return err
		}
	}
}

func (m *merge) try(ctx context.Context) error {
	writer, err := landing.Begin(ctx, m.store, m.repo)
	if err != nil {
		return err
	}
	defer writer.Close()
	a := &attempt{Landing: m.plan}
	if err := m.locate(ctx, a); err != nil {
		return err
	}
	checkout := writer.Marked(a.Checkout)
	if err := m.look(ctx, checkout, a); err != nil {
		return err
	}
	if a.files != nil {
		defer a.files.Close()
	}
	if err := cmp.Or(m.checkDependencies(ctx, a), m.checkPublished(ctx, a), m.combine(ctx, a)); err != nil {
		return err
	}
	return m.finish(ctx, writer, checkout, a)
}

// finish lands a merged tree, unless hooks and check must see it first.
func (m *merge) finish(ctx context.Context, writer *landing.Writer, checkout worktree.Repo, a *attempt) error {
	rewinds, err := m.canRewind(ctx, a)
	if err != nil {
		return err
	}
	if a.Undo && !rewinds && a.To.Tree == a.Onto.Tree {
		m.warn("%s no longer had these changes, so nothing was written; if they have moved to another branch, revert them there", m.reply.Target)
		if !m.req.DryRun {
			m.record.Landed(a.Landing)
		}
		return nil
	}
	this := trial{tree: a.To.Tree, parent: a.Onto.Commit}
	if a.From.Commit == a.Onto.Commit {
		this.branch = a.Target
	}
	message, approved := m.approved[this]
	switch {
	case !approved && !rewinds && (m.check != "" || m.hooks.Guard):
		return this
	case m.req.DryRun:
		return nil
	case rewinds:
		a.To = m.undoes.From
	case a.Target != "":
		if a.To, err = m.commit(ctx, a, cmp.Or(message, m.message)); err != nil {
			return err
		}
	}
	if err := m.write(ctx, writer, checkout, a); err != nil {
		return err
	}
	if a.Target != "" && !rewinds {
		m.reply.Commit = string(a.To.Commit)
		m.warnOfCarried(ctx, a)
	}
	return nil
}

// write pins both sides first. For apply, From is the only copy of what the user had.
func (m *merge) write(ctx context.Context, writer *landing.Writer, checkout worktree.Repo, a *attempt) (err error) {
	if a.Target == "" {
		if a.From, err = m.repo.InternalCommit(ctx, a.From.Tree, "The working files before "+m.record.ID, a.files.Head); err != nil {
			return err
		}
		if a.To, err = m.repo.InternalCommit(ctx, a.To.Tree, "The working files after "+m.record.ID, a.From.Commit); err != nil {
			return err
		}
	}
	if err := pinLanding(ctx, m.record, a.Landing); err != nil {
		return err
	}
	return writer.Land(ctx, m.record, a.Landing, func(ctx context.Context) error {
		if a.Target == "" {
			return a.files.Apply(ctx, a.To.Tree)
		}
		if err := m.space.Release(ctx, a.Target); err != nil {
			return err
		}
		return checkout.Advance(ctx, worktree.AdvanceRequest{Branch: a.Target, From: a.From, To: a.To, Reason: fmt.Sprintf("coppice: %s %s", m.reply.Strategy, m.record.ID)})
	})
}

// pinLanding keeps all that an undo of a task's next landing needs.
func pinLanding(ctx context.Context, record *store.Record, l store.Landing) error {
	keep, err := record.Repo.InternalCommit(ctx, l.To.Tree, record.ID+": a landing", l.From.Commit, l.To.Commit, l.Pending.Commit, l.PendingWas.Commit)
	if err != nil {
		return err
	}
	return record.Repo.Pin(ctx, record.ID, map[string]worktree.CommitID{fmt.Sprint("landing-", len(record.Worktree.Landings)+1): keep.Commit})
}

// combine merges the work with the target, and refuses what would harm the user's.
func (m *merge) combine(ctx context.Context, a *attempt) error {
	// This comes before the merge, where an edit on top of uncommitted work would
	// look like a conflict.
	if err := checkOverlap(a, m.changes); err != nil {
		return err
	}
	tree, conflicts, err := m.repo.Merge(ctx, worktree.ThreeWay{Base: m.base, Ours: a.Onto.Tree, Theirs: m.work})
	switch {
	case err != nil:
		return err
	case len(conflicts) > 0 && m.req.Undo:
		return refuse(task.RefusedConflict, conflicts, "%s has changed the same lines since, in %s; take that back first", m.reply.Target, text.Some(conflicts))
	case len(conflicts) > 0:
		return refuse(task.RefusedConflict, conflicts, "the work conflicts with %s in %s; continue_task with sync hands the conflict to the agent", m.reply.Target, text.Some(conflicts))
	case tree == a.Onto.Tree && !m.req.Undo:
		return refuse(task.RefusedEmpty, nil, "%s has all of these changes already; discard_task frees the task", m.reply.Target)
	}
	a.To = worktree.Point{Tree: tree}
	effects, err := m.repo.Changes(ctx, a.Onto.Tree, tree)
	if err != nil {
		return err
	}
	m.setPaths(pathsOf(effects))
	m.warnOfMovedEdits(effects)
	if err := checkOverlap(a, effects); err != nil || a.files == nil {
		return err
	}
	if staged := worktree.Overlap(a.files.Staged, pathsOf(effects)); a.Undo && len(staged) > 0 {
		m.warn("your index is left as it is, and may still have the work staged: %s", text.Some(staged))
	}
	if obstacles := a.Checkout.Obstacles(effects); len(obstacles) > 0 {
		return refuse(task.RefusedDirtyOverlap, obstacles, "files that git does not track are in the way in %s: %s; move them first", a.Checkout.Root, text.Some(obstacles))
	}
	return nil
}

func checkOverlap(a *attempt, changes []worktree.Change) error {
	if a.files == nil || a.Target == "" {
		return nil
	}
	advice := "commit them first, or use the strategy apply"
	if a.Undo {
		advice = "commit or stash them first"
	}
	if overlap := worktree.Overlap(a.files.Uncommitted, pathsOf(changes)); len(overlap) > 0 {
		return refuse(task.RefusedDirtyOverlap, overlap, "the task changed files that are uncommitted in %s: %s; %s", a.Checkout.Root, text.Some(overlap), advice)
	}
	return nil
}
