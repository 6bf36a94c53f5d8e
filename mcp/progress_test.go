package mcp

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"
)

func TestProgressIsPacedAndBeatsWhenQuiet(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var got []string
		began := time.Now()
		p, stop := startProgress(func(count int, message string) {
			got = append(got, fmt.Sprintf("%d at %s: %q", count, time.Since(began), message))
		})
		p.add("one\n")
		synctest.Wait()
		p.add("two\n")
		p.add(strings.Repeat("é", 300) + "\n")
		time.Sleep(30 * time.Second) // on the test's own clock
		stop()

		last := "two\n" + strings.Repeat("é", 200)
		want := []string{
			`1 at 0s: "one"`,
			fmt.Sprintf("2 at 200ms: %q", last),
			fmt.Sprintf("3 at 25.2s: %q", last+"\nstill waiting after 25s"),
		}
		if !slices.Equal(got, want) {
			t.Errorf("reports:\n%s\nwant:\n%s", strings.Join(got, "\n"), strings.Join(want, "\n"))
		}
	})
}
