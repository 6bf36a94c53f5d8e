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

// Attempts returns r with its rivals.
func (m Members) Attempts(r *store.Record) Members {
	return slices.DeleteFunc(slices.Clone(m), func(other *store.Record) bool {
		return other.ID != r.ID && (r.Batch.AttemptOf == "" || other.Batch.AttemptOf != r.Batch.AttemptOf)
	})
}

func succeeded(r *store.Record) bool { return r.Decisive().Status == task.Success }

// Best returns the attempt to keep of those that r is one of: the one that was merged, or
// else the best that succeeded. It is nil while any is unfinished, and if none will do.
func (m Members) Best(r *store.Record) *store.Record {
	attempts := m.Attempts(r)
	if i := slices.IndexFunc(attempts, func(a *store.Record) bool { return len(a.Worktree.Standing()) > 0 }); i >= 0 {
		return attempts[i]
	}
	if slices.ContainsFunc(attempts, func(a *store.Record) bool { return !a.Decisive().Status.Finished() }) {
		return nil
	}
	attempts = slices.DeleteFunc(attempts, func(a *store.Record) bool { return !succeeded(a) || a.Review == task.Discarded })
	if len(attempts) == 0 {
		return nil
	}
	return slices.MinFunc(attempts, func(a, b *store.Record) int { return slices.Compare(faults(a), faults(b)) })
}

// faults ranks an attempt that succeeded, gravest first. Changing nothing is not the
// smallest diff but the least work.
func faults(r *store.Record) []int {
	turn, idle := r.Decisive(), 0
	result := turn.Result
	if result.FilesTouchedCount == 0 {
		idle = 1
	}
	return []int{idle, *cmp.Or(result.ScopeViolationsCount, new(0)), *cmp.Or(turn.DiffLines, new(math.MaxInt)), result.Usage.TotalTokens, int(1000 * result.DurationSeconds)}
}

// Compare returns nil for a task that has no rivals.
func (m Members) Compare(r *store.Record) *task.Attempt {
	if r.Batch == nil || r.Batch.AttemptOf == "" {
		return nil
	}
	turn := r.Decisive()
	a := &task.Attempt{AttemptOf: r.Batch.AttemptOf, Model: turn.Settings.Model, DiffLines: turn.DiffLines, Recommended: m.Best(r) == r}
	if result := turn.Result; result != nil {
		if a.Model, a.TotalTokens = result.Model, result.Usage.TotalTokens; result.Verify != nil {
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
		hopeful := func(a *store.Record) bool { return succeeded(a) || !a.Finished() }
		if !slices.ContainsFunc(m.Attempts(r), hopeful) && r.Turn().Result.FinishedReason != task.Skipped {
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
		if best := m.Best(other); best == nil || !succeeded(best) {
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
	case turn.Result == nil:
		return "which is " + string(turn.Status) + " again"
	default:
		return fmt.Sprintf("which ended as %s (%s)", turn.Status, turn.Result.FinishedReason)
	}
}
