//go:build unix

package config

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/coppice/coppice/runner/task"
)

// emptyHome makes a new folder both HOME and the current one, and unsets every setting.
func emptyHome(t *testing.T) string {
	for _, entry := range os.Environ() {
		name, _, _ := strings.Cut(entry, "=")
		if prefix, _, _ := strings.Cut(name, "_"); prefix == "COPPICE" || prefix == "AGY" || prefix == "XDG" {
			t.Setenv(name, "")
		}
	}
	home := Resolve(t.TempDir())
	t.Setenv("HOME", home)
	t.Chdir(home)
	return home
}

func TestABadVariableIsRefusedByName(t *testing.T) {
	emptyHome(t)
	for name, value := range map[string]string{
		"COPPICE_MAX_PARALLEL": "0", "COPPICE_LOG": "loud", "COPPICE_CONFIG": "missing.toml",
		"AGY_MCP_CWD": "missing", "AGY_MCP_ROOT": "missing", "AGY_MCP_IDLE_TIMEOUT_MS": "15m",
		"AGY_MCP_PRINT_TIMEOUT_MS": "-1", "AGY_MCP_RETENTION_DAYS": "week", "AGY_MCP_DENY_AUTO_APPROVE": "maybe",
	} {
		t.Run(name, func(t *testing.T) {
			t.Setenv(name, value)
			if _, err := Load(); err == nil || !strings.Contains(err.Error(), name) {
				t.Errorf("%s=%s: %v", name, value, err)
			}
		})
	}
}

func TestABadFileIsRefusedByLineAndKey(t *testing.T) {
	emptyHome(t)
	t.Setenv("COPPICE_CONFIG", "config.toml")
	for content, want := range map[string]string{
		"\n\nmax_agents = 2":                      `line 3: unknown key "max_agents"; the keys here are default_backend`,
		"default_backend = “claude”":              "text goes in straight quotes",
		"default_backend = claude":                "text goes in straight quotes",
		"max_parallel = \"2\"":                    "line 1: this key does not take a value of type string; it needs a whole number",
		"allow_commands = 'go'":                   "it needs a list of strings",
		"allow_commands = [1]":                    "it needs a string",
		"mcp_events = 1":                          "it needs true or false",
		"default_backend = ['a']":                 "it needs a string",
		"max_depth = 1.5":                         "it needs a whole number",
		"backends = 1":                            "it needs a table of keys",
		"[default_backend]":                       "it needs a string",
		"max_depth =\u00a02":                      `in "max_depth =\u00a02"`,
		"max_parallel = 0":                        "line 1: max_parallel must be",
		"\n# caf\xe9":                             "line 2: it is not UTF-8",
		"[backends.x]\ntype = \"agy\"\nflags = 1": `line 3: unknown key "backends.x.flags"`,
		"[[webhooks]]\nsecrets = [whsec_abc]":     `"secrets = [whsec_…]"`,
	} {
		if err := os.WriteFile("config.toml", []byte(content), 0o600); err != nil {
			t.Fatal(err)
		}
		_, err := Load()
		if err == nil || !strings.Contains(err.Error(), "config.toml") || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: %v, want %q", content, err, want)
		}
	}
}

func TestWhereTranscriptsGo(t *testing.T) {
	home := emptyHome(t)
	for _, each := range []struct{ name, value, want string }{
		{"COPPICE_HOME", "", ".local/state/coppice/tasks"},
		{"XDG_STATE_HOME", home + "/xdg", "xdg/coppice/tasks"},
		{"XDG_STATE_HOME", "relative", ".local/state/coppice/tasks"},
		{"COPPICE_HOME", ".state", ".state/tasks"},
		{"AGY_MCP_STATE_DIR", "~/logs", "logs"},
	} {
		t.Run(each.want, func(t *testing.T) {
			t.Setenv(each.name, each.value)
			if c, err := Load(); err != nil || c.Transcripts != filepath.Join(home, each.want) {
				t.Errorf("%s=%s: %q, %v", each.name, each.value, c.Transcripts, err)
			}
		})
	}
}

func TestNoPathLeadsOutOfRoot(t *testing.T) {
	home := emptyHome(t)
	c := Config{Root: home + "/repo"}
	if os.MkdirAll("repo/src", 0o700) != nil || os.MkdirAll("repo-sibling/src", 0o700) != nil ||
		os.Symlink("../repo-sibling", "repo/door") != nil {
		t.Fatal("cannot make the folders")
	}
	for _, path := range []string{
		"..", "src/../..", c.Root + "-sibling", "door", "door/src", "door/../repo-sibling", "door/missing", "~",
	} {
		_, err := c.Locate("cwd", c.Root, path)
		if err == nil || task.AsProblem(err).Argument != "cwd" || !strings.Contains(err.Error(), "outside AGY_MCP_ROOT") {
			t.Errorf("%q: %v", path, err)
		}
	}
	if got, err := c.LocateDir("cwd", c.Root, "door/../repo/src"); err != nil || got != c.Root+"/src" {
		t.Errorf("a path that comes back in: %q, %v", got, err)
	}
}
