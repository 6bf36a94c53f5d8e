package review

import (
	"cmp"
	"context"
	"fmt"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/coppice/coppice/runner/internal/store"
	"github.com/coppice/coppice/runner/internal/text"
	"github.com/coppice/coppice/runner/task"
	"github.com/coppice/coppice/worktree"
	"github.com/coppice/coppice/worktree/snapshot"
)

// admit captures the work as it is now, and refuses work that may not land anywhere.
func (m *merge) admit(ctx context.Context) error {
	wt, label := m.record.Worktree, m.record.Label()
	if m.record.Review == task.Discarded {
		return refuse(task.RefusedEmpty, nil, "%s was discarded; discard_task with restore brings it back", label)
	}
	snap, err := m.space.Capture(ctx)
	if err != nil {
		return err
	}
	if err := m.store.Save(m.record); err != nil {
		return err
	}
	m.reply.Revision, m.reply.Warnings = string(wt.Work.Tree), append(m.reply.Warnings, m.space.Caveats()...)
	if !strings.HasPrefix(string(wt.Work.Tree), m.req.Revision) {
		return refuse(task.RefusedStaleRevision, nil, "the work of %s is at revision %s, not the one given; read diff_task again", label, wt.Work.Tree)
	}
	if err := m.choose(ctx, &snap); err != nil {
		return err
	}
	if err := m.judge(ctx, snap); err != nil {
		return err
	}
	if after := m.record.Turn().After.Tree; after != "" && after != wt.Work.Tree {
		m.warn("the worktree was edited after the run, and those edits are included")
	}
	m.message = m.describe()
	return cmp.Or(m.checkSubmodules(ctx), m.chooseCheck())
}

// choose picks what lands, which is all that is pending unless paths is given, and
// narrows the snapshot to it.
func (m *merge) choose(ctx context.Context, snap *snapshot.Snapshot) error {
	wt := m.record.Worktree
	m.base, m.work = wt.Pending.Tree, wt.Work.Tree
	m.plan = store.Landing{Strategy: m.req.Strategy, PendingWas: wt.Pending, Pending: wt.Work, Review: task.Merged}
	paths, err := repoPaths(m.record, m.req.Paths)
	if err != nil {
		return err
	}
	if m.changes, err = m.repo.Changes(ctx, m.base, m.work); err != nil || paths == nil {
		return err
	}
	for _, path := range paths {
		if !slices.ContainsFunc(m.changes, func(c worktree.Change) bool { return under(c.Path, path) }) {
			return fmt.Errorf("paths: nothing is pending at %q; give files or folders from the repository's root", path)
		}
	}
	unwanted := func(file string) bool {
		return !slices.ContainsFunc(paths, func(path string) bool { return under(file, path) })
	}
	if err := m.warnOfSplitRenames(ctx, unwanted); err != nil {
		return err
	}
	chosen := slices.DeleteFunc(m.changes, func(c worktree.Change) bool { return unwanted(c.Path) })
	if m.work, err = m.repo.EditTree(ctx, m.base, chosen); err != nil {
		return err
	}
	if m.work != wt.Work.Tree || slices.ContainsFunc(snap.DirtyRepos, unwanted) {
		m.plan.Review = task.Pending
		if m.plan.Pending, err = m.repo.InternalCommit(ctx, m.work, m.record.ID+": the part that has landed", wt.Pending.Commit); err != nil {
			return err
		}
	}
	snap.Tree = m.work
	snap.OutsideTree = slices.DeleteFunc(snap.OutsideTree, unwanted)
	snap.DirtyRepos = slices.DeleteFunc(snap.DirtyRepos, unwanted)
	m.changes, err = m.repo.Changes(ctx, m.base, m.work)
	return err
}

func (m *merge) judge(ctx context.Context, snap snapshot.Snapshot) error {
	findings, err := m.space.Audit(ctx, m.base, snap)
	if err != nil {
		return err
	}
	unresolved, err := m.space.Unresolved(ctx, m.work)
	if err != nil {
		return err
	}
	label, result := m.record.Label(), m.record.Decisive().Result
	empty := len(m.changes) == 0 && len(snap.DirtyRepos) == 0
	switch {
	case empty && len(findings.Ignored) > 0:
		return refuse(task.RefusedEmpty, nil, "%s has changed only ignored files, which are never merged: %s", label, text.Some(findings.Ignored))
	case empty && m.record.Review == task.Merged:
		return refuse(task.RefusedEmpty, nil, "%s is merged already; if that landing was dropped, merge_task with undo makes its work pending again", label)
	case empty:
		return refuse(task.RefusedEmpty, nil, "%s has no changes", label)
	case result.Failed() && !m.req.AllowUnfinished:
		return refuse(task.RefusedUnfinished, nil, "%s ended as %s (%s), so its work may be half done; continue it, or pass allow_unfinished", label, result.Status, result.FinishedReason)
	case m.record.Worktree.Halted != "" && !m.req.AllowUnfinished:
		return refuse(task.RefusedUnfinished, nil, "%s left its worktree in the middle of a %s; continue it, or pass allow_unfinished", label, m.record.Worktree.Halted)
	case len(findings.Violations) > 0 && !m.req.AllowScopeViolations:
		return refuse(task.RefusedScope, findings.Violations, "%s changed %s, outside its scope (%s); have it undo that, land the rest with paths, or pass allow_scope_violations",
			label, text.Some(findings.Violations), text.Some(findings.Patterns))
	case len(unresolved) > 0:
		return refuse(task.RefusedConflict, unresolved, "the conflict markers of a sync are still in %s; continue the task to resolve them", text.Some(unresolved))
	case len(snap.DirtyRepos) > 0:
		return refuse(task.RefusedSubmodule, snap.DirtyRepos, "%s has work in a nested repository, or uncommitted work in a submodule, which a merge would leave behind: %s; paths lands the rest",
			label, text.Some(snap.DirtyRepos))
	}
	if len(snap.Oversized) > 0 {
		m.warn("changes to large untracked files that setup made are not merged: %s", text.Some(snap.Oversized))
	}
	return nil
}

// checkSubmodules refuses a commit that only the task's own copy of a submodule has.
func (m *merge) checkSubmodules(ctx context.Context) error {
	for _, c := range m.changes {
		paths := []string{c.Path}
		switch {
		case !c.Submodule():
		case m.req.Strategy == task.StrategyApply:
			return refuse(task.RefusedSubmodule, paths, "apply cannot move the submodule %s; use squash", text.Some(paths))
		case !m.repo.SubmoduleHas(ctx, c.Path, worktree.CommitID(c.NewID)):
			return refuse(task.RefusedSubmodule, paths, "your copy of the submodule %s lacks the task's commit; %s", text.Some(paths), m.whereToFetch(ctx, c))
		default:
			m.warn("the submodule %s has moved; run git submodule update, and push its commit before this one", text.Some(paths))
		}
	}
	return nil
}

func (m *merge) whereToFetch(ctx context.Context, c worktree.Change) string {
	wt := m.record.Worktree
	switch {
	case m.space.Present() && m.space.Checkout().SubmoduleHas(ctx, c.Path, worktree.CommitID(c.NewID)):
		return fmt.Sprintf("in it, run: git fetch %s %s", filepath.Join(wt.Path, c.Path), c.NewID)
	case slices.ContainsFunc(wt.Kept, func(kept task.Path) bool { return under(c.Path, path.Clean(string(kept))) }):
		return "discard_task with restore brings back the copy to fetch it from"
	}
	return fmt.Sprintf("the task's copy no longer has %.12s either, so fetch it from a remote, or land the rest with paths", c.NewID)
}
