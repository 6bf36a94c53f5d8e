// Package claude runs Claude Code headless.
package claude

import (
	"cmp"
	"context"
	"encoding/json"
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

func (c claude) Invoke(r backend.Request) (headless.Invocation, error) {
	// Its sandbox cannot start under Landlock.
	call := headless.Invocation{Args: []string{"--print", "--verbose"}, StateDirs: StateDirs(c.Program), Unconfinable: r.Sandbox}
	if err := r.Refuse(c.Name, "mode", "project"); err != nil {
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
	return call, c.setPermissions(&call, r)
}

// hello is the handshake of Claude Code's SDK, which costs no tokens.
const hello = `{"type":"control_request","request_id":"1","request":{"subtype":"initialize"}}`

type userMessage struct {
	Type string `json:"type"`
	// Verbatim keeps Claude Code from reading the files that an @ seems to mention.
	Verbatim bool `json:"client_composed"`
	Message  struct {
		Role    string `json:"role"`
		Content string `json:"content"`
	} `json:"message"`
}

func (claude) Start(_ context.Context, t *headless.Turn) (headless.Reader, error) {
	prompt := userMessage{Type: "user", Verbatim: true}
	prompt.Message.Role, prompt.Message.Content = "user", t.Request.Message(t.Request.Advice())
	t.Send(json.RawMessage(hello), prompt)
	return &reader{Turn: t, refused: map[string]bool{}, ruledOut: map[string]bool{}, listed: map[string]bool{}}, nil
}

// StateDirs returns where Claude Code keeps its own files.
func StateDirs(p backend.Program) []string {
	dirs := []string{p.Place("CLAUDE_CONFIG_DIR", ".claude"), filepath.Join(p.Place("XDG_CACHE_HOME", ".cache"), "claude-cli-nodejs")}
	if file := filepath.Join(p.Place("CLAUDE_CONFIG_DIR", ""), ".claude.json"); exists(file) {
		dirs = append(dirs, file)
	}
	return dirs
}

func exists(path string) bool {
	_, err := os.Lstat(path)
	return err == nil
}

// An offer is Claude Code's reply to hello. It has no command for either list.
type offer struct {
	Account account `json:"account"`
	Models  []struct {
		Value   string   `json:"value"`
		Name    string   `json:"displayName"`
		Efforts []string `json:"supportedEffortLevels"`
	} `json:"models"`
	Agents []struct {
		Name string `json:"name"`
	} `json:"agents"`
}

func (c claude) offer(ctx context.Context, dir string) (offer, error) {
	out, err := c.Ask(ctx, dir, hello+"\n", "--print", "--verbose", "--strict-mcp-config", "--no-session-persistence", "--input-format=stream-json", "--output-format=stream-json")
	for line := range strings.Lines(out) {
		var reply event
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
		} else if o, err := c.offer(ctx, os.TempDir()); err == nil {
			found.Credential = o.Account.credential()
		}
	}
	return found
}
