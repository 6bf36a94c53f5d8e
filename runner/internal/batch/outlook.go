package batch

import (
	"fmt"
	"slices"

	"github.com/coppice/coppice/runner/internal/state"
	"github.com/coppice/coppice/runner/task"
)

// An Outlook is how things stand for a task that has yet to start.
type Outlook struct {
	// Awaited is the id of an unfinished task that must end first, if there is one.
	Awaited string
	// Needed, once none is awaited, has the tasks whose work it starts from, directly or through others.
	Needed Members
}

// Outlook returns an error for a task that is to be skipped, whatever becomes of those that are unfinished.
func (m Members) Outlook(t *state.Task) (o Outlook, err error) {
	wanted := slices.Clone(t.Batch.DependsOn)
	for _, other := range slices.Backward(m) {
		if !slices.Contains(wanted, other.ID) {
			continue
		}
		wanted = slices.DeleteFunc(wanted, func(id string) bool { return id == other.ID })
		if !other.Finished() {
			o.Awaited = other.ID
		}
		switch best := m.Best(other); {
		case slices.ContainsFunc(m.Attempts(other), (*state.Task).Editing):
			wanted = append(wanted, other.Batch.DependsOn...)
		case best == nil || !Succeeded(best):
			return o, fmt.Errorf("it depends on %s, %s", other.Label(), whyUnusable(other))
		case best == other:
			o.Needed, wanted = slices.Insert(o.Needed, 0, other), append(wanted, other.Batch.DependsOn...)
		}
	}
	if len(wanted) > 0 {
		return o, fmt.Errorf("it depends on %s, which has been deleted", wanted[0])
	}
	if !StopsOnError(t) {
		return o, nil
	}
	failed := m.Failure()
	if i := m.Index(t.Turn().RestartedBy); i >= 0 && m[i].Editing() {
		o.Awaited = m[i].ID
	} else if i >= 0 && failed == nil && !slices.ContainsFunc(m.Attempts(m[i]), Succeeded) {
		failed = m[i] // a cancel is no failure, but it has not mended one either
	}
	if failed != nil {
		return o, fmt.Errorf("%s failed, and the batch has stop_on_error", failed.Label())
	}
	return o, nil
}

// StopsOnError reports whether any failure in the batch skips t's latest turn. It does not skip one that a caller
// asked for by itself.
func StopsOnError(t *state.Task) bool {
	return t.Batch.StopOnError && (len(t.Turns) == 1 || t.Turn().RestartedBy != "")
}

func whyUnusable(t *state.Task) string {
	switch turn := t.LastEditTurn(); {
	case t.Batch.AttemptOf != "":
		return "and no attempt at that has succeeded"
	case t.Review() == task.Discarded:
		return "which was discarded"
	case turn.Asked:
		return "which ended on a question"
	case turn.Lineage.NoAgent:
		return "which was rewound to its start"
	case turn.Result == nil:
		return "which is " + string(turn.Status()) + " again"
	default:
		return fmt.Sprintf("which ended as %s (%s)", turn.Status(), turn.Result.FinishedReason)
	}
}

// Skipped reports whether a task's work was skipped. It still is if a restart was lost in the queue, as when
// its caller was killed.
func Skipped(t *state.Task) bool {
	turn := t.LastEditTurn()
	if turn.Result == nil {
		return false
	}
	reason := turn.Result.FinishedReason
	return reason == task.Skipped || reason == task.Lost && turn.RestartedBy != "" && turn.Started.IsZero()
}

// HeldBackBy returns the tasks that were skipped, or may yet be, if t does not succeed.
func (m Members) HeldBackBy(t *state.Task) (held Members) {
	stopsAll := t.Batch.StopOnError && !Succeeded(t) && !Skipped(t)
	behind := map[string]bool{t.ID: true}
	for _, other := range m {
		if other.ID == t.ID {
			continue
		}
		behind[other.ID] = slices.ContainsFunc(other.Batch.DependsOn, func(id string) bool { return behind[id] })
		if (behind[other.ID] || stopsAll) && (Skipped(other) || other.Turn().Phase == state.Queued) {
			held = append(held, other)
		}
	}
	return held
}
