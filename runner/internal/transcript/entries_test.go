package transcript

import (
	"fmt"
	"math"
	"path/filepath"
	"reflect"
	"strings"
	"testing"

	"github.com/coppice/coppice/runner/internal/backend"
	"github.com/coppice/coppice/runner/task"
)

func TestPagesHoldEveryEventOnceAndOnlyTheLastChanges(t *testing.T) {
	dir := t.TempDir()
	files := Files{filepath.Join(dir, "stream"), filepath.Join(dir, "events"), filepath.Join(dir, "progress")}
	w, err := Open(files)
	if err != nil {
		t.Fatal(err)
	}
	defer w.Close()
	var want strings.Builder
	settled := map[int]*task.TranscriptPage{}
	for round := range 12 {
		prompt := strings.Repeat("p", round%4*40_000)
		w.Begin(Start{Turn: round + 1, Prompt: prompt})
		w.Agent(backend.StepStart{ID: 1, Kind: task.RunStep, Label: "Run", Target: "x"})
		w.Agent(backend.StepEnd{ID: 1, Output: "out"})
		want.WriteString(prompt + "out")
		for i := range round * 150 {
			w.Agent(backend.Text{Text: fmt.Sprint(i, " ")})
			fmt.Fprint(&want, i, " ")
		}
		last, _ := Page(files.Events, math.MaxInt)
		var got strings.Builder
		for number := range last.Number + 1 {
			page, err := Page(files.Events, number)
			if before := settled[number]; err != nil || before != nil && !reflect.DeepEqual(page, before) {
				t.Fatalf("page %d has changed (%v)", number, err)
			}
			if number < last.Number {
				settled[number] = page
			}
			for _, e := range page.Entries {
				got.WriteString(e.Text + e.Step.Output)
			}
		}
		if got.String() != want.String() {
			t.Fatalf("after round %d the pages have %d bytes, not %d", round, got.Len(), want.Len())
		}
	}
	if len(settled) < 10 {
		t.Errorf("only %d pages", len(settled))
	}
}

func TestALineOnStderrDoesNotCutAnAnswerInTwo(t *testing.T) {
	dir := t.TempDir()
	files := Files{filepath.Join(dir, "stream"), filepath.Join(dir, "events"), filepath.Join(dir, "progress")}
	w, _ := Open(files)
	defer w.Close()
	for _, event := range []backend.Event{
		backend.Text{Text: "one "}, backend.Note{Text: "aside"}, backend.Text{Text: "two"}, backend.Text{Text: "ok", Printed: true},
	} {
		w.Agent(event)
	}
	page, err := Page(files.Events, 0)
	var got []string
	for _, e := range page.Entries {
		got = append(got, string(e.Kind)+": "+e.Text)
	}
	if want := []string{"speech: one two", "note: aside", "output: ok"}; err != nil || !reflect.DeepEqual(got, want) {
		t.Errorf("%q, %v", got, err)
	}
}
