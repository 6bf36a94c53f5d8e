package merge

import (
	"context"
	"fmt"

	"github.com/coppice/coppice/runner/internal/state"
	"github.com/coppice/coppice/runner/task"
	"github.com/coppice/coppice/runner/text"
	"github.com/coppice/coppice/worktree"
	"github.com/coppice/coppice/worktree/snapshot"
)

// A Plan is a landing, worked out against the target as it is at one moment. Making one changes
// nothing of the user's or the task's.
type Plan struct {
	// Landing.To has the merged tree, and no commit yet if one must be made.
	state.Landing
	Method Method
	// Place is the branch, or the checkout whose files change.
	Place string
	// Paths are the files that change there.
	Paths []string
	// Uncommitted lists the user's own changes in the target's checkout.
	Uncommitted []string
	Warnings    []string
	// SyncWith is the target that a sync must name to bring in what the work was merged with; "" for the task's own.
	SyncWith string
}

// A Method is how a Plan reaches its target.
type Method int

// The methods.
const (
	// Commit makes one or more commits, and moves the branch to the last.
	Commit Method = iota
	// WriteFiles changes the working files, and commits nothing.
	WriteFiles
	// MoveBack undoes a landing by moving its branch to where it was.
	MoveBack
	// RecordOnly makes the work pending again and writes nothing, as the target has nothing to take back.
	RecordOnly
)

func (p *Plan) warn(format string, args ...any) {
	p.Warnings = append(p.Warnings, fmt.Sprintf(format, args...))
}

// plan fills in p, whose target has been located, or refuses. files is a snapshot of the target's
// checkout; nil if nobody has the branch checked out.
func (m *merge) plan(ctx context.Context, p *Plan, files *snapshot.Files) error {
	if files != nil {
		p.Uncommitted = files.Uncommitted
	}
	if p.Method == WriteFiles {
		p.From, p.Onto = worktree.Point{Tree: files.Tree}, worktree.Point{Commit: files.Head, Tree: files.Tree}
	}
	if err := m.checkDependencies(ctx, p); err != nil {
		return err
	}
	if err := m.checkPublished(ctx, p); err != nil {
		return err
	}
	m.planUntracking(p, files)
	// This comes before the merge, where an edit on top of uncommitted work would look like a conflict.
	if err := checkOverlap(p, worktree.PathsOf(m.changes)); err != nil {
		return err
	}
	if err := m.checkSource(ctx, p); err != nil {
		return err
	}
	effects, err := m.mergeTrees(ctx, p)
	if err != nil {
		return err
	}
	p.Paths = worktree.PathsOf(effects)
	if err := m.checkSurprises(ctx, p, effects); err != nil {
		return err
	}
	effects = p.onDisk(effects)
	if moved := movedEdits(m.changes, effects); len(moved) > 0 {
		p.warn("later edits to %s have followed a rename, and are in the file under its other name", text.Some(moved))
	}
	if files != nil && p.From != p.Onto && p.Method == Commit { // the checkout catches up with the target too
		if effects, err = m.repo.Changes(ctx, p.From.Tree, p.To.Tree); err != nil {
			return err
		}
	}
	if err := checkOverlap(p, worktree.PathsOf(effects)); err != nil {
		return err
	}
	if files != nil {
		if err := checkFiles(p, files, effects); err != nil {
			return err
		}
	}
	if p.Undo {
		return m.planUndo(ctx, p)
	}
	return nil
}

// checkFiles refuses to write over what git does not track.
func checkFiles(p *Plan, files *snapshot.Files, effects []worktree.Change) error {
	if staged := worktree.Overlap(files.Staged, p.Paths); p.Undo && len(staged) > 0 {
		p.warn("your index is left as it is, and may still have the work staged: %s", text.Some(staged))
	}
	if obstacles := p.Checkout.Obstacles(effects); len(obstacles) > 0 {
		return task.Refuse(task.RefusedDirtyOverlap, "files that git does not track are in the way in %s: %s; "+
			"move them first", p.Checkout.Root, text.Some(obstacles)).At(obstacles)
	}
	return nil
}

// mergeTrees sets the plan's merged tree, and returns how that differs from the target's.
func (m *merge) mergeTrees(ctx context.Context, p *Plan) ([]worktree.Change, error) {
	tree, conflicts, err := m.mergeUntracking(ctx, p)
	switch id := m.task().ID; {
	case err != nil:
		return nil, err
	case len(conflicts) > 0 && p.Undo:
		return nil, task.Refuse(task.RefusedConflict, "%s has changed the same lines since, in %s; take that back first",
			p.Place, text.Some(conflicts)).At(conflicts)
	case len(conflicts) > 0:
		return nil, m.refuseConflict(ctx, p, conflicts)
	case tree == p.Onto.Tree && !p.Undo:
		return nil, task.Refuse(task.RefusedEmpty, "%s has all of these changes already", p.Place).
			Do(task.ActionDiscard, id, "to free the task")
	}
	p.To = worktree.Point{Tree: tree}
	return m.repo.Changes(ctx, p.Onto.Tree, tree)
}

// checkOverlap refuses to move a branch under the user's uncommitted changes to the same files.
func checkOverlap(p *Plan, paths []string) error {
	overlap := worktree.Overlap(p.Uncommitted, paths)
	if len(overlap) == 0 || p.Method == WriteFiles {
		return nil
	}
	problem := task.Refuse(task.RefusedDirtyOverlap, "the task changed files that are uncommitted in %s: %s",
		p.Checkout.Root, text.Some(overlap)).At(overlap)
	if p.Undo {
		return problem.Advise("commit or stash them first")
	}
	return problem.Advise("commit them first").Give("strategy", string(task.StrategyApply), "to merge into them")
}

// checkPublished keeps a later turn from landing without the work that it builds on, where that
// has only gone to a pull request's branch.
func (m *merge) checkPublished(ctx context.Context, p *Plan) error {
	published := m.worktree().BranchLandings()
	if len(published) == 0 || p.Undo || p.Strategy == task.StrategyBranch {
		return nil
	}
	first, last := published[0], published[len(published)-1]
	tree, conflicts, err := m.repo.Merge(ctx,
		worktree.ThreeWay{Base: first.BaseBefore.Tree, Ours: p.Onto.Tree, Theirs: last.BaseAfter.Tree})
	switch {
	case err != nil || tree == p.Onto.Tree:
		return err
	case len(conflicts) > 0:
		p.warn("the task's earlier work went to %s, and whether %s has it is unsure", last.Target, p.Place)
		return nil
	}
	return task.Refuse(task.RefusedNoTarget, "the task's earlier work is only on %s", last.Target).
		Advise("merge that branch first").Give("strategy", string(task.StrategyBranch), "to add to that branch").
		Do(task.ActionUndo, m.task().ID, "to make the earlier work pending again")
}

// movedEdits returns the files that the target has edited and the merge removes. That is no
// conflict only where git has followed a rename.
func movedEdits(changes, effects []worktree.Change) (moved []string) {
	removed := map[string]string{}
	for _, c := range changes {
		if c.Status == 'D' {
			removed[c.Path] = c.OldID
		}
	}
	for _, c := range effects {
		if id, ok := removed[c.Path]; ok && c.Status == 'D' && c.OldID != id {
			moved = append(moved, c.Path)
		}
	}
	return moved
}
