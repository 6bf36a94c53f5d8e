package diff

import (
	"testing"

	"github.com/coppice/coppice/worktree"
)

func TestLinesAreFollowedThroughEdits(t *testing.T) {
	span := func(start, end int) worktree.LineRange { return worktree.LineRange{Start: start, End: end} }
	// Two lines come before line 2, lines 5 and 6 become one, and line 9 goes.
	hunks := []worktree.Hunk{
		{Edits: []worktree.LineEdit{{Old: span(2, 2), New: span(2, 4)}, {Old: span(5, 7), New: span(7, 8)}}},
		{Edits: []worktree.LineEdit{{Old: span(9, 10), New: span(10, 10)}}},
	}
	for lines, want := range map[worktree.LineRange]worktree.LineRange{
		span(0, 1): span(0, 1), span(2, 3): span(4, 5), span(1, 3): span(1, 5), span(5, 7): {}, span(6, 7): {},
		span(4, 6): span(6, 7), span(6, 8): span(8, 9), span(4, 8): span(6, 9), span(9, 10): {}, span(20, 21): span(20, 21),
	} {
		if got := follow(lines, hunks); got != want {
			t.Errorf("%v moved to %v, want %v", lines, got, want)
		}
	}
}
