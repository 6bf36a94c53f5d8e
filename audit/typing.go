package audit

import (
	"errors"
	"fmt"
	"io/fs"
	"path"
	"regexp"
	"slices"
	"strings"
	"sync"
	"unicode"

	"github.com/bmatcuk/doublestar/v4"
)

// A slip is a way to type a pattern that then matches no file that was meant.
type slip struct {
	shape *regexp.Regexp
	why   string
}

var slips = sync.OnceValue(func() []slip {
	shaped := func(shape, why string) slip { return slip{regexp.MustCompile(shape), why} }
	return []slip{
		shaped("^\\[?\\s*[\"'`‘’“”]|[\"`”],?$", "has quotes inside the string; leave them out"),
		shaped(`^[A-Za-z]:[\\/]|^[A-Za-z]+://`, "starts with a drive or a scheme; give a relative path"),
		shaped(`^(~\w*[\\/]|~$|\$\{?[A-Z_]+\}?([\\/]|$)|%\w+%)`,
			"starts with ~ or a variable, which is not expanded; give a relative path"),
		shaped(`^:[(!^/]`, "is a git pathspec; give a path or a glob"),
		shaped(`^\^|\w\$$|\||(^|/)\.\*\\\.`, "is a regular expression; give a glob, such as *.{go,md}"),
		shaped(`(^|[\\/])\.\.\.$`, "ends in ..., which is no wildcard here; give the folder"),
		shaped(`\\[\] ]`, `has an escape, but \ is read as /; leave it out`),
		shaped(`^ | [\\/]|[\\/] |\{ | \}|\{[^}]*(, | ,)`, "has a stray space"),
		shaped(`\.\w+(:\d+|#L\d+)|\s#\s`, "ends in a line number or a comment; leave that out"),
	}
})

// CheckTyping refuses a pattern that looks mistyped and matches none of files, which may be nil. A file can have
// almost any name, so this is only for patterns as they are given; ParseScope reads any that is well formed.
func CheckTyping(files fs.FS, dir, pattern string) error {
	text := strings.TrimPrefix(strings.TrimSpace(pattern), "!")
	why := findSlip(pattern, text, func(part string) bool { return matchesAny(files, dir, part) })
	// In *.{md, txt}, the first choice may match while the second cannot.
	if why == "" || matchesAny(files, dir, strayChoices(text)) {
		return nil
	}
	return fmt.Errorf("pattern %q matches nothing: it %s", pattern, why)
}

// findSlip says what is wrong with a pattern, or returns "". text is the pattern without its "!".
func findSlip(pattern, text string, exists func(string) bool) string {
	runes := []rune(pattern)
	for i, r := range runes {
		// Some scripts, and emoji, need joiners between their characters.
		joins := (r == '\u200c' || r == '\u200d' || r == '\ufe0f') && i > 0 && runes[i-1] > unicode.MaxASCII
		const ideographicSpace = '\u3000'
		switch {
		case unicode.IsControl(r):
			return fmt.Sprintf(`holds the control character %q, as when \ is read as an escape; write / between folders`, r)
		case joins, r == ideographicSpace:
		case !unicode.IsPrint(r) && unicode.In(r, unicode.Cf, unicode.Z), r == unicode.ReplacementChar,
			unicode.In(r, unicode.Variation_Selector, unicode.Other_Default_Ignorable_Code_Point):
			return fmt.Sprintf("holds the invisible or damaged character %U", r)
		}
	}
	for _, s := range slips() {
		if s.shape.MatchString(text) {
			return s.why
		}
	}
	if isList(text, exists) {
		return "is several patterns in one string; give each by itself, or write ? for a separator that is in the name"
	}
	return ""
}

// isList spots "src,docs" and "*.go *.md", but not "Hello, world.md" or "my notes/a.md".
func isList(text string, exists func(string) bool) bool {
	whole := func(part string) bool {
		return strings.HasPrefix(part, "*.") || strings.Contains(part, "**") || exists(part)
	}
	if parts := split(text, ",;"); len(parts) > 1 {
		looksWhole := func(part string) bool {
			return part == "" || strings.ContainsAny(part, `/\`) || path.Ext(part) != "" || whole(part)
		}
		if all(parts, looksWhole) || parts[0] != "" && exists(parts[0]) && path.Ext(parts[len(parts)-1]) == "" {
			return true
		}
	}
	parts := slices.DeleteFunc(split(text, " "), func(part string) bool { return part == "" })
	return len(parts) > 1 && all(parts, func(part string) bool {
		return strings.HasSuffix(part, "/") || strings.HasPrefix(part, "!") || whole(part)
	})
}

func all(parts []string, holds func(string) bool) bool {
	return !slices.ContainsFunc(parts, func(part string) bool { return !holds(part) })
}

// split cuts text at the separators that are outside braces and brackets, and trims the parts.
func split(text, separators string) (parts []string) {
	depth, start := 0, 0
	for i, r := range text {
		switch {
		case r == '{' || r == '[':
			depth++
		case r == '}' || r == ']':
			depth--
		case depth == 0 && strings.ContainsRune(separators, r):
			parts, start = append(parts, strings.TrimSpace(text[start:i])), i+1
		}
	}
	return append(parts, strings.TrimSpace(text[start:]))
}

func matchesAny(files fs.FS, dir, text string) bool {
	r, err := parseRule(dir, text)
	if files == nil || err != nil {
		return false
	}
	if _, err := fs.Lstat(files, r.literal); err == nil {
		return true
	}
	found := errors.New("found")
	stop := func(string, fs.DirEntry) error { return found }
	return errors.Is(doublestar.GlobWalk(files, r.glob, stop, doublestar.WithNoFollow()), found)
}

// strayChoices narrows the braces of text to the choices that start with a space, if there are any.
func strayChoices(text string) string {
	before, rest, _ := strings.Cut(text, "{")
	choices, after, closed := strings.Cut(rest, "}")
	sound := func(choice string) bool { return !strings.HasPrefix(choice, " ") }
	stray := slices.DeleteFunc(strings.Split(choices, ","), sound)
	if !closed || len(stray) == 0 {
		return text
	}
	return before + "{" + strings.Join(stray, ",") + "}" + after
}
