package task

import (
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"
)

// A Path is a slash-separated path from the repository's root, in git's bytes.
// JSON cannot carry bytes that are not UTF-8, so such a path, and one that
// starts with a double quote, is written there as a quoted Go string.
type Path string

// Paths converts a list of paths. The result is never nil, so that it is [] in JSON.
func Paths(raw []string) []Path {
	paths := make([]Path, len(raw))
	for i, path := range raw {
		paths[i] = Path(path)
	}
	return paths
}

// MarshalText implements encoding.TextMarshaler.
func (p Path) MarshalText() ([]byte, error) {
	if !utf8.ValidString(string(p)) || strings.HasPrefix(string(p), `"`) {
		return []byte(strconv.Quote(string(p))), nil
	}
	return []byte(p), nil
}

// UnmarshalText implements encoding.TextUnmarshaler.
func (p *Path) UnmarshalText(text []byte) error {
	*p = Path(text)
	if unquoted, err := strconv.Unquote(string(text)); err == nil && text[0] == '"' {
		*p = Path(unquoted)
	}
	return nil
}

// String returns the path in a form that is safe on one line of a terminal.
func (p Path) String() string {
	if raw := string(p); raw != Printable(raw) || strings.ContainsAny(raw, "\t\n\"") {
		return strconv.Quote(raw)
	}
	return string(p)
}

var colourCode = regexp.MustCompile("\x1b\\[[0-9;]*[mK]")

// Printable returns text that cannot drive a terminal. Colour codes are dropped,
// a carriage return becomes a line break, and every other control character but
// the tab becomes U+FFFD, as do invalid bytes and overrides of the text direction.
func Printable(text string) string {
	if strings.Contains(text, "\x1b") {
		text = colourCode.ReplaceAllString(text, "")
	}
	return strings.Map(func(r rune) rune {
		switch {
		case r == '\n', r == '\t':
			return r
		case r == '\r':
			return '\n'
		case unicode.IsControl(r), r >= 0x202a && r <= 0x202e, r >= 0x2066 && r <= 0x2069:
			return utf8.RuneError
		}
		return r
	}, strings.ReplaceAll(text, "\r\n", "\n"))
}

// Verbatim returns text for a person to approve. It hides nothing, unlike Printable: whatever cannot be seen, other
// than a space, a tab or a line break, is written as an escape.
func Verbatim(text string) string {
	var shown strings.Builder
	for _, r := range text {
		if unicode.IsPrint(r) && r != utf8.RuneError || r == '\n' || r == '\t' {
			shown.WriteRune(r)
		} else {
			fmt.Fprintf(&shown, "<U+%04X>", r)
		}
	}
	return shown.String()
}
