// Package claude runs Claude Code headless. It may import backend and headless, and no other agent.
package claude

import (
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
	"github.com/coppice/coppice/runner/task"
	"github.com/coppice/coppice/runner/text"
)

type claude struct{ backend.Program }

// New returns the back end that a config table describes.
func New(_ config.Config, name string, table config.Backend) backend.Backend {
	p := backend.Program{
		Bin: "claude", Install: "npm install -g @anthropic-ai/claude-code",
		SignIn: "Run claude in a terminal to sign in, or set ANTHROPIC_API_KEY",
		Lacks:  []string{"mode", "project"},
		Env:    []string{"CLAUDECODE="}, // the lead agent may be Claude Code too
	}.Configured(name, table)
	return headless.New(p, claude{p})
}

func (c claude) Invoke(r backend.Request) (headless.Invocation, error) {
	if r.Confined && r.Sandbox {
		return headless.Invocation{}, task.Invalid("sandbox", "that of %s cannot start in a confined task", c.Name).
			Give("confine", "false", "to use that sandbox")
	}
	call := headless.Invocation{
		Args: []string{"--print", "--verbose", "--replay-user-messages"},
		// Its sandbox cannot start under Landlock.
		Plan: backend.Plan{StateDirs: StateDirs(c.Program), Unconfinable: r.Sandbox, Steers: true, Forks: true},
	}
	call.Set("input-format", "stream-json")
	call.Set("output-format", "stream-json")
	call.Set("resume", r.ConversationID)
	if r.Fork != nil {
		call.Args = append(call.Args, "--fork-session")
		call.Set("resume", r.Fork.ConversationID)
		call.Set("resume-session-at", r.Fork.Mark)
	}
	call.Set("model", r.Model)
	call.Set("effort", r.Effort)
	call.Set("agent", r.Agent)
	call.Set("add-dir", r.Dirs()...)
	return call, c.setPermissions(&call, r)
}

// hello is the handshake of Claude Code's SDK, which costs no tokens.
const hello = `{"type":"control_request","request_id":"1","request":{"subtype":"initialize"}}`

func (claude) Start(_ context.Context, t *headless.Turn) (headless.Reader[event], error) {
	r := &reader{Turn: t, deniers: map[string]task.Denier{}, listed: map[string]bool{}, pending: map[string]string{}}
	t.Send(json.RawMessage(hello))
	r.send(backend.Message{Text: t.Request.Message(t.Request.Advice())})
	return r, nil
}

// StateDirs returns where Claude Code keeps its own files.
func StateDirs(p backend.Program) []string {
	cache := filepath.Join(p.Folder("XDG_CACHE_HOME", ".cache"), "claude-cli-nodejs")
	file := filepath.Join(p.Folder("CLAUDE_CONFIG_DIR", ""), ".claude.json")
	return append([]string{p.Folder("CLAUDE_CONFIG_DIR", ".claude"), cache}, backend.Existing(file)...)
}

// A helloReply is the only way to list Claude Code's models and agents.
type helloReply struct {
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

func (c claude) handshake(ctx context.Context, dir string) (helloReply, error) {
	out, err := c.Ask(ctx, dir, hello+"\n", "--print", "--verbose", "--strict-mcp-config", "--no-session-persistence",
		"--input-format=stream-json", "--output-format=stream-json")
	if err != nil {
		return helloReply{}, err
	}
	for line := range strings.Lines(out) {
		var reply event
		if headless.Decode([]byte(line), &reply) == nil && reply.Response.Response != nil {
			return *reply.Response.Response, nil
		}
	}
	return helloReply{}, fmt.Errorf("%s gave no list: %s", c.Name, text.Line(out, 200))
}

func (c claude) Models(ctx context.Context, dir string) (models []backend.Model, err error) {
	o, err := c.handshake(ctx, dir)
	for _, m := range o.Models {
		models = append(models, backend.Model{ID: m.Value, Label: m.Name, Efforts: m.Efforts})
	}
	return models, err
}

func (c claude) Agents(ctx context.Context, dir string) (string, error) {
	o, err := c.handshake(ctx, dir)
	var names []string
	for _, agent := range o.Agents {
		names = append(names, agent.Name)
	}
	return strings.Join(names, "\n"), err
}

func (c claude) InspectAccount(ctx context.Context, found *backend.Inspection) error {
	_, err := c.Ask(ctx, os.TempDir(), "", "auth", "status")
	found.SignedIn = new(err == nil)
	if err != nil {
		return errors.New(c.SignIn)
	}
	if reply, err := c.handshake(ctx, os.TempDir()); err == nil {
		found.Credential = reply.Account.credential()
	}
	return nil
}
