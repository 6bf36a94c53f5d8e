package diff

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/coppice/coppice/runner/task"
	"github.com/coppice/coppice/worktree"
)

// shownOn returns the lines that a hunk shows of one side.
func shownOn(h worktree.Hunk, side task.Side) worktree.LineRange {
	if side == task.OldSide {
		return h.Old
	}
	return h.New
}

// hunkAt returns the hunk that shows a line, which counts from 1, or says which lines the diff does show.
func (w *Work) hunkAt(ctx context.Context, c worktree.Change, side task.Side, line int) (worktree.Hunk, error) {
	hunks, err := w.hunksOf(ctx, w.pending(), c)
	if errors.Is(err, worktree.ErrNoLines) {
		return worktree.Hunk{}, task.Invalid("", "%s has no lines in the diff, since %v; name the file alone", task.Path(c.Path), err)
	} else if err != nil {
		return worktree.Hunk{}, err
	}
	if i := slices.IndexFunc(hunks, func(h worktree.Hunk) bool { return shownOn(h, side).Has(line - 1) }); i >= 0 {
		return hunks[i], nil
	}
	return worktree.Hunk{}, task.Invalid("", "line %d of %s is not in the diff, which shows %s of its %s side",
		line, task.Path(c.Path), describeShown(hunks, side), side)
}

func describeShown(hunks []worktree.Hunk, side task.Side) string {
	const most = 10
	var ranges []string
	for _, h := range hunks {
		if shown := shownOn(h, side); shown.End > shown.Start {
			ranges = append(ranges, fmt.Sprint(shown.Start+1, "-", shown.End))
		}
	}
	if len(ranges) == 0 {
		return "no line"
	}
	if len(ranges) > most {
		ranges = append(ranges[:most], "and more")
	}
	return "lines " + strings.Join(ranges, ", ")
}

// follow returns where some lines of a file's old version are in its new one: from the first that is unchanged to the
// last. The range is empty if none is.
func follow(lines worktree.LineRange, hunks []worktree.Hunk) (moved worktree.LineRange) {
	// Each stretch of unchanged lines begins at start in the old version, and moves by shift.
	start, shift := 0, 0
	take := func(end int) {
		first, last := max(start, lines.Start), min(end, lines.End)
		if first >= last {
			return
		}
		if moved.End == 0 {
			moved.Start = first + shift
		}
		moved.End = last + shift
	}
	for _, h := range hunks {
		for _, edit := range h.Edits {
			take(edit.Old.Start)
			start, shift = edit.Old.End, edit.New.End-edit.Old.End
		}
	}
	take(lines.End)
	return moved
}
