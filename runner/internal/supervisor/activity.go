package supervisor

import (
	"path"
	"slices"
	"strings"
	"time"

	"github.com/coppice/coppice/runner/internal/backend"
)

// In the user's own checkout, a snapshot cannot say who changed a file. Its change time can: an agent spends most of a
// turn waiting for its model, and writes nothing then.

// eventDelay allows for an agent that reports a step a little before or after it happens.
const eventDelay = 2 * time.Second

// A period has a zero end while it lasts.
type period struct{ start, end time.Time }

func (p period) covers(moment time.Time) bool {
	return !moment.Before(p.start.Add(-eventDelay)) && (p.end.IsZero() || !moment.After(p.end.Add(eventDelay)))
}

// An activity records when a turn could have written files, and what its steps named.
type activity struct {
	// began is when the agent was first started.
	began time.Time
	// periods are those of the steps that could write and of the checks. open has the places there of the steps
	// that are under way.
	periods []period
	open    map[int]int
	targets []string
}

func (a *activity) startStep(step backend.StepStart, now time.Time) {
	if a.open == nil {
		a.open = map[int]int{}
	}
	if step.ReportedLate {
		now = a.began
	}
	a.open[step.ID] = len(a.periods)
	a.periods, a.targets = append(a.periods, period{start: now}), append(a.targets, step.Target)
}

func (a *activity) endStep(id int, now time.Time) {
	if i, isOpen := a.open[id]; isOpen {
		a.periods[i].end = now
		delete(a.open, id)
	}
}

// rulesOut reports whether the turn cannot have made the last change to a file, which was at a given time.
func (a *activity) rulesOut(file string, changed time.Time) bool {
	return !a.began.IsZero() && changed.After(a.began) &&
		!slices.ContainsFunc(a.periods, func(p period) bool { return p.covers(changed) }) &&
		!slices.ContainsFunc(a.targets, func(target string) bool { return strings.Contains(target, path.Base(file)) })
}

// othersEdits returns those of the files that somebody else must have changed during an editing turn in place.
func (r *run) othersEdits(files []string) []string {
	t := r.task()
	if t.Worktree != nil || t.Turn().ReadOnly || r.steps.done == 0 { // the agent may be one that reports no steps
		return nil
	}
	return slices.DeleteFunc(slices.Clone(files), func(file string) bool {
		return !r.activity.rulesOut(file, time.Unix(0, t.Repo.Stamp(file).Changed))
	})
}
