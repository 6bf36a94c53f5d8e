package merge

import (
	"math"
	"slices"
)

// mostConfined returns the merge under whose confinement a check of several tasks' work runs: the one that may write
// to the fewest places, and the last of equals. It returns otherwise if none of the tasks was ever confined.
func mostConfined(merges []*merge, otherwise *merge) *merge {
	chosen, fewest := otherwise, math.MaxInt
	for _, m := range merges {
		// A task that is no longer confined limits no writes, but Coppice still ignores its worktree's git config.
		places := math.MaxInt
		if writable := m.task().Rules().Writable; writable != nil {
			places = len(slices.Compact(slices.Sorted(slices.Values(writable))))
		}
		if m.task().WasConfined() && places <= fewest {
			chosen, fewest = m, places
		}
	}
	return chosen
}
