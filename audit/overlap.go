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

// Overlap returns a pattern of each of two scopes that let in one same path, whatever
// its letter case. files is the checkout, which tells a file from a folder.
func (s Scope) Overlap(other Scope, files fs.FS) (ours, theirs string, overlap bool) {
	if !s.Limited() || !other.Limited() {
		return "", "", false
	}
	a, b := s.lower(), other.lower()
	for _, mine := range s.admitting() {
		for _, yours := range other.admitting() {
			for _, path := range witnesses(mine, yours, files) {
				if a.Allows(path) && b.Allows(path) {
					return mine.literal, yours.literal, true
				}
			}
		}
	}
	return "", "", false
}

func (s Scope) admitting() []rule {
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

// witnesses returns paths that both rules may match: one of each rule's own, and one that
// fits both.
func witnesses(a, b rule, files fs.FS) (paths []string) {
	for _, x := range a.shapes(files) {
		for _, y := range b.shapes(files) {
			for _, pair := range [][2][]string{{x, y}, {x, x}, {y, y}} {
				if segments, ok := meet(pair[0], pair[1], "**", "*", meetSegments); ok {
					paths = append(paths, cmp.Or(strings.Join(segments, "/"), "x"))
				}
			}
		}
	}
	return paths
}

var braces = regexp.MustCompile(`(^|[^\\])\{([^{}]*)\}`)

// shapes returns the rule's segments for each choice in its braces. A rule covers all
// that is below it, unless it names files: *.go and *.md do not meet in a.go/b.md.
func (r rule) shapes(files fs.FS) (shapes [][]string) {
	const most = 64
	for globs := []string{strings.ToLower(r.glob)}; len(globs) > 0 && len(globs) < most*most && len(shapes) < most; globs = globs[1:] {
		glob := globs[0]
		if at := braces.FindStringSubmatchIndex(glob); at != nil {
			for choice := range strings.SplitSeq(glob[at[4]:at[5]], ",") {
				globs = append(globs, glob[:at[3]]+choice+glob[at[1]:])
			}
			continue
		}
		segments := slices.DeleteFunc(strings.Split(glob, "/"), func(segment string) bool { return segment == "." })
		isFolder := strings.LastIndex(path.Base(glob), ".") <= 0 // a guess, for what is not there
		if info, err := fs.Stat(files, r.literal); err == nil {
			isFolder = info.IsDir()
		}
		if isFolder {
			segments = append(segments, "**")
		}
		shapes = append(shapes, segments)
	}
	return shapes
}

var character = regexp.MustCompile(`(?s)\\.|\[[^\]]+\]|.`)

func meetSegments(a, b string) (string, bool) {
	characters, ok := meet(character.FindAllString(a, -1), character.FindAllString(b, -1), "*", "?", meetCharacters)
	return cmp.Or(strings.Join(characters, ""), "x"), ok
}

func meetCharacters(a, b string) (string, bool) {
	for _, c := range "x" + a + b + "abcdefghijklmnopqrstuvwyz0123456789" {
		if doublestar.MatchUnvalidated(a, string(c)) && doublestar.MatchUnvalidated(b, string(c)) {
			return string(c), true
		}
	}
	return "", false
}

// meet finds a sequence that two patterns both match. In them, many stands for any
// number of items and one for a single item; both finds an item that two others match.
func meet(a, b []string, many, one string, both func(x, y string) (string, bool)) ([]string, bool) {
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
