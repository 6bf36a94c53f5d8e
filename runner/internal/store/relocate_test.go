package store

import (
	"cmp"
	"os"
	"path/filepath"
	"testing"
)

func TestOnlyPathsOfThisStateFolderFollowIt(t *testing.T) {
	s := storeWithATask(t)
	const own, other = "/worktrees/0123abcd/" + testID, "/worktrees/0123abcd/task_99999999"
	for stored, want := range map[string]string{
		"/old" + own:                            s.path(own),
		"/old" + own + "-check/src":             s.path(own + "-check/src"),
		"/outer" + other + "/state" + own:       s.path(own),
		"/old/records/" + testID + "/findings":  s.File(testID, "findings"),
		"/another" + other:                      "",
		"/repository/.git/worktrees/" + testID:  "",
		"/repository/records/" + testID + "0/x": "",
	} {
		if got := s.pathHere(stored); got != cmp.Or(want, stored) {
			t.Errorf("%s is read as %s", stored, got)
		}
	}
}

func TestATranscriptFollowsTheStateFolderUnlessItWasOutside(t *testing.T) {
	s, original, outside := storeWithATask(t), storeWithATask(t), t.TempDir()
	const name = testID + ".stream"
	for _, dir := range []string{original.path("tasks"), filepath.Join(outside, "tasks")} {
		if err := os.Mkdir(dir, 0o700); err != nil {
			t.Fatal(err)
		}
	}
	for stored, want := range map[string]string{
		original.path("tasks", name):          s.path("tasks", name),
		"/no/longer/tasks/" + name:            s.path("tasks", name),
		filepath.Join(outside, "tasks", name): "",
	} {
		if got := s.transcriptHere(stored); got != cmp.Or(want, stored) {
			t.Errorf("%s is read as %s", stored, got)
		}
	}
}
