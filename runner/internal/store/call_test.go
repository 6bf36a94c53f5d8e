package store

import (
	"context"
	"os"
	"path/filepath"
	"testing"
	"testing/synctest"
	"time"

	"github.com/coppice/coppice/runner/internal/config"
)

func TestACallTakesOverOneThatDropsSoonAfterOrNotLongBefore(t *testing.T) {
	for name, c := range map[string]struct {
		dropsAfter, age time.Duration
		takenOver       bool
	}{
		"noticed late": {dropsAfter: dropDelay / 2, takenOver: true},
		"connected":    {dropsAfter: 2 * dropDelay},
		"recent":       {age: callMemory - time.Minute, takenOver: true},
		"expired":      {age: callMemory + time.Minute},
	} {
		home := t.TempDir()
		synctest.Test(t, func(t *testing.T) {
			s := New(config.Config{Home: home, Transcripts: filepath.Join(home, "transcripts")})
			open := func(connection context.Context) *Call {
				call, err := s.OpenCall(connection, "key", Started{})
				if err != nil {
					t.Fatal(err)
				}
				t.Cleanup(call.Close)
				return call
			}
			connection, drop := context.WithTimeout(t.Context(), c.dropsAfter)
			defer drop()
			first := open(connection)
			if err := first.Update(func(n *CallNote) { n.Started.TaskID = "task_1" }); err != nil {
				t.Fatal(err)
			}
			synctest.Wait()
			if err := os.Chtimes(s.path(first.name+".json"), time.Time{}, time.Now().Add(-c.age)); err != nil {
				t.Fatal(err)
			}
			if got := open(t.Context()).Note().Started.TaskID; (got != "") != c.takenOver {
				t.Errorf("%s: the second call has the task %q", name, got)
			}
		})
	}
}
