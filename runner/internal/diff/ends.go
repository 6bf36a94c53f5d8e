package diff

import (
	"cmp"
	"context"

	"github.com/coppice/coppice/runner/internal/state"
	"github.com/coppice/coppice/runner/internal/workspace"
	"github.com/coppice/coppice/runner/task"
	"github.com/coppice/coppice/worktree"
	"github.com/coppice/coppice/worktree/snapshot"
)

// ends returns the two ends of one turn, or of all that is pending if number is 0.
func (d Differ) ends(
	ctx context.Context, t *state.Task, number int,
) (from worktree.TreeID, to snapshot.Snapshot, err error) {
	if number > len(t.Turns) {
		return "", to, task.Invalid("turn", "the last turn of %s is %d", t.Label(), len(t.Turns))
	}
	space, turn := workspace.Of(d.Store, t), t.Turns[cmp.Or(number, len(t.Turns))-1]
	unaudited := turn.Before.Tree == "" || turn.Status().Finished() && turn.After.Tree == ""
	switch {
	case unaudited && (number > 0 || t.Worktree == nil):
		return "", to, task.Invalid("turn",
			"there is no diff, since the turn has not begun or was not audited (it is %s)", turn.Status())
	case number > 0 && turn.Status().Finished():
		before, after := turn.Ends() // the diff of a turn that was undone still shows what it did
		return cmp.Or(turn.Rebased, before).Tree, snapshot.Snapshot{Tree: after.Tree}, nil
	}
	if to, err = space.Peek(ctx); err != nil {
		return "", to, err
	}
	if number > 0 {
		from, err = space.TurnBase(ctx, to)
	} else {
		from, err = space.PendingBase(ctx, to)
	}
	return from, to, err
}
