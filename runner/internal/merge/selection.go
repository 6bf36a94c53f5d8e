package merge

import (
	"context"
	"slices"

	"github.com/coppice/coppice/runner/internal/state"
	"github.com/coppice/coppice/runner/internal/workspace"
	"github.com/coppice/coppice/runner/task"
	"github.com/coppice/coppice/runner/text"
	"github.com/coppice/coppice/worktree"
	"github.com/coppice/coppice/worktree/snapshot"
)

// A selection is the change that is to land, as far as it is known before the target is looked at.
type selection struct {
	// The change leads from the tree base to the tree work.
	base, work worktree.TreeID
	changes    []worktree.Change
	message    string
	// landing has its strategy, and the task's pending base on either side.
	landing state.Landing
	// undoes is the landing to take back, if this is an undo.
	undoes *state.Landing
	// checks must pass on the merged tree.
	checks []workspace.Check
}

// selectWork captures the work as it is now, and refuses work that may not land anywhere.
func (m *merge) selectWork(ctx context.Context) error {
	if m.task().Review() == task.Discarded {
		return wasDiscarded(m.task())
	}
	found, err := m.space.Capture(ctx)
	if err != nil {
		return err
	}
	if err := m.space.CheckReadable(found); err != nil {
		return err
	}
	revision := m.worktree().Work.Tree
	m.reply.Revision, m.reply.Warnings = string(revision), append(m.reply.Warnings, m.space.Caveats()...)
	if err := m.space.CheckRevision(ctx, m.req.Revision, m.worktree().PendingBase.Tree, revision); err != nil {
		return err
	}
	if err := m.selectPaths(ctx, &found); err != nil {
		return err
	}
	unsettled, err := m.keepTaskSide(ctx)
	if err != nil {
		return err
	}
	found.Tree = m.work
	if err := m.spareUntracked(ctx, &found); err != nil {
		return err
	}
	findings, err := m.space.Audit(ctx, m.base, found)
	if err != nil {
		return err
	}
	unresolved, err := m.space.Unresolved(ctx, m.work)
	if err != nil {
		return err
	}
	if len(m.changes)+len(found.DirtyRepos)+len(unsettled) == 0 {
		return whyEmpty(m.task(), findings)
	}
	if err := m.checkUnsafe(ctx); err != nil {
		return err
	}
	if err := judge(m.task(), m.req, findings, unresolved, unsettled); err != nil {
		return err
	}
	if len(found.Oversized) > 0 {
		m.warn("changes to large untracked files that setup made are not merged: %s", text.Some(found.Oversized))
	}
	byHook := m.worktree().HookEdit.Revision == revision
	if after := m.task().LastWorkTurn().After.Tree; after != "" && after != revision && !byHook {
		m.warn("the worktree was edited after the run, and those edits are included")
	}
	if drafts := len(m.task().Drafts.Comments); drafts > 0 {
		m.warn("the task has draft comments that were never sent: %d", drafts)
	}
	m.message = m.workMessage()
	if err := m.checkSubmodules(ctx); err != nil {
		return err
	}
	return m.selectChecks(ctx)
}

// selectPaths selects all that is pending, or the part that the request names, and narrows the
// snapshot to that.
func (m *merge) selectPaths(ctx context.Context, found *snapshot.Snapshot) error {
	wt := m.worktree()
	m.base, m.work = wt.PendingBase.Tree, wt.Work.Tree
	m.landing = state.Landing{Strategy: m.req.Strategy, BaseBefore: wt.PendingBase, BaseAfter: wt.Work}
	paths, err := m.space.RepoPaths(m.req.Paths)
	if err != nil {
		return err
	}
	if m.changes, err = m.repo.Changes(ctx, m.base, m.work); err != nil || paths == nil {
		return err
	}
	for _, path := range paths {
		if !slices.ContainsFunc(m.changes, func(c worktree.Change) bool { return workspace.Under(c.Path, path) }) {
			return task.Invalid("paths", "nothing is pending at %q; give files or folders from the repository's root", path)
		}
	}
	unwanted := func(file string) bool { return !underAny(file, paths) }
	if err := m.warnOfSplitRenames(ctx, unwanted); err != nil {
		return err
	}
	wanted := slices.DeleteFunc(m.changes, func(c worktree.Change) bool { return unwanted(c.Path) })
	if m.work, err = m.repo.EditTree(ctx, m.base, wanted); err != nil {
		return err
	}
	if m.work != wt.Work.Tree {
		message := m.task().ID + ": the part that has landed"
		if m.landing.BaseAfter, err = m.repo.InternalCommit(ctx, m.work, message, wt.PendingBase.Commit); err != nil {
			return err
		}
	}
	found.Tree = m.work
	found.OutsideTree = slices.DeleteFunc(found.OutsideTree, unwanted)
	found.DirtyRepos = slices.DeleteFunc(found.DirtyRepos, unwanted)
	m.changes, err = m.repo.Changes(ctx, m.base, m.work)
	return err
}

// warnOfSplitRenames only warns, since a rename is git's guess.
func (m *merge) warnOfSplitRenames(ctx context.Context, unwanted func(file string) bool) error {
	changes, err := m.repo.Renames(ctx, m.base, m.work)
	var behind []string
	for _, c := range changes {
		switch {
		case c.OldPath == "" || unwanted(c.OldPath) == unwanted(c.Path):
		case unwanted(c.Path):
			behind = append(behind, c.Path)
		default:
			behind = append(behind, c.OldPath)
		}
	}
	if len(behind) > 0 {
		m.warn("paths takes only one end of a rename, and the other stays pending: %s", text.Some(behind))
	}
	return err
}
