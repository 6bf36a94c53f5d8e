// Package setup registers Coppice in an MCP client's own config.
package setup

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"time"
)

// A Registration is what one client needs, and where.
type Registration struct {
	Client  string `json:"client"`
	File    string `json:"file"`
	Text    string `json:"text"`
	Written bool   `json:"written"`
	// Backup is the copy of File as it was, if Write changed it.
	Backup   string   `json:"backup,omitempty"`
	Warnings []string `json:"warnings"`

	// section is the key in File that holds the servers.
	section string
	entry   entry
}

// An entry has the keys of every client's format.
type entry struct {
	Type string `json:"type,omitempty" toml:"-"`
	// Command is a string, but for OpenCode a list.
	Command     json.RawMessage   `json:"command" toml:"-"`
	Program     string            `json:"-" toml:"command"`
	Args        []string          `json:"args,omitempty" toml:"args"`
	TimeoutMS   int               `json:"timeout,omitempty" toml:"-"`
	TimeoutS    int               `json:"-" toml:"tool_timeout_sec"`
	PassOn      []string          `json:"-" toml:"env_vars"`
	Env         map[string]string `json:"env,omitempty" toml:"env,omitempty"`
	Environment map[string]string `json:"environment,omitempty" toml:"-"`
}

const (
	serverName      = "coppice"
	backendVariable = "COPPICE_BACKEND"
	// timeout is well past the wait that the server keeps to for each client.
	timeout = 15 * time.Minute
)

// Clients lists the names that For takes.
func Clients() []string {
	return []string{"claude", "codex", "cursor", "opencode", "gemini", "antigravity"}
}

var (
	// places are written out, so that a client started from a desktop finds the same tasks.
	places = []string{"COPPICE_HOME", "COPPICE_CONFIG", "XDG_STATE_HOME", "XDG_CONFIG_HOME", "AGY_BIN", "AGY_MCP_STATE_DIR", "AGY_MCP_ROOT"}
	// limits are too, so that no client runs with fewer than the user has set.
	limits = []string{"AGY_MCP_DENY_AUTO_APPROVE", "AGY_MCP_RETENTION_DAYS", "AGY_MCP_IDLE_TIMEOUT_MS", "AGY_MCP_PRINT_TIMEOUT_MS", "COPPICE_MAX_PARALLEL"}
	// needed are passed on by name, for the clients that would hold them back.
	needed = []string{
		"ANTHROPIC_API_KEY", "CLAUDE_CODE_OAUTH_TOKEN", "OPENAI_API_KEY", "GEMINI_API_KEY", "GOOGLE_API_KEY",
		"SSH_AUTH_SOCK", "DBUS_SESSION_BUS_ADDRESS", "XDG_RUNTIME_DIR", "HTTPS_PROXY", "NO_PROXY",
	}
	nesting = []string{"COPPICE_TASK_ID", "COPPICE_DEPTH"}
)

// For returns a client's registration for all of the user's projects. It holds no secret.
func For(client, backend string) (*Registration, error) {
	program, err := locateSelf()
	home, homeErr := os.UserHomeDir()
	if err := cmp.Or(err, homeErr); err != nil {
		return nil, err
	}
	in := func(variable, dir, file string) string {
		return filepath.Join(cmp.Or(os.Getenv(variable), filepath.Join(home, dir)), file)
	}
	r := &Registration{Client: strings.TrimSuffix(strings.TrimSuffix(strings.ToLower(client), "-code"), "-cli"), Warnings: []string{}, section: "mcpServers"}
	e := entry{Command: toJSON(program), Program: program, Args: []string{"serve"}, Env: variables(places, place)}
	maps.Copy(e.Env, variables(limits, os.Getenv))
	if backend != "" {
		e.Env[backendVariable] = backend
	}
	switch r.Client {
	case "claude": // it waits for hours by default
		r.File, e.Type = in("CLAUDE_CONFIG_DIR", "", ".claude.json"), "stdio"
	case "codex":
		r.File, r.section, e.TimeoutS, e.PassOn = in("CODEX_HOME", ".codex", "config.toml"), "mcp_servers", int(timeout.Seconds()), slices.Concat(needed, nesting)
	case "cursor":
		r.File = filepath.Join(home, ".cursor", "mcp.json")
	case "opencode":
		r.File, r.section = in("XDG_CONFIG_HOME", ".config", "opencode/opencode.json"), "mcp"
		if _, err := os.Stat(r.File + "c"); err == nil {
			r.File += "c"
		}
		e = entry{Type: "local", Program: program, Command: toJSON([]string{program, "serve"}), TimeoutMS: int(timeout.Milliseconds()), Environment: e.Env}
	case "gemini":
		r.File, e.TimeoutMS = in("GEMINI_CLI_HOME", "", ".gemini/settings.json"), int(timeout.Milliseconds())
		maps.Copy(e.Env, variables(needed, func(name string) string { return "$" + name }))
	case "antigravity":
		r.File = filepath.Join(home, ".gemini", "config", "mcp_config.json")
	default:
		return nil, fmt.Errorf("the client must be one of %s, not %q", strings.Join(Clients(), ", "), client)
	}
	r.entry = e
	text, err := r.addTo(nil)
	r.Text = strings.TrimSpace(string(text))
	return r, err
}

// variables has a value for each of names that is set.
func variables(names []string, value func(name string) string) map[string]string {
	set := map[string]string{}
	for _, name := range names {
		if os.Getenv(name) != "" {
			set[name] = value(name)
		}
	}
	return set
}

// place makes a path absolute, since a client starts the server in any folder.
func place(variable string) string {
	value := os.Getenv(variable)
	if strings.HasPrefix(value, "~") || variable == "AGY_BIN" && filepath.Base(value) == value {
		return value
	}
	absolute, _ := filepath.Abs(value)
	return absolute
}

// locateSelf prefers the name on PATH, which a package manager keeps across upgrades.
func locateSelf() (string, error) {
	self, err := os.Executable()
	if strings.Contains(self, "go-build") {
		return "", errors.New("this is a temporary build; run go install ./cmd/coppice, and then that")
	}
	onPath, _ := exec.LookPath(serverName)
	mine, _ := os.Stat(self)
	if theirs, statErr := os.Stat(onPath); statErr == nil && os.SameFile(mine, theirs) {
		return filepath.Abs(onPath)
	}
	return self, err
}

func (r *Registration) addTo(config []byte) ([]byte, error) {
	if filepath.Ext(r.File) == ".toml" {
		return r.addToTOML(config)
	}
	return r.addToJSON(config)
}
