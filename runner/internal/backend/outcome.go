package backend

import (
	"encoding/json"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/coppice/coppice/runner/internal/text"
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
	Turns    int
	Denied   []task.DeniedAction
	Remedy   Remedy
	Warnings []string
}

// After returns the outcome of a turn in which an earlier run came first.
func (o Outcome) After(earlier Outcome) Outcome {
	o.Usage.Add(earlier.Usage)
	o.Denied, o.Warnings = slices.Concat(earlier.Denied, o.Denied), slices.Compact(slices.Concat(earlier.Warnings, o.Warnings))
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
	return fmt.Sprintf("%s does not know the conversation %s, so the turn was stopped; a further turn starts a new one", agent, conversation)
}

// DescribeDenial is the error of a turn that a denial ended.
func DescribeDenial(agent string, d task.DeniedAction) string {
	return strings.TrimSuffix(fmt.Sprintf("the turn ended early because %s was denied the %q permission: %s", agent, d.Action, d.Target), ": ")
}

var causes = []struct {
	reason task.Reason
	words  func() *regexp.Regexp
}{
	{task.Auth, text.Pattern(`(?i)invalid authentication|authentication[ _](required|failed|expired|error)|log back in|not logged in|UNAUTHENTICATED|\bunauthori[sz]ed\b|(invalid|missing|incorrect)[ _](x-)?api.key|api.key (is )?(not valid|missing)|(^|[\s(:])401($|[\s),.:}])`)},
	{task.Quota, text.Pattern(`(?i)RESOURCE_EXHAUSTED|\bquota\b|(^|[\s(:])429($|[\s),.:}])|rate.?limit|usage limit|credits? balance|billing_error`)},
	{task.Unreachable, text.Pattern(`(?i)ECONNREFUSED|ECONNRESET|ENOTFOUND|EAI_AGAIN|ENETUNREACH|connection ?(refused|error|failed)|(unable to|cannot) connect|fetch failed|error sending request|no such host|network is unreachable|overloaded|(^|[\s(:])(502|503|504|529)($|[\s),.:}])`)},
}

// Diagnose reads an agent's error, which must never hold what its model said. It
// returns Crashed for one that it does not know.
func Diagnose(words string) task.Reason {
	for _, cause := range causes {
		if cause.words().MatchString(words) {
			return cause.reason
		}
	}
	return task.Crashed
}
