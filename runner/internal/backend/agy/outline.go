package agy

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"path"
	"slices"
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
	return outline(r.Root, host.Files(ctx), min(room, most))
}

// outline has one line for each folder, the shallowest first.
func outline(root string, files []string, room int) string {
	const namesPerFolder, lastLine = 12, 40
	byFolder := map[string][]string{}
	for _, file := range files {
		folder, name := path.Split(file)
		byFolder[folder] = append(byFolder[folder], name)
	}
	folders := slices.SortedFunc(maps.Keys(byFolder), func(a, b string) int {
		return cmp.Or(strings.Count(a, "/")-strings.Count(b, "/"), strings.Compare(a, b))
	})
	out := fmt.Sprintf("\nThe repository at %s has these files, by folder:", root)
	if len(files) == 0 || len(out)+lastLine > room {
		return ""
	}
	for i, folder := range folders {
		names := byFolder[folder]
		var shown []string
		for _, name := range names[:min(len(names), namesPerFolder)] {
			shown = append(shown, task.Path(name).String())
		}
		if len(names) > len(shown) {
			shown = append(shown, fmt.Sprintf("and %d more", len(names)-len(shown)))
		}
		line := fmt.Sprintf("\n%s: %s", task.Path("./"+folder), strings.Join(shown, ", "))
		if len(out)+len(line)+lastLine > room {
			return out + fmt.Sprintf("\nand %d more folders", len(folders)-i)
		}
		out += line
	}
	return out
}
