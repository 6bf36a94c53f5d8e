// Package setup registers Coppice in an MCP client's own config. Of Coppice's packages it imports
// only runner/text and runner/textfile.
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
	// backendGiven says that the user named the back end in this call.
	backendGiven bool
}

const (
	serverName = "coppice"
	// timeoutS is much longer than the server lets any call of these clients wait.
	timeoutS = 15 * 60
)

// Clients lists the names that For takes.
func Clients() []string {
	return []string{"claude", "codex", "cursor", "opencode", "gemini", "antigravity"}
}

// For returns a client's registration for all of the user's projects. It holds no secret.
// backend, unless it is empty, beats the one in the environment and in the client's config.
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
	env := variables(pathVariables, fromAnyFolder)
	maps.Copy(env, variables(settingVariables, asItIs))
	if backend != "" {
		env[backendVariable] = backend
	}
	r := &Registration{
		Client: strings.TrimSuffix(strings.TrimSuffix(strings.ToLower(client), "-code"), "-cli"), Warnings: []string{},
		program: program, section: "mcpServers", entry: entry{Command: program, Args: []string{"serve"}, Env: env},
		backendGiven: backend != "",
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
		maps.Copy(env, variables(agentVariables, byName))
	case "antigravity":
		r.File = filepath.Join(home, ".gemini", "config", "mcp_config.json")
	default:
		return nil, fmt.Errorf("the client must be one of %s, not %q", strings.Join(Clients(), ", "), client)
	}
	text, err := r.addTo(nil)
	r.Text = strings.TrimSpace(string(text))
	return r, err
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
