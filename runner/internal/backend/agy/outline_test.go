package agy

import (
	"fmt"
	"slices"
	"strings"
	"testing"
)

func TestOutlineIsBounded(t *testing.T) {
	few := func(yield func(string, []string) bool) {
		_ = yield("", []string{"go.mod"}) && yield("z/", []string{"line\nbreak"}) && yield("a/b/", []string{"deep.go"})
	}
	want := "\nThe repository at /r has these files, by folder:\n./: go.mod\n./z/: \"line\\nbreak\"\n./a/b/: deep.go"
	if got := outline("/r", few, 4000); got != want {
		t.Errorf("got %q", got)
	}
	endless := func(yield func(string, []string) bool) {
		for i := 0; yield(fmt.Sprintf("pkg%d/", i), slices.Repeat([]string{"file.go"}, 100)); {
			i++
		}
	}
	for _, room := range []int{0, 60, 500, 4000} {
		got := outline("/r", endless, room)
		if len(got) > room || room >= 500 && (!strings.Contains(got, "and 88 more") || !strings.HasSuffix(got, "more folders")) {
			t.Errorf("in %d bytes: %q", room, got)
		}
	}
}
