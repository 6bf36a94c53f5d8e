package mcp

import (
	"bytes"
	"encoding/json"
	"fmt"

	"github.com/coppice/coppice/runner/task"
)

const (
	// replyBytes is what a reply may take as JSON. Clients cut at 20 KB.
	replyBytes = 19_000
	maxPaths   = 200
)

// encode returns a reply's JSON: on one line, with <, > and & as they are.
func encode(reply any) []byte {
	var out bytes.Buffer
	encoder := json.NewEncoder(&out)
	encoder.SetEscapeHTML(false)
	if err := encoder.Encode(reply); err != nil {
		panic(err) // replies are plain data
	}
	return bytes.TrimSpace(out.Bytes())
}

// spare returns the bytes that a reply can still grow by. It is negative if the reply is too long.
func spare(reply any) int { return replyBytes - len(encode(reply)) }

func first[T any](items []T, n int) []T { return items[:min(len(items), n)] }

// fit returns as many items from the front as take at most room bytes of JSON.
func fit[T any](items []T, room int) []T {
	for i, item := range items {
		if room -= len(encode(item)) + len(","); room < 0 {
			return items[:i]
		}
	}
	return items
}

// fitPaths leaves a list out where none of it fits, since [] would say that there are none.
func fitPaths(paths []task.Path, room int) []task.Path {
	if shown := fit(paths, room); len(shown) > 0 || len(paths) == 0 {
		return shown
	}
	return nil
}

// head returns the first n characters of s.
func head(s string, n int) string { return fmt.Sprintf("%.*s", n, s) }

// tail returns the last n characters of s.
func tail(s string, n int) string {
	if characters := []rune(s); len(characters) > n {
		return string(characters[len(characters)-n:])
	}
	return s
}

// elide is head with a mark where it cuts.
func elide(s string, n int) string {
	if head(s, n) != s {
		return head(s, n-1) + "…"
	}
	return s
}
