package backend

import (
	"strconv"
	"strings"
	"time"

	"github.com/coppice/coppice/runner/task"
	"github.com/coppice/coppice/runner/text"
)

const span = `(\d+(?:\.\d+)?) ?(ms|milliseconds?|d(?:ays?)?|h(?:ours?)?|m(?:in(?:ute)?s?)?|s(?:ec(?:ond)?s?)?)`

var (
	waitWords = text.Pattern(`(?i)\b(?:resets?|retry|try again) (?:in|after) ((?:` + span + `,? ?)+)\b`)
	waitSpan  = text.Pattern(`(?i)` + span)
	// noAllowance is how Google tells of a quota that never comes back. It names a delay all the same.
	noAllowance = text.Pattern(`limit: 0\b`)
)

// WithReset adds ResetsAt to the outcome of a turn that ran out of quota, if its error says when that comes back.
func (o Outcome) WithReset() Outcome {
	if o.Reason == task.Quota && o.ResetsAt.IsZero() {
		o.ResetsAt = ResetIn(o.Error, time.Now())
	}
	return o
}

// ResetIn reads from an error how long a quota takes to come back, as in "reset after 2h3m" or "try again in
// 2 days 5 hours". It returns the time that this leads to, or the zero time if the error does not say.
func ResetIn(words string, now time.Time) time.Time {
	match := waitWords().FindStringSubmatch(words)
	if match == nil || noAllowance().MatchString(words) {
		return time.Time{}
	}
	const year = 365 * 24 * 3600
	var seconds float64
	for _, part := range waitSpan().FindAllStringSubmatch(strings.ToLower(match[1]), -1) {
		count, _ := strconv.ParseFloat(part[1], 64)
		if part[2] == "ms" || strings.HasPrefix(part[2], "milli") {
			seconds += count / 1000
		} else {
			seconds += count * map[byte]float64{'d': 24 * 3600, 'h': 3600, 'm': 60, 's': 1}[part[2][0]]
		}
	}
	if seconds > year {
		return time.Time{}
	}
	// It is rounded up, since a turn that starts too early fails again.
	return now.Add(time.Duration((seconds + 1) * float64(time.Second))).Truncate(time.Second).UTC()
}
