package agy

import (
	"fmt"
	"strings"
	"testing"
)

func TestOutlineIsBoundedAndShallowestFirst(t *testing.T) {
	files := []string{"a/b/deep.go", "go.mod", "z/line\nbreak"}
	want := "\nThe repository at /r has these files, by folder:\n./: go.mod\n./z/: \"line\\nbreak\"\n./a/b/: deep.go"
	if got := outline("/r", files, 4000); got != want {
		t.Errorf("got %q", got)
	}
	for i := range 100_000 {
		files = append(files, fmt.Sprintf("pkg%d/file%d.go", i%1000, i))
	}
	for _, room := range []int{0, 60, 500, 4000} {
		got := outline("/r", files, room)
		if len(got) > room || room >= 500 && (!strings.Contains(got, "and 88 more") || !strings.HasSuffix(got, "more folders")) {
			t.Errorf("in %d bytes: %q", room, got)
		}
	}
}
