package textfile

import (
	"bytes"
	"fmt"
	"slices"
	"strings"
)

// A Key is a key of a JSON or TOML document, or an item in a list of objects.
type Key struct {
	// Path leads to it from the top. An item of a list has its index, as in tasks, 0, prompt.
	Path []string
	Line int
	// UnderHeader marks a plain TOML key that is in its table only because of the [header] above it.
	UnderHeader bool
}

// Name is the last part of the key's path.
func (k Key) Name() string { return k.Path[len(k.Path)-1] }

// Errorf returns an error that starts with the key's line.
func (k Key) Errorf(format string, args ...any) error {
	return fmt.Errorf("line %d: %w", k.Line, fmt.Errorf(format, args...))
}

// Keys has a document's keys in their order.
type Keys []Key

// Line returns the line of the first key at or below path, in any letter case, or 0 if there is none.
func (keys Keys) Line(path ...string) int {
	for _, key := range keys {
		if len(key.Path) >= len(path) && slices.EqualFunc(key.Path[:len(path)], path, strings.EqualFold) {
			return key.Line
		}
	}
	return 0
}

// A keyList collects keys in the order of the document, and so counts each line once.
type keyList struct {
	content        []byte
	keys           Keys
	offset, breaks int
}

// add notes a key that starts at offset.
func (l *keyList) add(path []string, offset int) Key {
	l.breaks += bytes.Count(l.content[l.offset:offset], []byte("\n"))
	l.offset = offset
	key := Key{Path: path, Line: l.breaks + 1}
	l.keys = append(l.keys, key)
	return key
}

// below returns a new path that goes on from path.
func below(path []string, names ...string) []string { return slices.Concat(path, names) }

// WrongType says that a key was given a value of one type, where it is read into a Go type of another.
func WrongType(key, given, goType string) string {
	expected := "a table of keys"
	switch {
	case goType == "string":
		expected = "a string"
	case goType == "bool":
		expected = "true or false"
	case goType == "int":
		expected = "a whole number"
	case goType == "float64":
		expected = "a number"
	case goType == "[]string":
		expected = "a list of strings"
	case strings.HasPrefix(goType, "[]"), goType == "slice":
		expected = "a list"
	}
	return fmt.Sprintf("%s does not take a value of type %s; it needs %s", key, given, expected)
}
