package supervisor

import (
	"github.com/coppice/coppice/runner/internal/backend"
	"github.com/coppice/coppice/runner/task"
)

// stepCounts sum up an agent's tool calls.
type stepCounts struct {
	// done counts the calls that ran, and writers those that could have changed files.
	done, writers int
	// open says, for each call under way, whether it counts among writers.
	open map[int]bool
}

func (c *stepCounts) start(id int, mayWrite bool) {
	if c.open == nil {
		c.open = map[int]bool{}
	}
	if c.open[id] = mayWrite; mayWrite {
		c.writers++
	}
}

func (c *stepCounts) end(e backend.StepEnd) {
	isWriter, isOpen := c.open[e.ID]
	delete(c.open, e.ID)
	if isOpen && !e.Refused {
		c.done++
	} else if isWriter {
		c.writers--
	}
}

func (r *run) mayWrite(s backend.StepStart) bool {
	switch {
	case r.turn().ReadOnlyBy == task.GuardKernel:
		return false
	case s.Label == backend.Run:
		return !r.policy.OnlyReads(s.Target)
	}
	return s.Kind == task.WriteStep || s.Kind == task.RunStep
}

// stepsUnknown has the audit take any change for the agent's, unless the kernel kept the agent from writing.
func (r *run) stepsUnknown() {
	if r.turn().ReadOnlyBy != task.GuardKernel {
		r.steps.writers = 1
	}
}
