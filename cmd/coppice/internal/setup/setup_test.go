//go:build unix

package setup

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

// scratchHome leaves only HOME and the given variables of all those that setup reads.
func scratchHome(t *testing.T, env ...string) string {
	t.Helper()
	others := []string{"CLAUDE_CONFIG_DIR", "CODEX_HOME", "GEMINI_CLI_HOME", "PATH"}
	for _, name := range slices.Concat(pathVariables, settingVariables, agentVariables, others) {
		t.Setenv(name, "")
	}
	home := t.TempDir()
	for _, setting := range append(env, "HOME="+home) {
		name, value, _ := strings.Cut(setting, "=")
		t.Setenv(name, value)
	}
	t.Chdir(home)
	return home
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func put(t *testing.T, file, content string) {
	t.Helper()
	must(t, os.MkdirAll(filepath.Dir(file), 0o700))
	must(t, os.WriteFile(file, []byte(content), 0o600))
}

func read(file string) string {
	content, _ := os.ReadFile(file)
	return string(content)
}

func register(t *testing.T, client, backend string) (*Registration, error) {
	t.Helper()
	r, err := forProgram("/new/coppice", client, backend)
	must(t, err)
	return r, r.Write()
}

func mustRegister(t *testing.T, client, backend string) *Registration {
	t.Helper()
	r, err := register(t, client, backend)
	must(t, err)
	return r
}

func contains(t *testing.T, got string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(got, part) {
			t.Errorf("%q is not in:\n%s", part, got)
		}
	}
}

func same(t *testing.T, what, got, want string) {
	t.Helper()
	if got != want {
		t.Errorf("%s:\n got %q\nwant %q", what, got, want)
	}
}

func TestTheRestOfAClientsConfigIsKept(t *testing.T) {
	const other = "\ufeff{\n  // mine\n  \"big\": 12345678901234567890,\n" + `  "%s": {"other": {"command": "x"}, ` +
		`"coppice": {"command": "/old/coppice", "args": ["serve", "--toolsets=info"], "trust": true}},` + "\n}\n"
	const codex = "# mine\nmodel = 'm'\n[mcp_servers.coppice]\ncommand = '/old/coppice'\n" +
		"args = ['serve', '--toolsets=info']\nenv_vars = ['MINE']\n[mcp_servers.other]\ncommand = \"x\" # too\n"
	kept := []string{"\ufeff{", "// mine", "12345678901234567890", `"other": {"command": "x"}`, `"trust": true`, "--toolsets=info"}
	servers := fmt.Sprintf(other, "mcpServers")
	for client, c := range map[string]struct {
		file, before string
		kept, added  []string
	}{
		"claude":      {".claude.json", servers, kept, []string{`"stdio"`}},
		"cursor":      {".cursor/mcp.json", "", nil, []string{`"mcpServers"`}},
		"antigravity": {".gemini/config/mcp_config.json", "{}", nil, []string{`"mcpServers"`}},
		"gemini":      {".gemini/settings.json", servers, kept, []string{`"timeout": 900000`, `"$GEMINI_API_KEY"`}},
		"opencode":    {".config/opencode/opencode.jsonc", fmt.Sprintf(other, "mcp"), kept, []string{`"local"`, `"timeout": 900000`}},
		"codex": {
			".codex/config.toml", codex, []string{"# mine\nmodel = 'm'", "command = \"x\" # too", "'MINE'", "--toolsets=info"},
			[]string{"tool_timeout_sec = 900\n", "'GEMINI_API_KEY'"},
		},
	} {
		t.Run(client, func(t *testing.T) {
			scratchHome(t, "GEMINI_API_KEY=aubergine", "COPPICE_HOME=/state")
			if c.before != "" {
				put(t, c.file, c.before)
			}
			added := append([]string{"/new/coppice", "COPPICE_BACKEND", "/state"}, c.added...)
			contains(t, mustRegister(t, client, "sh").Text+"\n", added...)
			after := read(c.file)
			contains(t, after, append(added, c.kept...)...)
			if strings.Contains(after, "aubergine") || strings.Contains(after, "/old/coppice") {
				t.Errorf("it has the key or the old command:\n%s", after)
			}
			mustRegister(t, client, "sh")
			same(t, "after a second time", read(c.file), after)
			mustRegister(t, client, "agy")
			same(t, "the first backup", read(c.file+".before-coppice"), cmp.Or(c.before, after))

			put(t, c.file, "[ {broken")
			_, err := register(t, client, "")
			contains(t, fmt.Sprint(err), "left as it is")
			same(t, "the broken config", read(c.file), "[ {broken")
		})
	}
}

func TestLimitsLineEndingsAndLongerTimeoutsAreKept(t *testing.T) {
	home := scratchHome(t, "COPPICE_HOME=state", "AGY_MCP_ROOT=.", "AGY_MCP_DENY_AUTO_APPROVE=1")
	put(t, ".codex/config.toml", "[mcp_servers.coppice]\r\ntool_timeout_sec = 7200\r\n")
	contains(t, read(mustRegister(t, "codex", "").File),
		"= 7200\r\n", "COPPICE_HOME = '"+home+"/state'\r\n", "AGY_MCP_ROOT = '"+home+"'", "DENY_AUTO_APPROVE = '1'")

	put(t, ".config/opencode/opencode.json", `{"mcp":{"coppice":{"command":["coppice","serve","-x"],"timeout":7.2e6}}}`)
	got := strings.Join(strings.Fields(read(mustRegister(t, "opencode", "").File)), "")
	contains(t, got, `["/new/coppice","serve","-x"]`, `"timeout":7200000`)
}

func TestALinkAndItsFilesModeAreKept(t *testing.T) {
	scratchHome(t)
	put(t, "dotfiles/claude.json", "{}")
	must(t, os.Chmod("dotfiles/claude.json", 0o664))
	must(t, os.Symlink("dotfiles/claude.json", ".claude.json"))
	mustRegister(t, "claude", "")
	contains(t, read("dotfiles/claude.json"), "/new/coppice")
	for file, want := range map[string]string{
		".claude.json": "L", "dotfiles/claude.json": "-rw-rw-r--", mustRegister(t, "cursor", "").File: "-rw-------",
	} {
		info, err := os.Lstat(file)
		must(t, err)
		contains(t, info.Mode().String(), want)
	}
}

func TestAConfigThatWouldBeSpoiledIsLeft(t *testing.T) {
	const cursor = ".cursor/mcp.json"
	scratchHome(t)
	refused := func(client, why string) {
		t.Helper()
		_, err := register(t, client, "")
		contains(t, fmt.Sprint(err), "left as it is", why)
	}
	for existing, why := range map[string]string{
		`{"url":"http://localhost"}`: "at a URL",
		`{"disabled":true}`:          "turned off",
		`{"enabled":false}`:          "turned off",
		`{"command":"jailed.sh"}`:    "through jailed.sh",
		`{"command":"env","args":["AGY_MCP_ROOT=/w","coppice","serve"]}`: "through env",
	} {
		put(t, cursor, `{"mcpServers":{"coppice":`+existing+`}}`)
		refused("cursor", why)
	}
	must(t, os.Chmod(cursor, 0o444))
	refused("cursor", "read-only")
	must(t, os.Remove(cursor))
	must(t, os.Symlink("nowhere", cursor))
	refused("cursor", "no such file")

	for config, why := range map[string]string{
		"mcp_servers = { other = { command = 'x' } }": "not written as [mcp_servers.NAME]",
		"mcp_servers = 1":                        "not written as [mcp_servers.NAME]",
		"[mcp_servers.coppice]\nenabled = false": "turned off",
		"\n\n[":                                  "line 3",
	} {
		put(t, ".codex/config.toml", config)
		refused("codex", why)
	}
}

func TestTheVariablesAndCommentsOfAnExistingEntryAreKept(t *testing.T) {
	scratchHome(t, "GEMINI_API_KEY=dummy", "COPPICE_HOME=/state")
	put(t, ".gemini/settings.json",
		`{"mcpServers":{"coppice":{"env":{"GEMINI_API_KEY":"literal","COPPICE_HOME":"/mine","COPPICE_BACKEND":"claude"}}}}`)
	r := mustRegister(t, "gemini", "sh")
	contains(t, read(r.File), `"literal"`, `"/mine"`, `"COPPICE_BACKEND":"sh"`)
	contains(t, fmt.Sprint(r.Warnings), "COPPICE_HOME keeps", "GEMINI_API_KEY keeps")

	put(t, ".cursor/mcp.json", "{\"mcpServers\": {\n\"other\": {} // about it\n}}")
	contains(t, read(mustRegister(t, "cursor", "").File), "{}, // about it\n")

	put(t, ".codex/config.toml", `# about Coppice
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
	after := read(mustRegister(t, "codex", "").File)
	contains(t, after, "# about Coppice\n[mcp_servers.coppice]\n# few tools\n# for now\nargs =", "# why\nFOO = 'a#b'\n",
		"\n\n# about the other\n[mcp_servers.other]")
	same(t, "after a second time", read(mustRegister(t, "codex", "").File), after)
}
