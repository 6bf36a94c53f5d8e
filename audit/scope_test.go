package audit_test

import (
	"path"
	"strings"
	"testing"

	"github.com/coppice/coppice/audit"
)

func TestScopeAsPeopleTypeIt(t *testing.T) {
	for _, c := range []struct{ dir, patterns, in, out string }{
		{"", "src", "src src/a src/x/y.go", "src2/a a/src/b"},
		{"", "src/", "src/a", "src2/a"},
		{"", "./src", "src/a", "a"},
		{"", "src/**", "src/a src/.hidden/b", "other/new.txt"},
		{"", "src/**/*.go", "src/a.go src/x/y/b.go", "src/a.txt a.go"},
		{"", "*.{md,txt}", "a.md b.txt", "docs/a.md a.go"},
		{"", "!src/gen src", "src/a src/generic", "src/gen/a other"},
		{"", "!vendor", "a src/b", "vendor/x"},
		{"", `src\win\**`, "src/win/a", "src/a"},
		{"", "app/[id]/page.tsx", "app/[id]/page.tsx", "app/i/page.tsx app/d/page.tsx"},
		{"", `app\[...slug]\*.tsx`, "app/[...slug]/page.tsx", "app/s/page.tsx"},
		{"", "v[12].txt", "v1.txt v[12].txt", "v3.txt"},
		{"", ".", "a b/c", ""},
		{"pkg", ".", "pkg/a", "a"},
		{"pkg", "../docs *.go", "docs/a pkg/a.go", "a.go pkg/docs/a"},
		{"a[bc]*", "*.go", "a[bc]*/x.go", "ab/x.go"},
	} {
		scope, err := audit.ParseScope(c.dir, strings.Fields(c.patterns))
		if err != nil {
			t.Errorf("%q: %v", c.patterns, err)
			continue
		}
		got := strings.Join(scope.Violations(strings.Fields(c.in+" "+c.out)), " ")
		if got != c.out {
			t.Errorf("%q in %q: violations %q, want %q", c.patterns, c.dir, got, c.out)
		}
	}
}

func TestBadPatternsAreNamed(t *testing.T) {
	for pattern, want := range map[string]string{
		" ": "blank", "!": "blank", "src/[": "glob", "{a,b": "glob",
		"../x": "outside", `a\..\..`: "outside", "/etc": "relative",
	} {
		if _, err := audit.ParseScope("", []string{pattern}); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: error %v, want one with %q", pattern, err, want)
		}
	}
}

func TestWithoutBeatsAnyScope(t *testing.T) {
	scope, _ := audit.ParseScope("pkg", []string{".."})
	scope, err := scope.Without([]string{".github", "**/*.lock"})
	if err != nil {
		t.Fatal(err)
	}
	got := scope.Violations([]string{".github/ci.yml", "a.go", "pkg/x.lock"})
	if strings.Join(got, " ") != ".github/ci.yml pkg/x.lock" {
		t.Errorf("violations = %q", got)
	}
}

func FuzzScope(f *testing.F) {
	for _, seed := range []string{"src", "src/**/*.go", `a\b`, "[id]/x", "{a,b}/..", "../..", "a[", "\xff*"} {
		f.Add(seed, "src/a.go")
	}
	f.Fuzz(func(t *testing.T, pattern, file string) {
		pattern = strings.TrimSpace(pattern)
		if len(pattern) > 64 || strings.HasPrefix(pattern, "!") {
			t.Skip()
		}
		allow, allowErr := audit.ParseScope("", []string{pattern})
		deny, denyErr := audit.ParseScope("", []string{"!" + pattern})
		if (allowErr == nil) != (denyErr == nil) {
			t.Fatalf("%q: as an inclusion %v, as an exclusion %v", pattern, allowErr, denyErr)
		}
		if allowErr != nil {
			return
		}
		if allow.Allows(file) == deny.Allows(file) {
			t.Errorf("%q and its exclusion agree on %q", pattern, file)
		}
		own := path.Clean(strings.ReplaceAll(pattern, `\`, "/"))
		if !allow.Allows(own) || !allow.Allows(own+"/below") {
			t.Errorf("%q does not cover its own path", pattern)
		}
	})
}
