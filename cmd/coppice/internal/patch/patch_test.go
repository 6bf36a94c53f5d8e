package patch

import (
	"fmt"
	"io"
	"slices"
	"strings"
	"testing"
)

func read(t *testing.T, text string, at Position) (lines []Line) {
	for line, err := range Lines(io.NewSectionReader(strings.NewReader(text), 0, int64(len(text))), at, 20) {
		if err != nil {
			t.Fatal(err)
		}
		lines = append(lines, line)
	}
	return lines
}

func TestLinesAreNumberedAndCanBeReadFromAnyOfThem(t *testing.T) {
	text := "diff --git a/f b/f\n--- a/f\n+++ b/f\n@@ -4,2 +4,3 @@ f +9\n same\n--- old\n+@@ -1 +1 @@\n+" + strings.Repeat("x", 50) +
		"\n@@ -20 +21 @@\n-end\n\\ No newline\ndiff --git a/f b/f\n+++ b/f\n@@ -0,0 +1 @@\n+link"
	all := read(t, text, Start())
	var got []string
	for i, l := range all {
		got = append(got, fmt.Sprintf("%c %d %d %d", l.Kind, l.Old, l.New, l.Cut))
		if again := read(t, text, l.At); !slices.Equal(again, all[i:]) {
			t.Errorf("from line %d: %+v", i, again)
		}
	}
	want := []string{"@ 4 4 0", "  4 4 0", "- 5 5 0", "+ 6 5 0", "+ 6 6 31", "@ 20 21 0", "- 20 21 0", `\ 21 21 0`, "@ 0 1 0", "+ 0 1 0"}
	if !slices.Equal(got, want) {
		t.Errorf("got %q", got)
	}
}
