//go:build unix

package e2e

import (
	"cmp"
	"fmt"
	"path/filepath"
	"strings"
	"testing"
)

func TestSetupKeepsTheRestOfAClientsConfig(t *testing.T) {
	t.Parallel()
	const other = "\ufeff{\n  // mine\n  \"big\": 12345678901234567890,\n  \"%s\": {\"other\": {\"command\": \"x\"}, \"coppice\": {\"command\": \"/old/coppice\", \"args\": [\"serve\", \"--toolsets=info\"], \"trust\": true}},\n}\n"
	kept := []string{"// mine", "12345678901234567890", `"other": {"command": "x"}`, `"trust": true`, "--toolsets=info"}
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
			".codex/config.toml", "# mine\nmodel = 'm'\n[mcp_servers.coppice]\ncommand = '/old/coppice'\nargs = ['serve', '--toolsets=info']\nenv_vars = ['MINE']\n[mcp_servers.other]\ncommand = \"x\" # too\n",
			[]string{"# mine\nmodel = 'm'", "command = \"x\" # too", "'MINE'", "--toolsets=info"}, []string{"tool_timeout_sec = 900", "'GEMINI_API_KEY'"},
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
			lacks(t, "the config", after, "aubergine", "/old/coppice")
			w.sh("coppice setup " + client + " --backend sh --write")
			same(t, "after a second time", w.read(file), after)
			w.sh("coppice setup " + client + " --backend agy --write")
			same(t, "the first copy", w.sh("cat "+file+".before-coppice"), strings.TrimRight(cmp.Or(c.before, after), "\n"))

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

func TestSetupKeepsLimitsAndLeavesWhatItWouldSpoil(t *testing.T) {
	w := emptyWorld(t)
	const codex, cursor = "../.codex/config.toml", "../.cursor/mcp.json"
	w.write(codex, "[mcp_servers.coppice]\r\ntool_timeout_sec = 7200\r\n")
	w.sh("COPPICE_HOME=../state AGY_MCP_ROOT=. AGY_MCP_DENY_AUTO_APPROVE=1 coppice setup codex --write")
	contains(t, "the config", w.read(codex), "= 7200\r\n", "COPPICE_HOME = '"+w.state+"'\r\n", "AGY_MCP_ROOT = '"+w.repo, "DENY_AUTO_APPROVE = '1'")

	w.write(cursor, "{\"mcpServers\": {\n\"other\": {} // about it\n}}")
	w.sh("coppice setup cursor --write")
	contains(t, "a comment", w.read(cursor), "{}, // about it\n")

	for spoil, why := range map[string]string{
		`echo '{"mcpServers":{"coppice":{"url":"http://localhost"}}}' >$f`:                                     "at a URL",
		`echo '{"mcpServers":{"coppice":{"disabled":true}}}' >$f`:                                              "turned off",
		`echo '{"mcpServers":{"coppice":{"command":"env","args":["AGY_MCP_ROOT=/w","coppice","serve"]}}}' >$f`: "through env",
		`echo '{"mcpServers":{"coppice":{"command":"jailed.sh"}}}' >$f`:                                        "through jailed.sh",
		`echo {} >$f; chmod 444 $f`: "read-only",
		`ln -s nowhere $f`:          "no such file",
	} {
		w.sh("f=" + cursor + "; rm -f $f; " + spoil)
		contains(t, spoil, w.coppice("setup", "cursor", "--write").stderr, "left as it is", why)
	}
}

func TestSetupKeepsTheVariablesAndCommentsOfAnEarlierEntry(t *testing.T) {
	w := emptyWorld(t, "GEMINI_API_KEY=dummy")
	const gemini, codex = "../.gemini/settings.json", "../.codex/config.toml"
	w.write(gemini, `{"mcpServers":{"coppice":{"env":{"GEMINI_API_KEY":"literal","COPPICE_HOME":"/mine","COPPICE_BACKEND":"claude"}}}}`)
	out := w.coppice("setup", "gemini", "--backend", "sh", "--write")
	contains(t, "the config", w.read(gemini), `"literal"`, `"/mine"`, `"COPPICE_BACKEND":"sh"`)
	contains(t, "what it says", out.stdout+out.stderr, "COPPICE_HOME keeps", "GEMINI_API_KEY keeps", "settings.json.before-coppice")
	lacks(t, "what it says", out.stdout+out.stderr, "literal")

	w.write(codex, `# about Coppice
[mcp_servers.coppice]
# few tools
args = [
  "serve",
  "--toolsets=info", # for now
]
[mcp_servers.coppice.env]
FOO="a#b" # why

# about the other
[mcp_servers.other]
command = "x"
`)
	w.sh("coppice setup codex --write")
	after := w.read(codex)
	contains(t, "the config", after, "# about Coppice\n[mcp_servers.coppice]\n# few tools\n# for now\nargs =", "# why\nFOO = 'a#b'\n", "\n\n# about the other\n[mcp_servers.other]")
	w.sh("coppice setup codex --write")
	same(t, "after a second time", w.read(codex), after)
}
