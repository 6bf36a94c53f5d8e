package audit

import (
	"errors"
	"strings"
	"testing"
	"testing/fstest"
)

func TestOverlap(t *testing.T) {
	for pair, want := range map[string]bool{
		"src | src/a.go": true, "src | src2": false, "SRC/Api | src/api/x": true, ". | docs": true, "conf.d | conf.d/x": true,
		"src/**/*.go | src/**/*.md": false, "src/**/*.go | src/api": true, "**/*_test.go | src/a*": true, "a*.go | *b.go": true, "*.go | docs": false,
		"README.md | **/*.go": false, "Makefile | **/*.go": false, "docs | **/*.go": true, "api.v1 | **/*.go": true,
		"src !src/gen | src/gen": false, "src !src/gen | src/lib": true, "!docs | docs": false, "!docs | !src": true, "src !**/*_test.go | **/*_test.go": false,
		"src/{a,b} | src/{b,c}": true, "src/{a,b} | src/{c,d}": false, "v[12]x | v[23]x": true, "v[12]x | v[34]x": false,
		"app/[id]/page.tsx | app/i/page.tsx": false, "app/[id] | app/*/page.tsx": true, " | src": false,
	} {
		left, right, _ := strings.Cut(pair, "|")
		a, errA := ParseScope("", strings.Fields(left))
		b, errB := ParseScope("", strings.Fields(right))
		if err := errors.Join(errA, errB); err != nil {
			t.Fatal(err)
		}
		files := fstest.MapFS{"Makefile": {}, "api.v1/a": {}}
		_, _, forth := a.Overlap(b, files)
		_, _, back := b.Overlap(a, files)
		if forth != want || back != want {
			t.Errorf("%s: %t and %t, want %t", pair, forth, back, want)
		}
	}
}
