package transcript

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
	"unicode/utf8"

	"pgregory.net/rapid"

	"github.com/coppice/coppice/runner/internal/backend"
	"github.com/coppice/coppice/runner/task"
)

func newFiles(t *testing.T) Files {
	dir := t.TempDir()
	return Files{Stream: filepath.Join(dir, "s"), Events: filepath.Join(dir, "e"), Progress: filepath.Join(dir, "p")}
}

func TestNoSplitOfTheAgentsTextImitatesTheEnd(t *testing.T) {
	rapid.Check(t, func(rt *rapid.T) {
		files := newFiles(t)
		w, err := Open(files)
		if err != nil {
			rt.Fatal(err)
		}
		defer w.Close()
		pieces := rapid.SliceOf(rapid.SampledFrom([]string{"=", "==", " ", "done:", "== done:", "== do", "ne:", "\n", "\r", "\x1b[0m", "é", "世"}))
		for _, piece := range pieces.Draw(rt, "pieces") {
			w.Agent(backend.Text{Text: piece})
		}
		w.Finish(&task.Result{Status: task.Success})

		// Reading in small pages must give the file back, in whole characters.
		var read string
		for limit := rapid.IntRange(utf8.UTFMax, 20).Draw(rt, "page"); int64(len(read)) < w.Size(); {
			piece, err := From(files.Stream, int64(len(read)), limit)
			if err != nil || piece.Text == "" || !utf8.ValidString(piece.Text) {
				rt.Fatalf("page %q, %v", piece.Text, err)
			}
			read += piece.Text
		}
		if whole, _ := os.ReadFile(files.Stream); read != string(whole) || strings.Count("\n"+read, "\n== done:") != 1 {
			rt.Fatalf("read %q of %q", read, whole)
		}
	})
}

func TestAFullTranscriptStopsGrowingAndStillEnds(t *testing.T) {
	files := newFiles(t)
	for _, path := range []string{files.Stream, files.Events} {
		if err := os.WriteFile(path, nil, 0o600); err != nil || os.Truncate(path, maxBytes-100) != nil {
			t.Fatal("cannot make a nearly full file")
		}
	}
	w, err := Open(files)
	if err != nil {
		t.Fatal(err)
	}
	defer w.Close()
	for range 1000 {
		w.Agent(backend.Text{Text: "some more words\n"})
		w.Agent(backend.Note{Text: "and a note"})
	}
	w.Finish(&task.Result{Status: task.Success})
	for path, want := range map[string]string{files.Stream: "== done:", files.Events: `{"event":"result"`} {
		if last, _ := Tail(path, 1); last.Size > maxBytes+2000 || !strings.HasPrefix(last.Text, want) {
			t.Errorf("%d bytes, ending in %.80q", last.Size, last.Text)
		}
	}
	if len(w.Problems()) != 2 {
		t.Errorf("problems: %q", w.Problems())
	}
}
