// Package claude runs Claude Code headless.
package claude

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/coppice/coppice/runner/internal/backend"
	"github.com/coppice/coppice/runner/internal/backend/headless"
	"github.com/coppice/coppice/runner/internal/config"
	"github.com/coppice/coppice/runner/internal/text"
)

type claude struct{ backend.Program }

// New returns the back end that a config table describes.
func New(_ config.Config, name string, table config.Backend) (backend.Backend, error) {
	p := backend.Program{
		Bin: "claude", Install: "npm install -g @anthropic-ai/claude-code", SignIn: "Run claude in a terminal to sign in, or set ANTHROPIC_API_KEY",
		Env: []string{"CLAUDECODE="}, // the lead agent may be Claude Code too
	}.Configured(name, table)
	return headless.New(p, claude{p}), nil
}

type settings struct {
	Permissions struct {
		Allow []string `json:"allow,omitempty"`
	} `json:"permissions,omitzero"`
	Sandbox struct {
		Enabled bool `json:"enabled"`
		// Without this it warns and runs commands bare.
		FailIfUnavailable bool `json:"failIfUnavailable"`
		// AutoAllow would let a read-only task's commands write.
		AutoAllow bool `json:"autoAllowBashIfSandboxed"`
		Escapable bool `json:"allowUnsandboxedCommands"`
	} `json:"sandbox,omitzero"`
}

func (c claude) Invoke(r backend.Request) (headless.Invocation, error) {
	call := headless.Invocation{Args: []string{"--print", "--verbose"}, Message: verbatim(r.Message(r.ShellAdvice())), StateDirs: c.stateDirs()}
	prefixes, err := r.Commands()
	if err := cmp.Or(r.Refuse(c.Name, "mode", "project"), err); err != nil {
		return call, err
	}
	if r.Confined && r.Sandbox {
		return call, fmt.Errorf("sandbox: that of %s cannot start under confine; leave one out", c.Name)
	}
	call.Set("input-format", "stream-json")
	call.Set("output-format", "stream-json")
	call.Set("resume", r.ConversationID)
	call.Set("model", r.Model)
	call.Set("effort", r.Effort)
	call.Set("agent", r.Agent)
	call.Set("add-dir", r.Dirs()...)
	// Either would make a worktree in the user's checkout, and work there.
	call.Set("disallowed-tools", "EnterWorktree,ExitWorktree,Agent(isolation:worktree)")
	switch {
	case r.ReadOnly:
		// Removing the tools holds whatever the user's own rules allow.
		tools := "Read,Grep,Glob,WebFetch,WebSearch"
		if len(prefixes) > 0 {
			tools += ",Bash"
		}
		call.Args = append(call.Args, "--permission-mode=dontAsk", "--strict-mcp-config", "--tools="+tools)
	case r.AutoApprove:
		call.Args = append(call.Args, "--dangerously-skip-permissions")
	default:
		call.Set("permission-mode", "acceptEdits")
	}
	var s settings
	s.Sandbox.Enabled, s.Sandbox.FailIfUnavailable = r.Sandbox, r.Sandbox
	for _, prefix := range prefixes {
		rule := "Bash(" + prefix + ":*)"
		if prefix == "*" {
			rule = "Bash"
		}
		s.Permissions.Allow = append(s.Permissions.Allow, rule)
	}
	if r.Sandbox || len(prefixes) > 0 {
		call.Set("settings", string(text.JSON(s)))
	}
	return call, nil
}

// verbatim keeps Claude Code from reading the files that an @ seems to mention, wherever
// they are.
func verbatim(message string) string {
	return fmt.Sprintf(`{"type":"user","client_composed":true,"message":{"role":"user","content":%s}}`+"\n", text.JSON(message))
}

func (c claude) stateDirs() []string {
	dirs := []string{c.Place("CLAUDE_CONFIG_DIR", ".claude"), filepath.Join(c.Place("XDG_CACHE_HOME", ".cache"), "claude-cli-nodejs")}
	if file := filepath.Join(c.Place("CLAUDE_CONFIG_DIR", ""), ".claude.json"); exists(file) {
		dirs = append(dirs, file)
	}
	return dirs
}

func exists(path string) bool {
	_, err := os.Lstat(path)
	return err == nil
}

// An offer is Claude Code's reply to the handshake of its SDK, which costs no tokens.
// It has no command for either list.
type offer struct {
	Models []struct {
		Value   string   `json:"value"`
		Name    string   `json:"displayName"`
		Efforts []string `json:"supportedEffortLevels"`
	} `json:"models"`
	Agents []struct {
		Name string `json:"name"`
	} `json:"agents"`
}

func (c claude) offer(ctx context.Context, dir string) (offer, error) {
	const hello = `{"type":"control_request","request_id":"1","request":{"subtype":"initialize"}}` + "\n"
	out, err := c.Ask(ctx, dir, hello, "--print", "--verbose", "--strict-mcp-config", "--no-session-persistence", "--input-format=stream-json", "--output-format=stream-json")
	for line := range strings.Lines(out) {
		var reply struct {
			Response struct {
				Response *offer `json:"response"`
			} `json:"response"`
		}
		if headless.Decode([]byte(line), &reply) == nil && reply.Response.Response != nil {
			return *reply.Response.Response, nil
		}
	}
	return offer{}, cmp.Or(err, fmt.Errorf("%s gave no list: %s", c.Name, text.Line(out, 200)))
}

func (c claude) Models(ctx context.Context, dir string) (models []backend.Model, err error) {
	o, err := c.offer(ctx, dir)
	for _, m := range o.Models {
		models = append(models, backend.Model{ID: m.Value, Label: m.Name, Efforts: m.Efforts})
	}
	return models, err
}

func (c claude) Agents(ctx context.Context, dir string) (string, error) {
	o, err := c.offer(ctx, dir)
	var names []string
	for _, agent := range o.Agents {
		names = append(names, agent.Name)
	}
	return strings.Join(names, "\n"), err
}

func (c claude) Inspect(ctx context.Context) backend.Inspection {
	found := c.Program.Inspect(ctx)
	if found.Problem == nil {
		_, err := c.Ask(ctx, os.TempDir(), "", "auth", "status")
		found.SignedIn = new(err == nil)
		if err != nil {
			found.Problem = errors.New(c.SignIn)
		}
	}
	return found
}
