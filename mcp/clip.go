package mcp

import (
	"github.com/coppice/coppice/runner/task"
	"github.com/coppice/coppice/runner/text"
)

const (
	// replyBytes is what a reply may take as JSON. Clients cut at 20 KB.
	replyBytes = 19_000
	maxPaths   = 200
)

// spare returns the bytes that a reply can still grow by. It is negative if the reply is too long.
func spare(reply any) int { return replyBytes - len(text.JSON(reply)) }

func first[T any](items []T, n int) []T { return items[:min(len(items), n)] }

// fitPaths leaves a list out where none of it fits, since [] would say that there are none.
func fitPaths(paths []task.Path, room int) []task.Path {
	if shown := text.Fit(paths, room); len(shown) > 0 || len(paths) == 0 {
		return shown
	}
	return nil
}

// clipCheck keeps so many characters of the start of a check's command, and of the end of its output.
func clipCheck(check task.Verify, command, output int) task.Verify {
	check.Command, check.OutputTail = text.Head(check.Command, command), text.Tail(check.OutputTail, output)
	return check
}
