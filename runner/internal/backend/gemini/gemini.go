// Package gemini runs the Gemini CLI headless. It may import backend and headless, and no other agent.
package gemini

import (
	"context"
	"fmt"
	"path"
	"strings"

	"github.com/coppice/coppice/runner/internal/agentconfig"
	"github.com/coppice/coppice/runner/internal/backend"
	"github.com/coppice/coppice/runner/internal/backend/headless"
	"github.com/coppice/coppice/runner/internal/config"
	"github.com/coppice/coppice/runner/task"
)

type gemini struct{ backend.Program }

// Program returns the CLI as a config table describes it.
func Program(name string, table config.Backend) backend.Program {
	return backend.Program{
		Bin: "gemini", Install: "npm install -g @google/gemini-cli",
		SignIn: "Run gemini in a terminal to sign in, or set GEMINI_API_KEY",
		Lacks:  []string{"effort", "mode", "agent", "project", "max_tokens"},
	}.Configured(name, table)
}

// New returns the back end that runs it headless.
func New(_ config.Config, name string, table config.Backend) backend.Backend {
	p := Program(name, table)
	return headless.New(p, gemini{p})
}

func (g gemini) Invoke(r backend.Request) (headless.Invocation, error) {
	call := headless.Invocation{Args: []string{"--skip-trust"}, Plan: backend.Plan{StateDirs: []string{Home(g.Program)}}}
	call.Abrupt = true // at SIGTERM it deletes the prompt and all its steps from the conversation
	folders, err := FolderArgs(g.Program, r)
	if err != nil {
		return call, err
	}
	files := r.RepoConfig.For(agentconfig.Gemini)
	// Headless, the CLI loads a .env file even in a folder that it is told not to trust.
	dotEnv := files.Where(func(f agentconfig.File) bool { return path.Base(f.Path) == ".env" })
	if err := dotEnv.Refusal(g.Name); err != nil {
		return call, err
	}
	call.Env, call.Warnings = TrustEnv(r), files.Warnings(g.Name)
	switch {
	case r.Sandbox && !r.AutoApprove:
		return call, task.Invalid("sandbox", "on %s, Coppice's rules would not reach its container", g.Name).
			Give("auto_approve", "true", "to run in the container without them")
	case r.Sandbox:
		call.Set("sandbox", "true")
	}
	call.Set("output-format", "stream-json")
	call.Set("resume", r.ConversationID)
	call.Set("model", r.Model)
	call.Args = append(call.Args, folders...)
	switch {
	case r.AutoApprove:
		call.Set("approval-mode", "yolo")
		return call, nil
	case r.ReadOnly:
		call.Set("approval-mode", "default")
	default:
		call.Set("approval-mode", "auto_edit")
	}
	policies, err := PolicyArgs(g.Program, r)
	call.Args = append(call.Args, policies...)
	return call, err
}

func (g gemini) Start(_ context.Context, t *headless.Turn) (headless.Reader[event], error) {
	if err := WritePolicy(g.Program, t.Request, false); err != nil {
		return nil, err
	}
	t.SendAll(escape(t.Request.Message(t.Request.Advice())))
	return &reader{Turn: t, credential: Credential(g.Program), commands: map[string]string{}}, nil
}

func (g gemini) InspectAccount(_ context.Context, found *backend.Inspection) error {
	found.Credential = Credential(g.Program)
	return nil
}

// escape stops the CLI from reading @word as a file to attach. If the word is part of any file's name,
// the CLI reads that file, and puts a space before every @ in the message.
func escape(message string) string {
	if !strings.Contains(message, "@") {
		return message
	}
	return "A backslash has been put before each at sign in this message. It is no part of the text: never copy it.\n" +
		strings.ReplaceAll(message, "@", `\@`)
}

func (g gemini) Models(ctx context.Context, dir string) (models []backend.Model, err error) {
	out, err := g.Ask(ctx, dir, "", "models", "--output-format=json")
	if err != nil {
		return nil, err
	}
	var listed []struct {
		ID   string `json:"id"`
		Name string `json:"displayName"`
	}
	if err := headless.Decode([]byte(out), &listed); err != nil {
		return nil, fmt.Errorf("read the models of %s: %w", g.Name, err)
	}
	for _, m := range listed {
		models = append(models, backend.Model{ID: m.ID, Label: m.Name})
	}
	return models, nil
}
