//go:build unix

package e2e

import (
	"path/filepath"
	"testing"
)

// Package setup tests what each client's config keeps.
func TestSetupPrintsOrWritesAnEntryForThisBinary(t *testing.T) {
	w := emptyWorld(t, "GEMINI_API_KEY=aubergine")
	const file, before = "../.gemini/settings.json", `{"mcpServers":{"coppice":{"env":{"GEMINI_API_KEY":"literal"}}}}`
	w.write(file, before)
	added := []string{filepath.Join(bin, "coppice"), "COPPICE_BACKEND", w.state}
	contains(t, "what it prints", w.coppice("setup", "gemini", "--backend", "sh").stdout, added...)
	same(t, "without --write", w.read(file), before)

	out := w.coppice("setup", "gemini", "--backend", "sh", "--write")
	contains(t, "the config", w.read(file), added...)
	contains(t, "what it says", out.stdout+out.stderr, "GEMINI_API_KEY keeps", "settings.json.before-coppice")
	lacks(t, "what it says", out.stdout+out.stderr, "literal", "aubergine")

	w.with("COPPICE_BACKEND=codex").coppice("setup", "cursor", "--write")
	contains(t, "the environment's back end", w.read("../.cursor/mcp.json"), `"COPPICE_BACKEND": "codex"`)

	w.write(file, "[ {broken")
	contains(t, "a broken config", w.coppice("setup", "gemini", "--write").stderr, "left as it is")
	contains(t, "a client", w.coppice("setup", "emacs").stderr, "claude, codex, cursor")
	contains(t, "a back end", w.coppice("setup", "codex", "--backend", "gpt").stderr, "--backend must be one of agy")
}
