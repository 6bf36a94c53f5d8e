package merge

import (
	"cmp"
	"context"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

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
	// verify is the command for the merged tree, which runs in the folder verifyDir.
	verify, verifyDir string
}

// selectWork captures the work as it is now, and refuses work that may not land anywhere.
func (m *merge) selectWork(ctx context.Context) error {
	id, label := m.task().ID, m.task().Label()
	if m.task().Review() == task.Discarded {
		return task.Refuse(task.RefusedEmpty, "%s was discarded", label).Do(task.ActionRestore, id, "to bring it back")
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
	if !strings.HasPrefix(string(revision), m.req.Revision) {
		return task.Refuse(task.RefusedStaleRevision, "the work of %s is at revision %s, not the one given", label, revision).
			Do(task.ActionDiff, id, "to read it again")
	}
	if err := m.selectPaths(ctx, &found); err != nil {
		return err
	}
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
	if len(m.changes)+len(found.DirtyRepos) == 0 {
		return whyEmpty(m.task(), findings)
	}
	if err := judge(m.task(), m.req, findings, unresolved); err != nil {
		return err
	}
	if len(found.Oversized) > 0 {
		m.warn("changes to large untracked files that setup made are not merged: %s", text.Some(found.Oversized))
	}
	if after := m.task().LastEditTurn().After.Tree; after != "" && after != revision {
		m.warn("the worktree was edited after the run, and those edits are included")
	}
	m.message = withTrailer(cmp.Or(strings.TrimSpace(m.req.Message), m.task().Subject()), id)
	if err := m.checkSubmodules(ctx); err != nil {
		return err
	}
	return m.selectCheck()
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
	unwanted := func(file string) bool {
		return !slices.ContainsFunc(paths, func(path string) bool { return workspace.Under(file, path) })
	}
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

// spareUntracked leaves out of a commit the deletions of the user's untracked files, as by the agent's git clean.
// No commit could hold them.
func (m *merge) spareUntracked(ctx context.Context, found *snapshot.Snapshot) error {
	wt := m.worktree()
	deletes := slices.ContainsFunc(m.changes, func(c worktree.Change) bool { return c.Status == 'D' })
	if !deletes || m.req.Strategy == task.StrategyApply {
		return nil
	}
	untracked, err := m.repo.Added(ctx, wt.FirstHead().Tree, wt.Base.Tree)
	if err != nil || len(untracked) == 0 {
		return err
	}
	target, err := m.repo.Tip(ctx, cmp.Or(m.req.Target, wt.Target))
	if err != nil {
		return err
	}
	uncommitted, err := m.repo.Added(ctx, target.Tree, m.base)
	if err != nil {
		return err
	}
	slices.Sort(untracked)
	untracked = intersect(slices.Sorted(slices.Values(uncommitted)), untracked)
	var spared []string
	m.changes = slices.DeleteFunc(m.changes, func(c worktree.Change) bool {
		_, isUntracked := slices.BinarySearch(untracked, c.Path)
		if c.Status == 'D' && isUntracked {
			spared = append(spared, c.Path)
		}
		return c.Status == 'D' && isUntracked
	})
	if len(spared) == 0 {
		return nil
	}
	m.warn("the task deleted its copies of untracked files, and yours stay: %s", text.Some(spared))
	m.work, err = m.repo.EditTree(ctx, m.base, m.changes)
	found.Tree = m.work
	return err
}

// warnOfSplitRenames only warns, since a rename is git's guess.
func (m *merge) warnOfSplitRenames(ctx context.Context, unwanted func(file string) bool) error {
	changes, err := m.repo.Diff(ctx, m.base, m.work, nil)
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

func whyEmpty(t *state.Task, findings workspace.Findings) error {
	switch {
	case t.Review() == task.Merged:
		return task.Refuse(task.RefusedEmpty, "%s is merged already, and needs nothing more unless that landing was dropped",
			t.Label()).
			Do(task.ActionUndo, t.ID, "to make its work pending again")
	case len(findings.Ignored) > 0:
		return task.Refuse(task.RefusedEmpty, "%s has changed only ignored files, which are never merged: %s",
			t.Label(), text.Some(findings.Ignored))
	}
	return task.Refuse(task.RefusedEmpty, "%s has no changes", t.Label())
}

// judge refuses work that may not land on any target. A new rule about the work itself goes here;
// one about how it meets its target goes in plan.
func judge(t *state.Task, req task.MergeRequest, findings workspace.Findings, unresolved []string) error {
	unfinished := func(format string, args ...any) error {
		return task.Refuse(task.RefusedUnfinished, format, args...).
			Do(task.ActionContinue, t.ID, "to finish it").Give("allow_unfinished", "true", "to land it as it is")
	}
	switch label, result := t.Label(), t.LastEditTurn().Result; {
	case result.Failed() && !req.AllowUnfinished:
		return unfinished("%s ended as %s (%s), so its work may be half done", label, result.Status, result.FinishedReason)
	case t.Worktree.GitOperation != "" && !req.AllowUnfinished:
		return unfinished("%s left its worktree in the middle of a %s", label, t.Worktree.GitOperation)
	case len(findings.Violations) > 0 && !req.AllowScopeViolations:
		return task.Refuse(task.RefusedScope, "%s changed %s, outside its scope (%s)",
			label, text.Some(findings.Violations), text.Some(findings.Patterns)).At(findings.Violations).
			Do(task.ActionContinue, t.ID, "to have that undone").
			Give("paths", "", "to land the rest").Give("allow_scope_violations", "true", "to land it all")
	case len(unresolved) > 0:
		return task.Refuse(task.RefusedConflict, "the conflict markers of a sync are still in %s", text.Some(unresolved)).
			At(unresolved).Do(task.ActionContinue, t.ID, "to have them resolved")
	case len(findings.DirtyRepos) > 0:
		return task.Refuse(task.RefusedSubmodule, "%s has work in a nested repository, or uncommitted work in a "+
			"submodule, which a merge would leave behind: %s", label, text.Some(findings.DirtyRepos)).
			At(findings.DirtyRepos).Give("paths", "", "to land the rest")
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
			return task.Refuse(task.RefusedSubmodule, "apply cannot move the submodule %s", text.Some(paths)).
				At(paths).Give("strategy", string(task.StrategySquash), "")
		case !m.repo.SubmoduleHas(ctx, c.Path, worktree.CommitID(c.NewID)):
			return m.missingSubmoduleCommit(ctx, c)
		default:
			m.warn("the submodule %s has moved; run git submodule update, and push its commit before this one",
				text.Some(paths))
		}
	}
	return nil
}

func (m *merge) missingSubmoduleCommit(ctx context.Context, c worktree.Change) error {
	wt, paths := m.worktree(), []string{c.Path}
	lacks := func(advice string) *task.Problem {
		return task.Refuse(task.RefusedSubmodule, "your copy of the submodule %s lacks the task's commit%s",
			text.Some(paths), advice).At(paths)
	}
	switch {
	case m.space.Present() && m.space.Checkout().SubmoduleHas(ctx, c.Path, worktree.CommitID(c.NewID)):
		return lacks(fmt.Sprintf("; in it, run: git fetch %s %s", filepath.Join(wt.Path, c.Path), c.NewID))
	case slices.ContainsFunc(wt.Kept, func(kept task.Path) bool { return workspace.Under(c.Path, string(kept)) }):
		return lacks("").Do(task.ActionRestore, m.task().ID, "to bring back the copy to fetch it from")
	}
	return lacks(fmt.Sprintf("; the task's copy no longer has %.12s either, so fetch it from a remote", c.NewID)).
		Give("paths", "", "to land the rest")
}

// selectCheck takes the call's command, else the task's, else the repository's.
func (m *merge) selectCheck() error {
	if m.req.Verify != "" && m.store.Config.DenyAutoApprove {
		return task.Invalid("verify", "refused, because AGY_MCP_DENY_AUTO_APPROVE is set")
	}
	m.verify, m.verifyDir = cmp.Or(m.req.Verify, m.task().Rules().Check), m.task().Subdir
	if m.verify != "" {
		return nil
	}
	m.verify, m.verifyDir = m.project.Verify, ""
	return m.project.Trusted(m.verify)
}

var endsInTrailer = text.Pattern(`\n\n([\w-]+: .*\n)*[\w-]+: .*$`)

func withTrailer(message, taskID string) string {
	if !endsInTrailer().MatchString(message) {
		message += "\n"
	}
	return message + "\nCoppice-Task: " + taskID
}
