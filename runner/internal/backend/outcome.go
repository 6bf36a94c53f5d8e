package backend

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/coppice/coppice/runner/task"
)

// MaxAnswer is how many characters from the end of an answer a back end keeps.
const MaxAnswer = 1 << 20

// An Outcome is how a turn ended, as far as the back end can tell.
type Outcome struct {
	Reason task.Reason
	// Error is the agent's own words, and what to do about them.
	Error            string
	Answer           string
	StructuredOutput json.RawMessage
	ExitCode         *int
	Usage            task.Usage
	// Turns is the conversation's length, where the agent says.
	Turns  int
	Denied []task.DeniedAction
	// StoppedAt is the denial that ended the turn, if one did.
	StoppedAt *task.DeniedAction
	Warnings  []string
	// Mark names the point that the conversation has reached, for a ForkPoint.
	Mark string
	// ResetsAt is when the quota comes back, if the turn ran out of it and the agent says.
	ResetsAt time.Time
}

// After adds to o the usage, denials and warnings of an earlier run in the same turn.
func (o Outcome) After(earlier Outcome) Outcome {
	o.Usage.Add(earlier.Usage)
	o.Denied = AddDenials(earlier.Denied, o.Denied...)
	o.Warnings = slices.Compact(slices.Concat(earlier.Warnings, o.Warnings))
	return o
}

// Failure is the outcome of a turn that could not begin.
func Failure(reason task.Reason, err error) Outcome {
	if errors.Is(err, ErrNotInstalled) {
		reason = task.Unreachable
	}
	return Outcome{Reason: reason, Error: err.Error()}
}

// DescribeLoss is the error of a turn whose conversation the agent does not know.
func DescribeLoss(agent, conversation string) string {
	return fmt.Sprintf("%s does not know the conversation %s, so the turn was stopped; a further turn starts a new one",
		agent, conversation)
}

// StopAt makes o the outcome of a turn that a denial ended.
func (o *Outcome) StopAt(agent string, d task.DeniedAction) {
	o.Reason, o.StoppedAt = task.Denied, &d
	o.Error = withDetail(fmt.Sprintf("the turn ended early because %s was denied the %q permission", agent, d.Action),
		Clipped(d).Target)
}

// withDetail joins a message and a detail, which may be empty.
func withDetail(message, detail string) string { return strings.TrimSuffix(message+": "+detail, ": ") }
