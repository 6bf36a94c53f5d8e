package state

import (
	"fmt"
	"slices"
	"time"
)

// The limits on waiting for quota. The longest wait covers a weekly allowance.
const (
	maxQuotaWaits = 10
	maxQuotaDays  = 8
)

// QuotaWait returns when a turn that follows on from the latest may try a quota again, or why none should. Each
// wait in a row lasts at least twice as long as the last had to, whatever time the agent names.
func (t *Task) QuotaWait(resetsAt, now time.Time) (until time.Time, whyNot string) {
	waits := 0
	for _, turn := range slices.Backward(t.Turns) {
		if turn.NotBefore.IsZero() {
			break
		}
		waits++
	}
	switch earliest := now.Add(time.Second << waits); {
	case resetsAt.IsZero():
		return until, "the agent did not say when the quota resets"
	case resetsAt.After(now.AddDate(0, 0, maxQuotaDays)):
		return until, fmt.Sprintf("the reset is more than %d days away", maxQuotaDays)
	case waits >= maxQuotaWaits:
		return until, fmt.Sprintf("it has waited %d times in a row, which is the limit", waits)
	case resetsAt.Before(earliest):
		return earliest.Add(time.Second - 1).Truncate(time.Second).UTC(), ""
	}
	return resetsAt.UTC(), ""
}

// WaitForQuota follows on with a turn that stays queued until a time. was is the ended turn as it stood on the back
// end to go back to.
func (t *Task) WaitForQuota(was Turn, until, now time.Time) error {
	if err := t.FollowOn(now); err != nil {
		return err
	}
	turn := t.Turn()
	turn.Settings, turn.Exec, turn.ModelID, turn.Fallbacks = was.Settings, was.Exec, was.ModelID, was.Fallbacks
	turn.ReadOnlyBy, turn.Steerable, turn.NotBefore = was.ReadOnlyBy, was.Steerable, until
	return nil
}
