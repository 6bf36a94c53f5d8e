package audit

import (
	"cmp"
	"io/fs"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"
)

// Overlap reports whether two scopes both allow some path, ignoring letter case, and returns the pattern of each
// that allows it. files is the checkout, which tells files from folders.
func (s Scope) Overlap(other Scope, files fs.FS) (ours, theirs string, overlap bool) {
	if !s.Limited() || !other.Limited() {
		return "", "", false
	}
	a, b := s.lower(), other.lower()
	for _, mine := range s.allowedRules() {
		for _, yours := range other.allowedRules() {
			for _, path := range samplePaths(mine, yours, files) {
				if a.Allows(path) && b.Allows(path) {
					return mine.literal, yours.literal, true
				}
			}
		}
	}
	return "", "", false
}

func (s Scope) allowedRules() []rule {
	if len(s.allowed) == 0 {
		return []rule{{literal: ".", glob: "."}}
	}
	return s.allowed
}

func (s Scope) lower() Scope {
	lower := func(rules []rule) (lowered []rule) {
		for _, r := range rules {
			lowered = append(lowered, rule{strings.ToLower(r.literal), strings.ToLower(r.glob)})
		}
		return lowered
	}
	return Scope{lower(s.allowed), lower(s.excluded)}
}

// samplePaths returns paths that both rules may match: an example of each rule, and one made to fit both.
func samplePaths(a, b rule, files fs.FS) (paths []string) {
	for _, x := range a.expansions(files) {
		for _, y := range b.expansions(files) {
			for _, pair := range [][2][]string{{x, y}, {x, x}, {y, y}} {
				if segments, ok := commonMatch(pair[0], pair[1], "**", "*", commonSegment); ok {
					paths = append(paths, cmp.Or(strings.Join(segments, "/"), "x"))
				}
			}
		}
	}
	return paths
}

var braces = regexp.MustCompile(`(^|[^\\])\{([^{}]*)\}`)

// expansions returns the rule's segments for each choice in its braces. A rule for a folder gets a final "**". A
// rule for files does not, or *.go and *.md would overlap in a.go/b.md.
func (r rule) expansions(files fs.FS) (expansions [][]string) {
	const most = 64
	globs := []string{strings.ToLower(r.glob)}
	for ; len(globs) > 0 && len(globs) < most*most && len(expansions) < most; globs = globs[1:] {
		glob := globs[0]
		if at := braces.FindStringSubmatchIndex(glob); at != nil {
			for choice := range strings.SplitSeq(glob[at[4]:at[5]], ",") {
				globs = append(globs, glob[:at[3]]+choice+glob[at[1]:])
			}
			continue
		}
		segments := slices.DeleteFunc(strings.Split(glob, "/"), func(segment string) bool { return segment == "." })
		isFolder := strings.LastIndex(path.Base(glob), ".") <= 0 // a guess, if it does not exist
		if info, err := fs.Stat(files, r.literal); err == nil {
			isFolder = info.IsDir()
		}
		if isFolder {
			segments = append(segments, "**")
		}
		expansions = append(expansions, segments)
	}
	return expansions
}

var character = regexp.MustCompile(`(?s)\\.|\[[^\]]+\]|.`)

func commonSegment(a, b string) (string, bool) {
	characters, ok := commonMatch(character.FindAllString(a, -1), character.FindAllString(b, -1), "*", "?",
		commonCharacter)
	return cmp.Or(strings.Join(characters, ""), "x"), ok
}

func commonCharacter(a, b string) (string, bool) {
	for _, c := range "x" + a + b + "abcdefghijklmnopqrstuvwyz0123456789" {
		if doublestar.MatchUnvalidated(a, string(c)) && doublestar.MatchUnvalidated(b, string(c)) {
			return string(c), true
		}
	}
	return "", false
}

// commonMatch finds a sequence that two patterns both match. In the patterns, many stands for any number of items
// and one for any single item. both finds an item that two other elements match.
func commonMatch(a, b []string, many, one string, both func(x, y string) (string, bool)) ([]string, bool) {
	tried := map[[2]int]bool{}
	var from func(i, j int) ([]string, bool)
	from = func(i, j int) ([]string, bool) {
		if i == len(a) && j == len(b) {
			return nil, true
		}
		if tried[[2]int{i, j}] {
			return nil, false
		}
		tried[[2]int{i, j}] = true
		aMany, bMany := i < len(a) && a[i] == many, j < len(b) && b[j] == many
		if aMany {
			if rest, ok := from(i+1, j); ok {
				return rest, true
			}
		}
		if bMany {
			if rest, ok := from(i, j+1); ok {
				return rest, true
			}
		}
		if i == len(a) || j == len(b) || aMany && bMany {
			return nil, false
		}
		x, y, nextI, nextJ := a[i], b[j], i+1, j+1
		if aMany {
			x, nextI = one, i
		} else if bMany {
			y, nextJ = one, j
		}
		item, ok := both(x, y)
		if !ok {
			return nil, false
		}
		rest, ok := from(nextI, nextJ)
		return append([]string{item}, rest...), ok
	}
	return from(0, 0)
}
