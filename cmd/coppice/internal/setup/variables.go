package setup

import (
	"os"
	"path/filepath"
	"strings"
)

const backendVariable = "COPPICE_BACKEND"

var (
	// pathVariables are written out, so that a client started from a desktop finds the same tasks.
	pathVariables = []string{
		"COPPICE_HOME", "COPPICE_CONFIG", "XDG_STATE_HOME", "XDG_CONFIG_HOME", "AGY_BIN", "AGY_MCP_STATE_DIR", "AGY_MCP_ROOT",
	}
	// settingVariables are written out, so that the user's back end and limits hold in every client.
	settingVariables = []string{
		backendVariable, "COPPICE_MAX_PARALLEL",
		"AGY_MCP_DENY_AUTO_APPROVE", "AGY_MCP_RETENTION_DAYS", "AGY_MCP_IDLE_TIMEOUT_MS", "AGY_MCP_PRINT_TIMEOUT_MS",
	}
	// agentVariables are passed on by name alone, for the clients that would withhold them.
	agentVariables = []string{
		"ANTHROPIC_API_KEY", "CLAUDE_CODE_OAUTH_TOKEN", "OPENAI_API_KEY", "GEMINI_API_KEY", "GOOGLE_API_KEY",
		"SSH_AUTH_SOCK", "DBUS_SESSION_BUS_ADDRESS", "XDG_RUNTIME_DIR", "HTTPS_PROXY", "NO_PROXY",
	}
)

// variables returns a value for each of names that is set in the environment. convert makes it
// from the variable's own, and returns "" to leave the variable out.
func variables(names []string, convert func(name, value string) string) map[string]string {
	set := map[string]string{}
	for _, name := range names {
		value := strings.TrimSpace(os.Getenv(name))
		if value == "" {
			continue
		}
		if value = convert(name, value); value != "" {
			set[name] = value
		}
	}
	return set
}

func asItIs(_, value string) string { return value }

// byName has the Gemini CLI take the value from its own environment.
func byName(name, _ string) string { return "$" + name }

// fromAnyFolder returns a path that means the same to a server in any folder as it does to this process.
func fromAnyFolder(name, path string) string {
	switch {
	case strings.HasPrefix(name, "XDG_") && !filepath.IsAbs(path):
		return "" // the XDG rules ignore it
	case path == "~", strings.HasPrefix(path, "~/"), name == "AGY_BIN" && filepath.Base(path) == path:
		return path
	}
	absolute, _ := filepath.Abs(path)
	return absolute
}
