package config

import (
	"maps"
	"slices"
	"strings"
)

// clientWaitMS has, for each MCP client that gives up on a call, a wait that ends
// safely before it does. A key is any part of the name that the client reports.
var clientWaitMS = map[string]int{
	"antigravity": 170_000,
	"claude-ai":   50_000, // the desktop app; Claude Code waits for hours
	"codex":       50_000, // 60 s to 300 s, by version
	"cursor":      50_000,
	"gemini":      570_000,
	"opencode":    50_000,
}

// WaitFor returns the default wait_ms for an MCP client, or nil for no limit.
// The config's keys come first, and of several that match, the longest.
func (c Config) WaitFor(client string) *int {
	for _, table := range []map[string]int{c.ClientWaitMS, clientWaitMS} {
		keys := slices.Sorted(maps.Keys(table))
		slices.SortStableFunc(keys, func(a, b string) int { return len(b) - len(a) })
		for _, key := range keys {
			if key != "*" && !strings.Contains(strings.ToLower(client), strings.ToLower(key)) {
				continue
			}
			if table[key] == 0 {
				return nil
			}
			return new(table[key])
		}
	}
	return nil
}
