package agy

import (
	"regexp"
	"testing"
	"unicode/utf8"

	"github.com/coppice/coppice/runner/internal/policy"
	"github.com/coppice/coppice/runner/internal/policy/policytest"
)

const root = "/no/such/root"

// allowed matches a line whose commands the patterns allow.
func allowed(p policy.Policy) *regexp.Regexp {
	return regexp.MustCompile("^" + chainOf(commandPatterns(p)) + "$")
}

func TestPatternsHoldFileCommandsToTheFolder(t *testing.T) {
	for least, own := range map[int]bool{policytest.InWorktree: true, policytest.Anywhere: false} {
		pattern := allowed(policy.Policy{Dir: root, Root: root, Worktree: own})
		for line, want := range policytest.FileCommands(root) {
			if got := pattern.MatchString(line); got != (want >= least) {
				t.Errorf("worktree %t: %q matches: %t", own, line, got)
			}
		}
	}
	if allowed(policy.Policy{Dir: "/a b", Root: "/a b"}).MatchString("rm /a b/c") {
		t.Error("a root with a space matches unquoted")
	}
}

// The patterns and the judge share only the table of commands, so each checks the other.
func FuzzPatternsAllowNoMoreThanThePolicy(f *testing.F) {
	p := policy.Policy{Dir: root, Root: root, Worktree: true, AllowCommands: []string{"go test"}}
	for line := range policytest.Lines() {
		f.Add(line)
	}
	for line := range policytest.FileCommands(root) {
		f.Add(line)
	}
	pattern := allowed(p)
	f.Fuzz(func(t *testing.T, line string) {
		if utf8.ValidString(line) && pattern.MatchString(line) && !p.MayRun(line, "") && !p.MayRun(line+" true", "") {
			t.Errorf("a pattern matches %q, which the policy refuses", line)
		}
	})
}

func TestLoopholesAreDeniedAndOrdinaryLinesAreNot(t *testing.T) {
	denied := regexp.MustCompile("^" + either(loopholes(root)...) + "$")
	for line, want := range map[string]bool{
		"cd && rm a": true, "cd;rm a": true, "cd 2>/dev/null && rm -r a": true, "cd - && rm a": true, "cd ~ && ls && rm a": true,
		"cd / && rm a": true, "cd /no/such;rm a": true, "cd " + root + "2 && rm a": true, "cd " + root + "/.. && rm a": true,
		"cd src/../.. && timeout 5 rm a": true, `cd "$HOME"; (mv a b)`: true, "ls; cd .git\nrm config": true,
		"ls >/dev/nullify": true, "go test >log": true, "env -C / rm a": true,
		"cd src && rm a": false, "cd " + root + " && mkdir a": false, "cd " + root + "/src; mv a b": false,
		"cd / && grep -rn touch src": false, "cd .. && go test -run mv ./...": false, "echo 'cd /; rm a'": false,
		"go test 2>&1 >/dev/null; ls": false, "CI=1 go test": false, "go test \\\n./...": false, "ls # \\\nrm a": true,
	} {
		if got := denied.MatchString(line); got != want {
			t.Errorf("%q is denied: %t", line, got)
		}
	}
}
