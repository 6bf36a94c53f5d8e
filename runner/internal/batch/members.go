package batch

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"slices"

	"github.com/coppice/coppice/runner/internal/state"
	"github.com/coppice/coppice/runner/internal/store"
	"github.com/coppice/coppice/runner/task"
)

// Members are the tasks of a batch, each after those that it depends on.
type Members []*state.Task

// Load leaves out the tasks that have been deleted.
func Load(s *store.Store, id string) (Members, error) {
	b, err := s.LoadBatch(id)
	var members Members
	for _, id := range b.Tasks {
		if member, err := s.Get(id); err == nil {
			members = append(members, member)
		} else if !errors.Is(err, store.ErrNotFound) {
			return nil, err
		}
	}
	return members, err
}

// Gaps returns a warning if some of the batch's tasks are missing.
func (m Members) Gaps() []string {
	if size := m[0].Batch.Size; len(m) < size {
		return []string{fmt.Sprintf("%d of the batch's %d tasks are missing: they have expired, "+
			"or its submission was cut short", size-len(m), size)}
	}
	return []string{}
}

// Index returns the place of the task with this id, or -1.
func (m Members) Index(id string) int {
	return slices.IndexFunc(m, func(t *state.Task) bool { return t.ID == id })
}

// Attempts returns t with its rivals.
func (m Members) Attempts(t *state.Task) Members {
	return slices.DeleteFunc(slices.Clone(m), func(other *state.Task) bool {
		return other.ID != t.ID && (t.Batch.AttemptOf == "" || other.Batch.AttemptOf != t.Batch.AttemptOf)
	})
}

// Landed returns the task with this id, or a rival, if one of them has landed.
func (m Members) Landed(id string) *state.Task {
	i := m.Index(id)
	if i < 0 {
		return nil
	}
	for _, attempt := range slices.Insert(m.Attempts(m[i]), 0, m[i]) {
		// That gc found an attempt's work on the branch does not make it the chosen one.
		if slices.ContainsFunc(attempt.Worktree.ActiveLandings(), func(l state.Landing) bool { return !l.Found }) {
			return attempt
		}
	}
	return nil
}

// Dependants returns the tasks that were built on t.
func (m Members) Dependants(t *state.Task) Members {
	return slices.DeleteFunc(slices.Clone(m), func(other *state.Task) bool {
		return !slices.ContainsFunc(other.Worktree.Dependencies, func(d state.Dependency) bool { return d.Task == t.ID })
	})
}

// Succeeded does not count a turn that only asked a question, or that took the task back to its start.
func Succeeded(t *state.Task) bool {
	turn := t.LastEditTurn()
	return turn.Status() == task.Success && !turn.Asked && !turn.Lineage.NoAgent
}

// Best returns the attempt to keep of those that t is one of: the one that has landed or
// was built on, or else the best that succeeded. It is nil while any is unfinished, and
// if none will do.
func (m Members) Best(t *state.Task) *state.Task {
	attempts := m.Attempts(t)
	if landed := m.Landed(attempts[0].ID); landed != nil {
		return landed
	}
	attempts = slices.DeleteFunc(attempts, func(a *state.Task) bool { return a.Review() == task.Discarded })
	if i := slices.IndexFunc(attempts, func(a *state.Task) bool { return len(m.Dependants(a)) > 0 }); i >= 0 {
		return attempts[i]
	}
	if slices.ContainsFunc(attempts, func(a *state.Task) bool { return a.LastEditTurn().Phase != state.Ended }) {
		return nil
	}
	if attempts = slices.DeleteFunc(attempts, func(a *state.Task) bool { return !Succeeded(a) }); len(attempts) == 0 {
		return nil
	}
	return slices.MinFunc(attempts, func(a, b *state.Task) int { return slices.Compare(rank(a), rank(b)) })
}

// rank orders the attempts that succeeded, least first. One that changed nothing comes last, though
// its diff is the smallest, and one that somebody has continued comes before those that nobody has.
func rank(t *state.Task) []int {
	turn, work := t.LastEditTurn(), t.LastWorkTurn()
	result := turn.Result
	var changedNothing, neverContinued int
	if work.Result.FilesTouchedCount == 0 {
		changedNothing = 1
	}
	if turn == t.Turns[0] {
		neverContinued = 1
	}
	return []int{
		changedNothing, neverContinued, *cmp.Or(work.Result.ScopeViolationsCount, new(0)),
		*cmp.Or(work.DiffLines, new(math.MaxInt)), result.Usage.TotalTokens, int(1000 * result.DurationSeconds),
	}
}

// Compare returns nil for a task that has no rivals.
func (m Members) Compare(t *state.Task) *task.Attempt {
	if t.Batch == nil || t.Batch.AttemptOf == "" {
		return nil
	}
	turn := t.LastEditTurn()
	a := &task.Attempt{
		AttemptOf: t.Batch.AttemptOf, Model: turn.Settings.Model, DiffLines: t.LastWorkTurn().DiffLines,
		Recommended: m.Best(t) == t,
	}
	if result := turn.Result; result != nil {
		a.Model = result.Model
		if result.Verify != nil {
			a.CheckPassed = &result.Verify.Passed
		}
	}
	return a
}

// MergeOrder leaves out the rivals of each best attempt.
func (m Members) MergeOrder() Members {
	return slices.DeleteFunc(slices.Clone(m), func(t *state.Task) bool {
		best := m.Best(t)
		return best != nil && best != t
	})
}

// Failure returns a task that has failed in all its attempts, if there is one.
func (m Members) Failure() *state.Task {
	for _, t := range m {
		hopeful := func(a *state.Task) bool { return Succeeded(a) || a.Editing() }
		if slices.ContainsFunc(m.Attempts(t), hopeful) {
			continue
		}
		if !Skipped(t) && t.LastEditTurn().Result.FinishedReason != task.Cancelled {
			return t
		}
	}
	return nil
}

// Unready refuses what a merge of the task alone would land too soon, or pass over as empty.
func (m Members) Unready(t *state.Task) *task.Problem {
	undecided := t.Batch.AttemptOf != "" && m.Best(t) == nil
	switch {
	case t.Review() == task.Discarded:
		return nil
	case undecided && slices.ContainsFunc(m.Attempts(t), (*state.Task).Editing):
		return task.Refuse(task.RefusedRunning,
			"not all attempts have ended; wait, or merge the one that you want by its name")
	case undecided:
		return task.Refuse(task.RefusedUnfinished, "no attempt has succeeded; merge the one that you want by its name")
	}
	return CameToNothing(t)
}

// CameToNothing refuses a task that has no changes because it did not finish its job.
func CameToNothing(t *state.Task) *task.Problem {
	switch last := t.LastEditTurn(); {
	case last.Asked:
		return task.Refuse(task.RefusedUnfinished, "it ended on a question, with no changes")
	case last.Result != nil && last.Result.Failed() && t.Review() == task.NoReview:
		return task.Refuse(task.RefusedUnfinished, "it ended as %s, with no changes: %s",
			last.Result.FinishedReason, last.Result.Error)
	}
	return nil
}
