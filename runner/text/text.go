// Package text bounds the strings and lists that go into records, prompts and messages, and
// matches patterns. Of Coppice it imports only task.
package text

import (
	"bytes"
	"encoding/json"
	"fmt"
	"strconv"
	"strings"
	"unicode/utf8"

	"mvdan.cc/sh/v3/syntax"

	"github.com/coppice/coppice/runner/task"
)

// maxPaths is the longest list of paths in a stored result.
const maxPaths = 200

// Head returns the first n characters of s.
func Head(s string, n int) string {
	for i := range s {
		if n == 0 {
			return s[:i]
		}
		n--
	}
	return s
}

// Tail returns the last n characters of s.
func Tail(s string, n int) string {
	start := len(s)
	for ; n > 0 && start > 0; n-- {
		_, width := utf8.DecodeLastRuneInString(s[:start])
		start -= width
	}
	return s[start:]
}

// Line returns s as one printable line of at most n characters.
func Line(s string, n int) string {
	line := strings.Join(strings.Fields(task.Printable(Head(s, 8*n))), " ")
	if utf8.RuneCountInString(line) > n {
		return Head(line, n-1) + "…"
	}
	return line
}

// A Recent keeps the end of a stream of text in bounded memory.
type Recent struct {
	// Limit is the number of characters that String returns at most.
	Limit int
	kept  []byte
}

// Add appends s.
func (r *Recent) Add(s string) {
	keep := utf8.UTFMax * r.Limit
	r.kept = append(r.kept, s[max(0, len(s)-keep):]...)
	if len(r.kept) > 2*keep {
		r.kept = append(r.kept[:0], r.kept[len(r.kept)-keep:]...)
	}
}

func (r *Recent) String() string { return Tail(string(r.kept), r.Limit) }

// Paths returns the first maxPaths paths, and never nil.
func Paths(paths []string) []task.Path {
	return task.Paths(paths[:min(len(paths), maxPaths)])
}

// Some names the first few paths for a message.
func Some(paths []string) string {
	const shown = 5
	var names []string
	for _, path := range paths[:min(len(paths), shown)] {
		names = append(names, Line(task.Path(path).String(), 200))
	}
	if len(paths) > shown {
		return fmt.Sprintf("%s and %d more", strings.Join(names, ", "), len(paths)-shown)
	}
	return strings.Join(names, ", ")
}

// List returns a list that is [] in JSON when it is empty.
func List[T any](items []T) []T {
	return append([]T{}, items...)
}

// JSON encodes v on one line, with <, > and & as they are.
func JSON(v any) []byte {
	var out bytes.Buffer
	encoder := json.NewEncoder(&out)
	encoder.SetEscapeHTML(false)
	if err := encoder.Encode(v); err != nil {
		panic(err) // only plain data comes here
	}
	return bytes.TrimSuffix(out.Bytes(), []byte("\n"))
}

// Fit returns as many items from the front as take at most budget bytes of JSON.
func Fit[T any](items []T, budget int) []T {
	for i, item := range items {
		if budget -= len(JSON(item)) + len(","); budget < 0 {
			return items[:i]
		}
	}
	return items
}

// Fenced puts words in a Markdown code block, between lines that nothing in them can pass for.
func Fenced(words string) string {
	longest, run := 0, 0
	for _, c := range words {
		if run++; c != '`' {
			run = 0
		}
		longest = max(longest, run)
	}
	fence := strings.Repeat("`", max(3, longest+1))
	return fence + "\n" + task.Printable(words) + "\n" + fence
}

// Quote returns text as one word for a shell. If all of it is printable, any POSIX shell takes that word.
func Quote(text string) string {
	quoted, err := syntax.Quote(text, syntax.LangBash)
	if err != nil { // it has a NUL byte, which no shell can pass
		return strconv.Quote(text)
	}
	return quoted
}
