package merge

import (
	"context"
	"errors"
	"os"
	"slices"
	"strings"

	"github.com/coppice/coppice/runner/internal/landing"
	"github.com/coppice/coppice/runner/internal/state"
	"github.com/coppice/coppice/runner/internal/workspace"
	"github.com/coppice/coppice/runner/task"
	"github.com/coppice/coppice/runner/text"
	"github.com/coppice/coppice/worktree"
)

// runInPlace takes back the last turn that changed files in the user's own checkout. Nothing else can be
// done with such a task, whose work is there already.
func (m *merge) runInPlace(ctx context.Context) error {
	t := m.task()
	switch {
	case !m.req.Undo:
		problem := task.AsProblem(m.space.CheckAtRest())
		if t.Repo != nil {
			problem = problem.Do(task.ActionUndo, t.ID, "to take its last turn back")
		}
		return problem
	case !t.Finished():
		return workspace.StillRunning(t, "")
	case t.Repo == nil:
		return task.Refuse(task.RefusedInPlace, "%s ran outside git, so there is no snapshot to go back to; "+
			"a turn's warnings say where the earlier versions of the files that it changed are", t.Label())
	case !t.Repo.Exists():
		return task.Refuse(task.RefusedNoTarget, "%s is no longer a git checkout", t.Repo.Root)
	case m.req.Message != "":
		return task.Invalid("message", "the undo of a turn in place makes no commit; leave it out")
	}
	m.repo, m.reply.Strategy, m.reply.Target = *t.Repo, task.StrategyApply, t.Repo.Root
	if number := t.TurnToUndo(); number > 0 {
		if err := m.checkUndoRevision(); err != nil {
			return err
		}
		return m.undoTurns(ctx, []int{number})
	}
	lost, err := m.changedOutsideSnapshots(ctx, 0)
	if err != nil {
		return err
	}
	if len(lost) > 0 {
		m.warn("%s", m.cannotGiveBack(lost))
	}
	return task.Refuse(task.RefusedEmpty, "%s has no turn to take back", t.Label())
}

// undoTurns takes back the last of the turns that changed files, which are given oldest first.
func (m *merge) undoTurns(ctx context.Context, numbers []int) error {
	lost, err := m.changedOutsideSnapshots(ctx, numbers[0])
	if err != nil {
		return err
	}
	for range maxChecks {
		p, err := m.tryUndo(ctx, numbers, lost)
		if errors.Is(err, worktree.ErrEdited) {
			continue
		}
		if err != nil {
			return err
		}
		m.reply.Warnings = append(m.reply.Warnings, p.Warnings...)
		m.reply.Paths, m.reply.PathsCount, m.reply.Undone = task.Paths(p.Paths), len(p.Paths), !m.req.DryRun
		return nil
	}
	return task.Refuse(task.RefusedBusy, "the files changed %d times during the undo; try again when they are at rest",
		maxChecks)
}

// tryUndo merges the reverse of some turns into the working files. lost is what no snapshot of them holds.
func (m *merge) tryUndo(ctx context.Context, numbers []int, lost []string) (p Plan, err error) {
	number, turn := numbers[0], m.task().Turns[numbers[len(numbers)-1]-1]
	before, err := m.beforeTurns(ctx, numbers)
	if err != nil {
		return p, err
	}
	writer, err := landing.Begin(ctx, m.store, m.repo)
	if err != nil {
		return p, err
	}
	defer writer.Close()
	checkout := writer.Marked(m.repo)
	files, err := m.readCheckout(ctx, checkout, Commit) // WriteFiles would look for a worktree's earlier applies
	if err != nil {
		return p, err
	}
	defer files.Close()
	after := turn.After
	if turn.Unaudited() {
		if after, err = m.repo.InternalCommit(ctx, files.Tree, "The working files", turn.Before.Commit); err != nil {
			return p, err
		}
	}
	others := m.othersEdits(numbers)
	left, err := m.selectReverse(ctx, before.Tree, after.Tree, others)
	if err != nil {
		return p, err
	}
	if err := files.Include(ctx, worktree.PathsOf(m.changes)); err != nil {
		return p, err
	}
	p = Plan{Method: WriteFiles, Place: m.repo.Root, Landing: state.Landing{
		Strategy: task.StrategyApply, Checkout: m.repo, Undo: true, Turn: number, BaseBefore: after, BaseAfter: before,
		From: worktree.Point{Tree: files.Tree}, Onto: worktree.Point{Commit: files.Head, Tree: files.Tree},
	}}
	effects, err := m.mergeTrees(ctx, &p)
	if err != nil {
		return p, err
	}
	p.Paths = worktree.PathsOf(effects)
	if err := checkFiles(&p, files, effects); err != nil {
		return p, err
	}
	for _, number := range numbers {
		if err := m.checkTurnIsKnown(&p, number); err != nil {
			return p, err
		}
	}
	if lost = slices.Concat(lost, left); len(lost) > 0 {
		p.warn("%s", m.cannotGiveBack(lost))
	}
	if len(others) > 0 {
		p.warn("these files seem to have been changed by somebody else during the turn, so they stay as they are: %s",
			text.Some(others))
	}
	if len(effects)+len(others) == 0 {
		p.warn("%s no longer had the changes of turn %d, so nothing was written", p.Place, number)
	}
	if head, _ := m.repo.Resolve(ctx, string(m.task().Turns[number-1].Before.Commit)+"^"); head != files.Head {
		p.warn("HEAD has moved since the turn began, and commits and branches are left as they are; " +
			"whatever the agent committed is still in the history, and its undo is uncommitted")
	}
	if m.req.DryRun {
		return p, nil
	}
	return p, m.writeFiles(ctx, writer, files, p)
}

// othersEdits lists the files that were not changed by the agent in some turns, unless the caller takes all back.
func (m *merge) othersEdits(numbers []int) (paths []string) {
	if m.req.AllowUnfinished {
		return nil
	}
	for _, number := range numbers {
		for _, path := range m.task().Turns[number-1].OthersEdits {
			paths = append(paths, string(path))
		}
	}
	slices.Sort(paths)
	return slices.Compact(paths)
}

// selectReverse selects the change that leads back from a turn, apart from the sorted paths in others. It also leaves
// out, and returns, submodules and the files that only look new: those that git ignored before the turn may have been
// there all along.
func (m *merge) selectReverse(
	ctx context.Context, before, after worktree.TreeID, others []string,
) (left []string, err error) {
	reverse, err := m.repo.Changes(ctx, after, before)
	if err != nil {
		return nil, err
	}
	var added []string
	for _, c := range reverse {
		if c.Submodule() || c.WasSubmodule() {
			left = append(left, c.Path)
		} else if c.Status == 'D' {
			added = append(added, c.Path)
		}
	}
	hidden, err := m.repo.IgnoredIn(ctx, before, added)
	if err != nil {
		return nil, err
	}
	left = append(left, hidden...)
	m.base, m.work = after, before
	m.changes = slices.DeleteFunc(reverse, func(c worktree.Change) bool {
		return slices.Contains(left, c.Path) || worktree.Among(others, c.Path)
	})
	if len(left)+len(others) > 0 {
		m.work, err = m.repo.EditTree(ctx, after, m.changes)
	}
	return left, err
}

// checkTurnIsKnown refuses where the turn's changes cannot be told from those of the user or another task.
func (m *merge) checkTurnIsKnown(p *Plan, number int) error {
	var why string
	switch turn := m.task().Turns[number-1]; {
	case m.req.AllowUnfinished, len(p.Paths) == 0:
		return nil
	case turn.Unaudited(), turn.Result.FinishedReason == task.Lost:
		why = "was not audited as it ended"
	case strings.Contains(turn.Result.AuditNote, state.SharedCheckoutNote):
		why = "shared the checkout with another task or merge"
	default:
		return nil
	}
	return task.Refuse(task.RefusedUnfinished, "turn %d %s, so an undo may also take back others' edits to %s",
		number, why, text.Some(p.Paths)).At(p.Paths).Give("allow_unfinished", "true", "to take all of that back")
}

// cannotGiveBack words the warning about changes that an undo leaves, and says where earlier versions are.
func (m *merge) cannotGiveBack(lost []string) string {
	warning := "no snapshot holds ignored or large files, or those in another repository, " +
		"so the task's changes to these stay: " + text.Some(lost)
	var folders []string
	for number := range len(m.task().Turns) {
		dir := m.space.CopiesDir(number + 1)
		if _, err := os.Stat(dir); err == nil {
			folders = append(folders, dir)
		}
	}
	if len(folders) > 0 {
		warning += "; the earlier versions that could be copied are in " + text.Some(folders)
	}
	return warning
}

// changedOutsideSnapshots lists what the turns from this one on changed, and their snapshots do not hold.
func (m *merge) changedOutsideSnapshots(ctx context.Context, first int) (lost []string, err error) {
	// A turn's files_touched has the changes of earlier turns too.
	inSnapshots := map[string]bool{}
	for i, turn := range m.task().Turns {
		before, after := turn.Ends()
		if after.Tree == "" || turn.Result.Audit == nil {
			continue
		}
		changed, err := m.repo.ChangedPaths(ctx, before.Tree, after.Tree)
		if err != nil {
			return nil, err
		}
		for _, path := range changed {
			inSnapshots[path] = true
		}
		if i+1 < first || turn.Undone || !turn.MayHaveEdited() {
			continue
		}
		for _, path := range turn.Result.IgnoredTouched {
			lost = append(lost, string(path))
		}
		for _, path := range turn.Result.FilesTouched {
			if !inSnapshots[string(path)] {
				lost = append(lost, string(path))
			}
		}
	}
	slices.Sort(lost)
	return slices.Compact(lost), nil
}
