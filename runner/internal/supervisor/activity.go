package supervisor

import (
	"path/filepath"
	"slices"
	"time"

	"github.com/coppice/coppice/runner/internal/backend"
)

// In the user's own checkout, a snapshot cannot say who changed a file. Its change time can: an agent spends most of a
// turn waiting for its model, and writes nothing then.

// eventDelay allows for an agent that reports a step a little before or after it happens.
const eventDelay = 2 * time.Second

// A period is that of a step or a check. Its end is zero while it lasts.
type period struct {
	start, end time.Time
	// file is the one that the step says it writes, as an absolute path. That holds however late the report came.
	file string
}

func (p period) explains(file string, changed time.Time) bool {
	begun := file == p.file || !changed.Before(p.start.Add(-eventDelay))
	return begun && (p.end.IsZero() || !changed.After(p.end.Add(eventDelay)))
}

// An activity records when a turn could have written files.
type activity struct {
	// began is when the agent was first started.
	began   time.Time
	periods []period
	// open has the places in periods of the steps that are under way.
	open map[int]int
}

func (a *activity) startStep(step backend.StepStart, dir string, now time.Time) {
	if a.open == nil {
		a.open = map[int]int{}
	}
	p := period{start: now, file: step.Target}
	if step.ReportedLate {
		p.start = a.began
	}
	if !filepath.IsAbs(p.file) {
		p.file = filepath.Join(dir, p.file)
	}
	a.open[step.ID], a.periods = len(a.periods), append(a.periods, p)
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
		!slices.ContainsFunc(a.periods, func(p period) bool { return p.explains(file, changed) })
}

// othersEdits returns those of the files that somebody else must have changed during an editing turn in place.
func (r *run) othersEdits(files []string) []string {
	t := r.task()
	if t.Worktree != nil || t.Turn().ReadOnly || r.steps.done == 0 { // the agent may be one that reports no steps
		return nil
	}
	return slices.DeleteFunc(slices.Clone(files), func(file string) bool {
		return !r.activity.rulesOut(t.Repo.Abs(file), time.Unix(0, t.Repo.Stamp(file).Changed))
	})
}
