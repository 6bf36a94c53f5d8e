package merge

import (
	"context"
	"slices"

	"github.com/coppice/coppice/runner/internal/state"
	"github.com/coppice/coppice/runner/internal/workspace"
	"github.com/coppice/coppice/runner/task"
	"github.com/coppice/coppice/runner/text"
	"github.com/coppice/coppice/worktree"
)

// TakeBack undoes, all or none, the turns after one of a task that runs in place. The caller holds the task's lock.
func (mr *Merger) TakeBack(ctx context.Context, id string, number int, dryRun bool) (warnings []string, err error) {
	t, err := mr.Store.Get(id)
	if err != nil {
		return nil, err
	}
	if t.Repo == nil {
		return nil, task.Invalid("from_turn", "%s ran outside git, so there is no snapshot to go back to", t.Label())
	}
	ran := slices.DeleteFunc(t.TurnsTo(number), func(turn *state.Turn) bool { return !turn.Ran() })
	if len(ran) > 0 && ran[len(ran)-1].AsRun != nil {
		return nil, task.Invalid("from_turn", "work from up to turn %d has been taken out of the checkout, and a task that "+
			"runs in place cannot go forward again", number).Do(task.ActionDiff, t.ID, "to read that turn")
	}
	turns := t.TurnsToUndo(number)
	if len(turns) == 0 {
		return nil, nil
	}
	req := task.MergeRequest{Undo: true, DryRun: dryRun, Strategy: task.StrategyApply}
	m := &merge{store: mr.Store, space: workspace.Of(mr.Store, t), repo: *t.Repo, req: req, job: &job{}, reply: newReply(req)}
	err = m.undoTurns(ctx, turns)
	if task.IsRefusal(err) { // a merge's next steps are of no use here
		problem := task.AsProblem(err)
		err = task.Invalid("from_turn", "the turns after %d cannot be taken out of the checkout: %s", number, problem.Cause)
	}
	return m.reply.Warnings, err
}

// beforeTurns returns the files after the last of some turns, as they would be without any of those.
func (m *merge) beforeTurns(ctx context.Context, numbers []int) (worktree.Point, error) {
	turns := m.task().Turns
	last := turns[numbers[len(numbers)-1]-1].Before
	tree := last.Tree
	for _, number := range slices.Backward(numbers[:len(numbers)-1]) {
		turn := turns[number-1]
		if turn.Unaudited() {
			return last, task.Refuse(task.RefusedUnfinished, "turn %d was not audited as it ended", number)
		}
		merged, conflicts, err := m.repo.Merge(ctx, worktree.ThreeWay{Base: turn.After.Tree, Ours: tree, Theirs: turn.Before.Tree})
		if err != nil {
			return last, err
		}
		if len(conflicts) > 0 {
			return last, task.Refuse(task.RefusedConflict, "what turn %d wrote has been edited since, in %s", number,
				text.Some(conflicts)).At(conflicts)
		}
		tree = merged
	}
	return m.repo.CommitIfChanged(ctx, last, tree, m.task().ID+": the files without its later turns")
}
