//go:build unix

package e2e

import (
	"fmt"
	"path/filepath"
	"strings"
	"testing"
)

func TestSetupKeepsTheRestOfAClientsConfig(t *testing.T) {
	t.Parallel()
	const other = "\ufeff{\n  // mine\n  \"big\": 12345678901234567890,\n  \"%s\": {\"other\": {\"command\": \"x\"}, \"coppice\": {\"command\": \"old\", \"trust\": true}},\n}\n"
	kept := []string{"// mine", "12345678901234567890", `"other": {"command": "x"}`, `"trust": true`}
	for client, c := range map[string]struct {
		file, before string
		kept, added  []string
	}{
		"claude":      {".claude.json", fmt.Sprintf(other, "mcpServers"), kept, []string{`"stdio"`}},
		"cursor":      {".cursor/mcp.json", "", nil, []string{`"mcpServers"`}},
		"antigravity": {".gemini/config/mcp_config.json", "{}", nil, []string{`"mcpServers"`}},
		"gemini":      {".gemini/settings.json", fmt.Sprintf(other, "mcpServers"), kept, []string{`"timeout": 900000`, `"$GEMINI_API_KEY"`}},
		"opencode":    {".config/opencode/opencode.jsonc", fmt.Sprintf(other, "mcp"), kept, []string{`"local"`, `"timeout": 900000`}},
		"codex": {
			".codex/config.toml", "# mine\nmodel = 'm'\n[mcp_servers.coppice]\ncommand = 'old'\nenv_vars = ['MINE']\n[mcp_servers.other]\ncommand = \"x\" # too\n",
			[]string{"# mine\nmodel = 'm'", "command = \"x\" # too", "'MINE'"}, []string{"tool_timeout_sec = 900", "'GEMINI_API_KEY'"},
		},
	} {
		t.Run(client, func(t *testing.T) {
			w, file := emptyWorld(t, "GEMINI_API_KEY=aubergine"), "../"+c.file
			if c.before != "" {
				w.write(file, c.before)
			}
			added := append([]string{filepath.Join(bin, "coppice"), "COPPICE_BACKEND", w.state}, c.added...)
			contains(t, "what it prints", w.coppice("setup", client, "--backend", "sh").stdout, added...)
			same(t, "without --write", w.sh("cat "+file+" 2>/dev/null || true"), strings.TrimRight(c.before, "\n"))

			w.sh("coppice setup " + client + " --backend sh --write")
			after := w.read(file)
			contains(t, "the config", after, append(added, c.kept...)...)
			lacks(t, "the config", after, "aubergine", `"old"`, "'old'")
			w.sh("coppice setup " + client + " --backend sh --write")
			same(t, "after a second time", w.read(file), after)
			same(t, "the copy", w.sh("cat "+file+".before-coppice 2>/dev/null || true"), strings.TrimRight(c.before, "\n"))

			w.write(file, "[ {broken")
			contains(t, "a broken config", w.coppice("setup", client, "--write").stderr, "left as it is")
			same(t, "the broken config", w.read(file), "[ {broken")
		})
	}
}

func TestSetupNamesWhatItTakes(t *testing.T) {
	w := emptyWorld(t)
	contains(t, "a client", w.coppice("setup", "emacs").stderr, "claude, codex, cursor")
	contains(t, "a back end", w.coppice("setup", "codex", "--backend", "gpt").stderr, "--backend must be one of agy")
}
