package state

import (
	"strings"
	"testing"
	"time"
)

func TestAResetThatKeepsRecurringIsWaitedForLongerAndThenNotAtAll(t *testing.T) {
	now := time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC)
	past := now.Add(-time.Hour)
	task := &Task{Turns: []*Turn{{NotBefore: past}, {}}}
	for want := time.Second; want <= 512*time.Second; want *= 2 {
		until, whyNot := task.QuotaWait(past, now)
		if until.Sub(now) != want {
			t.Fatalf("waits until %v (%q), want %v more", until, whyNot, want)
		}
		task.Turns = append(task.Turns, &Turn{NotBefore: until})
	}
	if until, whyNot := task.QuotaWait(now.Add(time.Hour), now); !until.IsZero() || !strings.Contains(whyNot, "10 times") {
		t.Errorf("the eleventh wait: %v, %q", until, whyNot)
	}
}

func TestOnlyAKnownAndNearResetIsWaitedFor(t *testing.T) {
	now, task := time.Now(), &Task{Turns: []*Turn{{}}}
	for resetsAt, waits := range map[time.Time]bool{{}: false, now.AddDate(0, 0, 7): true, now.AddDate(0, 0, 9): false} {
		until, whyNot := task.QuotaWait(resetsAt, now)
		if (whyNot == "") != waits || waits && !until.Equal(resetsAt) {
			t.Errorf("a reset at %v: %v, %q", resetsAt, until, whyNot)
		}
	}
}
