package batch

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"slices"

	"github.com/coppice/coppice/runner/internal/store"
	"github.com/coppice/coppice/runner/task"
)

// Members are the records of a batch, each after those that it depends on.
type Members []*store.Record

// Load leaves out the tasks that have been deleted.
func Load(s *store.Store, id string) (Members, error) {
	b, err := s.LoadBatch(id)
	var members Members
	for _, task := range b.Tasks {
		if record, err := s.Load(task); err == nil {
			members = append(members, record)
		} else if !errors.Is(err, store.ErrNotFound) {
			return nil, err
		}
	}
	return members, err
}

// Gaps returns a warning if some of the batch's tasks are missing.
func (m Members) Gaps() []string {
	if size := m[0].Batch.Size; len(m) < size {
		return []string{fmt.Sprintf("%d of the batch's %d tasks are missing: they have expired, or its submission was cut short", size-len(m), size)}
	}
	return []string{}
}

// Attempts returns r with its rivals.
func (m Members) Attempts(r *store.Record) Members {
	return slices.DeleteFunc(slices.Clone(m), func(other *store.Record) bool {
		return other.ID != r.ID && (r.Batch.AttemptOf == "" || other.Batch.AttemptOf != r.Batch.AttemptOf)
	})
}

// Landed returns the task with this id, or a rival, if one of them has landed.
func (m Members) Landed(id string) *store.Record {
	i := slices.IndexFunc(m, func(r *store.Record) bool { return r.ID == id })
	if i < 0 {
		return nil
	}
	for _, attempt := range slices.Insert(m.Attempts(m[i]), 0, m[i]) {
		// That gc found an attempt's work on the branch does not make it the chosen one.
		if slices.ContainsFunc(attempt.Worktree.Standing(), func(l store.Landing) bool { return !l.Found }) {
			return attempt
		}
	}
	return nil
}

// Dependants returns the tasks that were built on r.
func (m Members) Dependants(r *store.Record) Members {
	return slices.DeleteFunc(slices.Clone(m), func(other *store.Record) bool {
		return !slices.ContainsFunc(other.Worktree.Dependencies, func(d store.Dependency) bool { return d.Task == r.ID })
	})
}

// Succeeded does not count a turn that only asked a question.
func Succeeded(r *store.Record) bool {
	return r.Decisive().Status == task.Success && !r.Decisive().Asked
}

// Best returns the attempt to keep of those that r is one of: the one that has landed or
// was built on, or else the best that succeeded. It is nil while any is unfinished, and
// if none will do.
func (m Members) Best(r *store.Record) *store.Record {
	attempts := m.Attempts(r)
	if landed := m.Landed(attempts[0].ID); landed != nil {
		return landed
	}
	attempts = slices.DeleteFunc(attempts, func(a *store.Record) bool { return a.Review == task.Discarded })
	if i := slices.IndexFunc(attempts, func(a *store.Record) bool { return len(m.Dependants(a)) > 0 }); i >= 0 {
		return attempts[i]
	}
	if slices.ContainsFunc(attempts, func(a *store.Record) bool { return !a.Decisive().Status.Finished() }) {
		return nil
	}
	if attempts = slices.DeleteFunc(attempts, func(a *store.Record) bool { return !Succeeded(a) }); len(attempts) == 0 {
		return nil
	}
	return slices.MinFunc(attempts, func(a, b *store.Record) int { return slices.Compare(faults(a), faults(b)) })
}

// faults ranks an attempt that succeeded, gravest first. Changing nothing is not the
// smallest diff but the least work, and one that somebody has worked on further is wanted.
func faults(r *store.Record) []int {
	turn := r.Decisive()
	result := turn.Result
	var changedNothing, neverContinued int
	if result.FilesTouchedCount == 0 {
		changedNothing = 1
	}
	if turn == r.Turns[0] {
		neverContinued = 1
	}
	return []int{
		changedNothing, neverContinued, *cmp.Or(result.ScopeViolationsCount, new(0)),
		*cmp.Or(turn.DiffLines, new(math.MaxInt)), result.Usage.TotalTokens, int(1000 * result.DurationSeconds),
	}
}

// Compare returns nil for a task that has no rivals.
func (m Members) Compare(r *store.Record) *task.Attempt {
	if r.Batch == nil || r.Batch.AttemptOf == "" {
		return nil
	}
	turn := r.Decisive()
	a := &task.Attempt{AttemptOf: r.Batch.AttemptOf, Model: turn.Settings.Model, DiffLines: turn.DiffLines, Recommended: m.Best(r) == r}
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
	return slices.DeleteFunc(slices.Clone(m), func(r *store.Record) bool {
		best := m.Best(r)
		return best != nil && best != r
	})
}

// Failure returns a task that has failed in all its attempts, if there is one.
func (m Members) Failure() *store.Record {
	for _, r := range m {
		hopeful := func(a *store.Record) bool { return Succeeded(a) || !a.Finished() }
		if !slices.ContainsFunc(m.Attempts(r), hopeful) && r.Turn().Result.FinishedReason != task.Skipped && r.Turn().Result.FinishedReason != task.Cancelled {
			return r
		}
	}
	return nil
}

// Needed returns the tasks whose work r starts from, directly or through others, or why
// it cannot start.
func (m Members) Needed(r *store.Record) (Members, error) {
	wanted, needed := slices.Clone(r.Batch.DependsOn), Members{}
	for _, other := range slices.Backward(m) {
		if !slices.Contains(wanted, other.ID) {
			continue
		}
		wanted = slices.DeleteFunc(wanted, func(id string) bool { return id == other.ID })
		if best := m.Best(other); best == nil || !Succeeded(best) {
			return nil, fmt.Errorf("it depends on %s, %s", other.Label(), trouble(other))
		} else if best == other {
			needed, wanted = slices.Insert(needed, 0, other), append(wanted, other.Batch.DependsOn...)
		}
	}
	if len(wanted) > 0 {
		return nil, fmt.Errorf("it depends on %s, which has been deleted", wanted[0])
	}
	return needed, nil
}

func trouble(r *store.Record) string {
	switch turn := r.Decisive(); {
	case r.Batch.AttemptOf != "":
		return "and no attempt at that has succeeded"
	case r.Review == task.Discarded:
		return "which was discarded"
	case turn.Asked:
		return "which ended on a question"
	case turn.Result == nil:
		return "which is " + string(turn.Status) + " again"
	default:
		return fmt.Sprintf("which ended as %s (%s)", turn.Status, turn.Result.FinishedReason)
	}
}
