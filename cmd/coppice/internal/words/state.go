package words

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/coppice/coppice/runner/task"
)

// A Tone is the kind of a task's state, by which a face colours it.
type Tone string

// The tones.
const (
	Waiting Tone = "waiting"
	Working Tone = "working"
	Ready   Tone = "ready"
	Failed  Tone = "failed"
	Settled Tone = "settled"
	Neutral Tone = "neutral"
)

// State says in a word or two where a task stands.
func State(t task.Summary) (string, Tone) {
	switch {
	case len(t.Requests) > 0:
		return "asks you", Waiting
	case AwaitsQuota(t):
		return "awaits quota", Waiting
	case t.Status == task.Running:
		return cmp.Or(string(t.Attention), string(t.Status)), Working
	case t.Status == task.Queued:
		return string(t.Status), Settled
	case t.Review == task.Merged, t.Review == task.Discarded:
		return string(t.Review), Settled
	case t.Status != task.Success:
		return string(t.FinishedReason), Failed
	case t.Review == task.Pending:
		return "to review", Ready
	}
	return "done", Neutral
}

// Matches reports whether a task has every word of a search, in any letter case.
func Matches(t task.Summary, search string) bool {
	return !slices.ContainsFunc(strings.Fields(strings.ToLower(search)), func(word string) bool {
		state, _ := State(t)
		about := fmt.Sprintln(t.TaskID, t.Name, state, Job(t.Job), t.Status, t.Review, t.Backend, t.BatchID, t.Prompt)
		return !strings.Contains(strings.ToLower(about), word)
	})
}

// AwaitsQuota reports whether a task is queued until its quota resets.
func AwaitsQuota(t task.Summary) bool { return t.Status == task.Queued && t.ResetsAt.After(time.Now()) }

// ShortCount gives a count in at most five characters, or "" for 0.
func ShortCount(n int) string {
	switch {
	case n == 0:
		return ""
	case n < 10_000:
		return fmt.Sprint(n)
	case n < 10_000_000:
		return fmt.Sprintf("%dk", n/1000)
	}
	return fmt.Sprintf("%dM", n/1_000_000)
}
