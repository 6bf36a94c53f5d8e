package supervisor

import (
	"testing"
	"time"

	"github.com/coppice/coppice/runner/internal/backend"
)

func TestWhichChangesATurnCannotHaveMade(t *testing.T) {
	at := func(second int) time.Time { return time.Unix(int64(1000+second), 0) }
	a := activity{began: at(0)}
	a.startStep(backend.StepStart{ID: 1, Target: "src/named.go"}, "/repo", at(10))
	a.endStep(1, at(11))
	a.startStep(backend.StepStart{ID: 2, Target: "make"}, "/repo", at(30))
	a.endStep(2, at(60))
	a.startStep(backend.StepStart{ID: 3, Target: "serve"}, "/repo", at(100))
	for second, want := range map[int]bool{-9: false, 5: true, 9: false, 12: false, 20: true, 45: false, 80: true, 500: false} {
		if got := a.rulesOut("/repo/notes.md", at(second)); got != want {
			t.Errorf("a change after %d s: ruled out is %v", second, got)
		}
	}
	if a.rulesOut("/repo/src/named.go", at(5)) {
		t.Error("a file that a step named was ruled out, because its report came late")
	}
	if !a.rulesOut("/repo/src/named.go", at(20)) || !a.rulesOut("/repo/named.go", at(5)) {
		t.Error("a step explained a later edit of its file, or another file of that name")
	}
	a.startStep(backend.StepStart{ID: 4, ReportedLate: true}, "/repo", at(110))
	if a.rulesOut("/repo/notes.md", at(20)) {
		t.Error("a step that was reported only as it ended was taken to have begun then")
	}
}
