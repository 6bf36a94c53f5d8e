package agy

import (
	"context"
	"fmt"
	"iter"
	"strings"

	"github.com/coppice/coppice/runner/internal/backend"
	"github.com/coppice/coppice/runner/task"
)

// Outline lists the repository's files for the prompt of a new conversation, since agy has no tool that
// does. It is at most room bytes long.
func Outline(ctx context.Context, r backend.Request, host backend.Host, room int) string {
	const most = 4000
	if r.ConversationID != "" {
		return ""
	}
	return outline(r.Root, host.Folders(ctx), min(room, most))
}

// outline has one line for each folder, for as long as there is room.
func outline(root string, folders iter.Seq2[string, []string], room int) string {
	const namesPerFolder, lastLine = 12, "\nand more folders"
	heading, lines := fmt.Sprintf("\nThe repository at %s has these files, by folder:", root), ""
	for folder, names := range folders {
		var shown []string
		for _, name := range names[:min(len(names), namesPerFolder)] {
			shown = append(shown, task.Path(name).String())
		}
		if len(names) > len(shown) {
			shown = append(shown, fmt.Sprintf("and %d more", len(names)-len(shown)))
		}
		line := fmt.Sprintf("\n%s: %s", task.Path("./"+folder), strings.Join(shown, ", "))
		if len(heading)+len(lines)+len(line)+len(lastLine) > room {
			if lines != "" {
				lines += lastLine
			}
			break
		}
		lines += line
	}
	if lines == "" {
		return ""
	}
	return heading + lines
}
