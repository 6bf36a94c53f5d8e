package review

import (
	"context"
	"fmt"

	"github.com/coppice/coppice/runner/internal/store"
	"github.com/coppice/coppice/runner/task"
)

// prepareUndo sets up the change that leads back from the task's last landing.
func (m *merge) prepareUndo(ctx context.Context) (err error) {
	wt := m.record.Worktree
	standing := wt.Standing()
	if len(standing) == 0 {
		return refuse(task.RefusedEmpty, nil, "%s has no landing to take back", m.record.Label())
	}
	last := standing[len(standing)-1]
	m.undoes, m.reply.Strategy = &last, last.Strategy
	m.base, m.work = last.To.Tree, last.Onto.Tree
	m.message = m.withTrailer(fmt.Sprintf("Revert the work of %s\n\nThis reverts commit %s.", m.record.Label(), last.To.Commit))
	m.plan = store.Landing{Strategy: last.Strategy, Undo: true, PendingWas: wt.Pending, Pending: last.PendingWas, Review: task.Pending}
	if wt.Pending != last.Pending {
		// A sync has advanced the base since, and that part stays.
		tree, _, err := m.repo.Overlay(ctx, last.Pending.Tree, wt.Pending.Tree, last.PendingWas.Tree)
		if err != nil {
			return err
		}
		if m.plan.Pending, err = m.repo.Record(ctx, tree, m.record.ID+": the base after an undo", wt.Pending.Commit); err != nil {
			return err
		}
	}
	m.changes, err = m.repo.Changes(ctx, m.base, m.work)
	return err
}

// canRewind reports whether an undo may simply move the branch back: nothing has
// come after the landing, and nobody else can have it.
func (m *merge) canRewind(ctx context.Context, a *attempt) (bool, error) {
	if m.undoes == nil || a.Target == "" || a.From.Commit != m.undoes.To.Commit {
		return false, nil
	}
	if a.files != nil && m.undoes.From.Commit != m.undoes.Onto.Commit {
		return false, nil // somebody has checked out the branch that it made
	}
	pushed, err := m.repo.Pushed(ctx, a.From.Commit)
	return !pushed && err == nil, err
}
