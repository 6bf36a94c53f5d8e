// Package setup registers Coppice in an MCP client's own config. Of Coppice's packages it imports
// only runner/text.
package setup

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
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

	// program is this binary, and section the key in File that holds the servers.
	program, section string
	entry            entry
}

const (
	serverName      = "coppice"
	backendVariable = "COPPICE_BACKEND"
	// timeoutS is much longer than the server lets any call of these clients wait.
	timeoutS = 15 * 60
)

// Clients lists the names that For takes.
func Clients() []string {
	return []string{"claude", "codex", "cursor", "opencode", "gemini", "antigravity"}
}

var (
	// pathVariables are written out, so that a client started from a desktop finds the same tasks.
	pathVariables = []string{
		"COPPICE_HOME", "COPPICE_CONFIG", "XDG_STATE_HOME", "XDG_CONFIG_HOME", "AGY_BIN", "AGY_MCP_STATE_DIR", "AGY_MCP_ROOT",
	}
	// limitVariables are written out, so that the user's limits hold in every client.
	limitVariables = []string{
		"AGY_MCP_DENY_AUTO_APPROVE", "AGY_MCP_RETENTION_DAYS", "AGY_MCP_IDLE_TIMEOUT_MS", "AGY_MCP_PRINT_TIMEOUT_MS",
		"COPPICE_MAX_PARALLEL",
	}
	// agentVariables are passed on by name alone, for the clients that would withhold them.
	agentVariables = []string{
		"ANTHROPIC_API_KEY", "CLAUDE_CODE_OAUTH_TOKEN", "OPENAI_API_KEY", "GEMINI_API_KEY", "GOOGLE_API_KEY",
		"SSH_AUTH_SOCK", "DBUS_SESSION_BUS_ADDRESS", "XDG_RUNTIME_DIR", "HTTPS_PROXY", "NO_PROXY",
	}
)

// For returns a client's registration for all of the user's projects. It holds no secret.
func For(client, backend string) (*Registration, error) {
	program, err := locateSelf()
	if err != nil {
		return nil, err
	}
	return forProgram(program, client, backend)
}

func forProgram(program, client, backend string) (*Registration, error) {
	home, err := os.UserHomeDir()
	if err != nil {
		return nil, err
	}
	in := func(variable, dir, file string) string {
		return filepath.Join(cmp.Or(os.Getenv(variable), filepath.Join(home, dir)), file)
	}
	env := variables(pathVariables, absolutePath)
	maps.Copy(env, variables(limitVariables, os.Getenv))
	if backend != "" {
		env[backendVariable] = backend
	}
	r := &Registration{
		Client: strings.TrimSuffix(strings.TrimSuffix(strings.ToLower(client), "-code"), "-cli"), Warnings: []string{},
		program: program, section: "mcpServers", entry: entry{Command: program, Args: []string{"serve"}, Env: env},
	}
	switch e := &r.entry; r.Client {
	case "claude": // it needs no time-out, since its default is hours
		r.File, e.Type = in("CLAUDE_CONFIG_DIR", "", ".claude.json"), "stdio"
	case "codex":
		r.File, r.section = in("CODEX_HOME", ".codex", "config.toml"), "mcp_servers"
		e.TimeoutS, e.PassOn = timeoutS, slices.Concat(agentVariables, []string{"COPPICE_TASK_ID", "COPPICE_DEPTH"})
	case "cursor":
		r.File = filepath.Join(home, ".cursor", "mcp.json")
	case "opencode":
		r.File, r.section = in("XDG_CONFIG_HOME", ".config", "opencode/opencode.json"), "mcp"
		if _, err := os.Stat(r.File + "c"); err == nil {
			r.File += "c"
		}
		*e = entry{Type: "local", Command: []string{program, "serve"}, TimeoutMS: timeoutS * 1000, Environment: env}
	case "gemini":
		r.File, e.TimeoutMS = in("GEMINI_CLI_HOME", "", ".gemini/settings.json"), timeoutS*1000
		maps.Copy(env, variables(agentVariables, func(name string) string { return "$" + name }))
	case "antigravity":
		r.File = filepath.Join(home, ".gemini", "config", "mcp_config.json")
	default:
		return nil, fmt.Errorf("the client must be one of %s, not %q", strings.Join(Clients(), ", "), client)
	}
	text, err := r.addTo(nil)
	r.Text = strings.TrimSpace(string(text))
	return r, err
}

// variables returns a value for each of names that is set in the environment.
func variables(names []string, value func(name string) string) map[string]string {
	set := map[string]string{}
	for _, name := range names {
		if os.Getenv(name) != "" {
			set[name] = value(name)
		}
	}
	return set
}

// absolutePath returns a variable's path as an absolute one, since a client starts the server in any folder.
func absolutePath(variable string) string {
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
