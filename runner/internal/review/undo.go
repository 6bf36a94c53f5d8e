package review

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/coppice/coppice/runner/internal/store"
	"github.com/coppice/coppice/runner/internal/text"
	"github.com/coppice/coppice/runner/task"
	"github.com/coppice/coppice/worktree"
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
	m.plan = store.Landing{Strategy: last.Strategy, Undo: true, Found: last.Found, PendingWas: wt.Pending, Pending: last.PendingWas, Review: task.Pending}
	if wt.Pending != last.Pending {
		// A sync has advanced the base since, and that part stays.
		tree, _, err := m.repo.Overlay(ctx, worktree.ThreeWay{Base: last.Pending.Tree, Ours: wt.Pending.Tree, Theirs: last.PendingWas.Tree})
		if err != nil {
			return err
		}
		if m.plan.Pending, err = m.repo.InternalCommit(ctx, tree, m.record.ID+": the base after an undo", wt.Pending.Commit); err != nil {
			return err
		}
	}
	if m.changes, err = m.repo.Changes(ctx, m.base, m.work); err != nil || last.Found {
		return err
	}
	return m.warnOfOtherBranches(ctx)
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
	refs, err := m.repo.RefsWith(ctx, a.From.Commit)
	published := slices.ContainsFunc(refs, func(ref string) bool { return !strings.HasPrefix(ref, "refs/heads/") })
	return !published && err == nil, err
}

// warnOfOtherBranches names those where an undo leaves the work.
func (m *merge) warnOfOtherBranches(ctx context.Context) error {
	if m.undoes.Target == "" {
		return nil
	}
	refs, err := m.repo.RefsWith(ctx, m.undoes.To.Commit)
	var others []string
	for _, ref := range refs {
		if branch, local := strings.CutPrefix(ref, "refs/heads/"); local && branch != m.undoes.Target {
			others = append(others, branch)
		}
	}
	if len(others) > 0 {
		m.warn("the work stays on %s, since the landing (%.12s) is there too; git revert takes it off", text.Some(others), m.undoes.To.Commit)
	}
	return err
}

// disown undoes a landing that Coppice only found: the commits are the user's, and stay.
func (m *merge) disown() {
	m.reply.Target = m.undoes.Target
	m.warn("its work had reached %s without this task's merge, so that branch is left as it is", m.undoes.Target)
	if !m.req.DryRun {
		m.record.Landed(m.plan)
	}
}
