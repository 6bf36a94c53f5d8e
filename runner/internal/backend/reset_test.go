package backend

import (
	"testing"
	"time"
)

func TestResetInReadsEachServicesWords(t *testing.T) {
	now := time.Date(2026, 1, 2, 3, 4, 5, 0, time.UTC)
	for words, wait := range map[string]time.Duration{
		"You have exhausted your capacity. Your quota will reset after 2h3m4s.": 2*time.Hour + 3*time.Minute + 5*time.Second,
		"Quota exceeded, limit: 20\nPlease retry in 12.7s.":                     13 * time.Second,
		"Usage limit reached. It will reset in 2 days 1 hour. To continue":      49*time.Hour + time.Second,
		"Rate limit reached. Please try again in 820ms.":                        time.Second,
		"RESOURCE_EXHAUSTED: later (retry after 3600s)":                         time.Hour + time.Second,
		"Quota exceeded, limit: 0, model: x\nPlease retry in 12s.":              0,
		"Try again in 3 months.":                                                0,
		"Please retry in 99999999999999999999s.":                                0,
		"Rate limit exceeded. Try again later.":                                 0,
	} {
		if got := ResetIn(words, now); got.IsZero() != (wait == 0) || wait != 0 && got.Sub(now) != wait {
			t.Errorf("%q: got %v, want a wait of %v", words, got, wait)
		}
	}
}
