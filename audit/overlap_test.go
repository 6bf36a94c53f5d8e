package audit

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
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
		forth, errA := Overlaps(t.Context(), []Scope{a, b}, files)
		back, errB := Overlaps(t.Context(), []Scope{b, a}, files)
		if len(forth) != len(back) || (len(forth) == 1) != want || errors.Join(errA, errB) != nil {
			t.Errorf("%s: %v and %v, want %t", pair, forth, back, want)
		}
	}
}

// countingFS counts the looks at a checkout.
type countingFS struct{ looks int }

func (c *countingFS) Open(string) (fs.File, error) {
	c.looks++
	return nil, fs.ErrNotExist
}

func TestOverlapsOfALargePlan(t *testing.T) {
	scopes := make([]Scope, 50)
	for i := range scopes {
		var patterns []string
		for j := range 20 {
			form := []string{"src/p%d/f%d.go", "lib/p%d/m%d/**", "src/*/t%d_%d_*.ts"}[j%3]
			patterns = append(patterns, fmt.Sprintf(form, i, j))
		}
		if i == 40 {
			patterns = append(patterns, "SRC/p7/f1[23].go")
		}
		scopes[i], _ = ParseScope("", patterns)
	}
	files := &countingFS{}
	overlaps, err := Overlaps(t.Context(), scopes, files)
	if got := fmt.Sprint(overlaps, err, files.looks); got != "map[[7 40]:[src/p7/f12.go SRC/p7/f1[23].go]] <nil> 1001" {
		t.Errorf("the overlaps, the error and the looks: %s", got)
	}
	stopped, stop := context.WithCancel(t.Context())
	stop()
	if _, err := Overlaps(stopped, scopes, files); !errors.Is(err, context.Canceled) {
		t.Errorf("when cancelled: %v", err)
	}
}
