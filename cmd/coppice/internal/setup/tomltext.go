package setup

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/coppice/coppice/runner/text"
)

var (
	tableHeader = text.Pattern(`^\s*\[`)
	ownHeader   = text.Pattern(`^\s*\[\s*mcp_servers\s*\.\s*["']?` + serverName + `["']?\s*[.\]]`)
	comment     = text.Pattern(`^(?:[^#"']|"(?:\\.|[^"\\])*"|'[^']*')*(#.*)`)
	keyOrHeader = text.Pattern(`^\s*(\[.*?\]|[\w-]+\s*=)`)
)

// replaceOwnTables puts own where Coppice's first table was, or else at the end. A comment that
// was beside or above a key of the old tables goes above the same key of the new ones.
func replaceOwnTables(config, own string) string {
	var before, after strings.Builder
	rest, inOwn := &before, false
	// between has the comments and blank lines since the last key. If someone else's table
	// comes next, they stay with that table.
	var between, key string
	comments := map[string]string{}
	for line := range strings.Lines(config) {
		if text := strings.TrimSpace(line); inOwn && (text == "" || text[0] == '#') {
			between += text + "\n"
			continue
		}
		if tableHeader().MatchString(line) {
			inOwn = ownHeader().MatchString(line)
		}
		if !inOwn {
			rest.WriteString(between + line)
			between = ""
			continue
		}
		key = cmp.Or(keyOf(line), key)
		comments[key] += strings.TrimLeft(between, "\n")
		if found := comment().FindStringSubmatch(line); found != nil {
			comments[key] += found[1] + "\n"
		}
		rest, between = &after, ""
	}
	if rest == &before && before.Len() > 0 {
		return strings.TrimRight(before.String(), "\n") + "\n\n" + own
	}
	for line := range strings.Lines(own) {
		before.WriteString(comments[keyOf(line)] + line)
		delete(comments, keyOf(line))
	}
	for _, key := range slices.Sorted(maps.Keys(comments)) {
		before.WriteString(comments[key])
	}
	return before.String() + after.String() + between
}

func keyOf(line string) string {
	return strings.Join(strings.Fields(keyOrHeader().FindString(line)), "")
}
