package agy

import (
	"regexp"
	"testing"
	"unicode/utf8"

	"github.com/coppice/coppice/runner/internal/policy"
	"github.com/coppice/coppice/runner/internal/policy/policytest"
)

const root = "/no/such/root"

// allowed matches a line that is one command which a pattern allows.
func allowed(p policy.Policy) *regexp.Regexp {
	var patterns []string
	for _, b := range p.BuiltIns() {
		patterns = append(patterns, builtInPattern(b, p.Root))
	}
	for _, prefix := range p.Prefixes() {
		patterns = append(patterns, prefixPattern(prefix))
	}
	return regexp.MustCompile("^" + either(patterns...) + "$")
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
		if utf8.ValidString(line) && pattern.MatchString(line) && !p.MayRun(line, "") {
			t.Errorf("a pattern matches %q, which the policy refuses", line)
		}
	})
}
