package audit

import (
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"
)

// A Scope is the set of paths that a task may change. The zero Scope allows
// every path.
type Scope struct {
	allowed, excluded []rule
}

// A rule matches a path, and everything below it, as literal text or as a glob.
type rule struct {
	literal, glob string
}

// ParseScope reads patterns that are relative to dir, itself a slash-separated
// path from the repository's root. A pattern is a file, a folder or a glob,
// with either kind of slash; a leading "!" excludes, and exclusions always win.
func ParseScope(dir string, patterns []string) (Scope, error) {
	var s Scope
	for _, pattern := range patterns {
		text, excludes := strings.CutPrefix(strings.TrimSpace(pattern), "!")
		r, err := parseRule(dir, text)
		switch {
		case err != nil:
			return Scope{}, fmt.Errorf("pattern %q %w", pattern, err)
		case excludes:
			s.excluded = append(s.excluded, r)
		default:
			s.allowed = append(s.allowed, r)
		}
	}
	return s, nil
}

// Without returns the scope less the paths that patterns match. They are
// relative to the repository's root.
func (s Scope) Without(patterns []string) (Scope, error) {
	removed, err := ParseScope("", patterns)
	if err != nil {
		return Scope{}, err
	}
	if len(removed.excluded) > 0 {
		return Scope{}, errors.New(`a pattern here cannot start with "!"`)
	}
	s.excluded = slices.Concat(s.excluded, removed.allowed)
	return s, nil
}

// Limited reports whether the scope has any pattern.
func (s Scope) Limited() bool {
	return len(s.allowed)+len(s.excluded) > 0
}

// Allows reports whether a path from the repository's root is in scope.
func (s Scope) Allows(file string) bool {
	matches := func(r rule) bool { return r.matches(file) }
	if slices.ContainsFunc(s.excluded, matches) {
		return false
	}
	return len(s.allowed) == 0 || slices.ContainsFunc(s.allowed, matches)
}

// Violations returns the files that are out of scope, in their given order.
func (s Scope) Violations(files []string) []string {
	return slices.DeleteFunc(append([]string{}, files...), s.Allows)
}

func parseRule(dir, text string) (rule, error) {
	text = strings.ReplaceAll(text, `\`, "/")
	switch {
	case strings.TrimSpace(text) == "":
		return rule{}, errors.New("is blank")
	case strings.ContainsRune(text, 0):
		return rule{}, errors.New("holds a NUL byte")
	case path.IsAbs(text):
		return rule{}, errors.New("must be a relative path")
	}
	literal := path.Join(dir, text)
	if literal == ".." || strings.HasPrefix(literal, "../") {
		return rule{}, errors.New("leads outside the repository")
	}
	segments := strings.Split(text, "/")
	for i, segment := range segments {
		if isRouteName(segment) {
			segments[i] = globEscaper.Replace(segment)
		}
	}
	glob := path.Join(globEscaper.Replace(dir), strings.Join(segments, "/"))
	if !doublestar.ValidatePattern(glob) {
		return rule{}, errors.New("is not a valid glob: look for an unclosed [ or {")
	}
	return rule{literal: literal, glob: glob}, nil
}

// isRouteName spots names such as "[id]" and "[...slug].tsx", which web
// frameworks use. Read as character classes, they would let in "i" and "d".
func isRouteName(segment string) bool {
	return strings.HasPrefix(segment, "[") && strings.Contains(segment, "]") && !strings.ContainsAny(segment, "*?")
}

var globEscaper = strings.NewReplacer(`\`, `\\`, "*", `\*`, "?", `\?`, "[", `\[`, "]", `\]`, "{", `\{`, "}", `\}`)

func (r rule) matches(file string) bool {
	if r.literal == "." {
		return true
	}
	for ; file != "." && file != "/"; file = path.Dir(file) {
		if file == r.literal || doublestar.MatchUnvalidated(r.glob, file) {
			return true
		}
	}
	return false
}
