package landing

import (
	"context"
	"slices"

	"github.com/coppice/coppice/runner/internal/state"
	"github.com/coppice/coppice/runner/internal/store"
)

// A Stacked is a task's landing in a stack. Each begins at the commit where the one beneath it ends.
type Stacked struct {
	Task    *state.Task
	Landing state.Landing
}

// LandStack is Land for several tasks, bottom first. write moves the branch once, as whole says, and then every task
// has its landing; otherwise none has.
func (w *Writer) LandStack(
	ctx context.Context, stack []Stacked, write func(ctx context.Context, whole state.Landing) error,
) error {
	bottom, top := stack[0].Landing, stack[len(stack)-1]
	whole := state.Landing{
		Strategy: bottom.Strategy, Target: bottom.Target, Checkout: bottom.Checkout,
		Onto: bottom.Onto, From: bottom.From, To: top.Landing.To,
	}
	var parts []store.Part
	for _, s := range stack {
		if err := s.Task.CanLand(s.Landing); err != nil {
			return err
		}
		parts = append(parts, store.Part{Task: s.Task.ID, Index: len(s.Task.Worktree.Landings), Landing: s.Landing})
		whole.Untouched = append(whole.Untouched, s.Landing.Untouched...)
	}
	whole.Untouched = slices.Compact(slices.Sorted(slices.Values(whole.Untouched)))
	intent := store.Intent{Task: top.Task.ID, Landing: whole, Stack: parts}
	return w.carryOut(ctx, intent, func(ctx context.Context) error { return write(ctx, whole) })
}
