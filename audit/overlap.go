package audit

import (
	"cmp"
	"context"
	"io/fs"
	"path"
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/bmatcuk/doublestar/v4"
)

// Overlaps returns the pairs of scopes that both allow some path, ignoring letter case. A pair is two indexes, the
// lower first, and has the pattern of each that allows the path. files is the checkout, which tells files from
// folders. Only patterns that begin alike are compared.
func Overlaps(ctx context.Context, scopes []Scope, files fs.FS) (map[[2]int][2]string, error) {
	var patterns []*pattern
	for i, s := range scopes {
		if !s.Limited() {
			continue
		}
		lowered := s.lower()
		for _, r := range s.allowedRules() {
			patterns = append(patterns, newPattern(r, i, lowered, files))
		}
	}
	slices.SortStableFunc(patterns, func(a, b *pattern) int { return strings.Compare(a.start, b.start) })
	overlaps := map[[2]int][2]string{}
	for i, first := range patterns {
		for _, second := range patterns[i+1:] {
			if !strings.HasPrefix(second.start, first.start) || ctx.Err() != nil {
				break
			}
			a, b := first, second
			if a.index > b.index {
				a, b = b, a
			}
			pair := [2]int{a.index, b.index}
			if _, known := overlaps[pair]; !known && a.index != b.index && a.overlaps(b) {
				overlaps[pair] = [2]string{a.text, b.text}
			}
		}
	}
	return overlaps, ctx.Err()
}

// A pattern is an allowing rule, ready to be compared with many others. All but text is in lower case.
type pattern struct {
	rule
	text string
	// scope is the one that the rule is part of, and index is the scope's.
	scope Scope
	index int
	// Every path that the rule matches begins with start, and has end in it.
	start, end string
	// examples has a path for each of the expansions.
	expansions [][]string
	examples   []string
}

func newPattern(r rule, index int, scope Scope, files fs.FS) *pattern {
	p := &pattern{rule: r.lower(), text: r.literal, scope: scope, index: index, expansions: r.expansions(files)}
	p.start, p.end = plainEnds(p.glob)
	p.start, p.end = strings.TrimRight(p.start, "/."), strings.Trim(p.end, "/.")
	for _, segments := range p.expansions {
		if example, ok := commonPath(segments, segments); ok {
			p.examples = append(p.examples, example)
		}
	}
	return p
}

// plainEnds returns what a glob has before its first special character, and after its last.
func plainEnds(glob string) (start, end string) {
	start, end = glob, glob
	for i := range len(glob) {
		if isSpecial(glob[i]) {
			start, end = start[:min(len(start), i)], glob[i+1:]
		}
	}
	return start, end
}

// overlaps tries an example of each pattern, and paths that are made to fit both.
func (p *pattern) overlaps(other *pattern) bool {
	allowed := func(path string) bool { return p.scope.Allows(path) && other.scope.Allows(path) }
	for _, pair := range [][2]*pattern{{p, other}, {other, p}} {
		for _, example := range pair[0].examples {
			if strings.Contains(example, pair[1].end) && pair[1].matches(example) && allowed(example) {
				return true
			}
		}
	}
	for _, a := range p.expansions {
		for _, b := range other.expansions {
			if path, ok := commonPath(a, b); ok && allowed(path) {
				return true
			}
		}
	}
	return false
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
			lowered = append(lowered, r.lower())
		}
		return lowered
	}
	return Scope{lower(s.allowed), lower(s.excluded)}
}

func (r rule) lower() rule { return rule{strings.ToLower(r.literal), strings.ToLower(r.glob)} }

// commonPath finds a path that two lists of segments both match. A rough first pass rules most pairs out cheaply.
func commonPath(a, b []string) (string, bool) {
	if _, ok := commonMatch(a, b, "**", "*", endsAgree); !ok {
		return "", false
	}
	segments, ok := commonMatch(a, b, "**", "*", commonSegment)
	return cmp.Or(strings.Join(segments, "/"), "x"), ok
}

// endsAgree is false only for segments that no name matches both of.
func endsAgree(a, b string) (string, bool) {
	return "", agree(a, b, 0, 0, 1) && agree(a, b, len(a)-1, len(b)-1, -1)
}

// agree steps through two segments until they differ, or one has something of unknown length.
func agree(a, b string, i, j, step int) bool {
	at := func(s string, i int) byte {
		if i < 0 || i >= len(s) {
			return 0
		}
		return s[i]
	}
	unknown := func(c, other byte) bool { return isSpecial(c) && (c != '?' || other >= utf8.RuneSelf) }
	for ; ; i, j = i+step, j+step {
		switch x, y := at(a, i), at(b, j); {
		case unknown(x, y), unknown(y, x):
			return true
		case x == 0, y == 0:
			return x == y
		case x != y && x != '?' && y != '?':
			return false
		}
	}
}

func isSpecial(c byte) bool {
	return c == '*' || c == '?' || c == '[' || c == ']' || c == '{' || c == '}' || c == '\\'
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
	tried := make([]bool, (len(a)+1)*(len(b)+1))
	var from func(i, j int) ([]string, bool)
	from = func(i, j int) ([]string, bool) {
		if i == len(a) && j == len(b) {
			return nil, true
		}
		here := &tried[i*(len(b)+1)+j]
		if *here {
			return nil, false
		}
		*here = true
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
		if rest, ok := from(nextI, nextJ); ok {
			return append([]string{item}, rest...), true
		}
		return nil, false
	}
	return from(0, 0)
}
