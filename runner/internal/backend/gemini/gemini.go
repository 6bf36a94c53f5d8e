// Package gemini runs the Gemini CLI headless.
package gemini

import (
	"cmp"
	"context"
	"crypto/sha256"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/pelletier/go-toml/v2"

	"github.com/coppice/coppice/runner/internal/backend"
	"github.com/coppice/coppice/runner/internal/backend/headless"
	"github.com/coppice/coppice/runner/internal/config"
)

type gemini struct {
	backend.Program
	cacheDir string
}

// New returns the back end that a config table describes.
func New(c config.Config, name string, table config.Backend) (backend.Backend, error) {
	p := backend.Program{
		Bin: "gemini", Install: "npm install -g @google/gemini-cli", SignIn: "Run gemini in a terminal to sign in, or set GEMINI_API_KEY",
	}.Configured(name, table)
	return headless.New(p, gemini{p, filepath.Join(c.Home, "cache")}), nil
}

func (g gemini) Invoke(r backend.Request) (headless.Invocation, error) {
	home := filepath.Join(g.Place("GEMINI_CLI_HOME", ""), ".gemini")
	call := headless.Invocation{Args: []string{"--skip-trust"}, Message: escape(r.Message(r.ShellAdvice())), StateDirs: []string{home}}
	rules, err := policy(r)
	if err := cmp.Or(r.Refuse(g.Name, "effort", "mode", "agent", "project", "max_tokens"), err); err != nil {
		return call, err
	}
	dirs := r.Dirs()
	switch {
	case strings.Contains(strings.Join(dirs, "")+g.cacheDir, ","):
		return call, fmt.Errorf("add_dirs: %s splits a path at a comma, and one of these or COPPICE_HOME has one", g.Name)
	case r.Sandbox && !r.AutoApprove:
		return call, fmt.Errorf("sandbox: on %s it needs auto_approve, since Coppice's rules would not reach its container", g.Name)
	case r.Sandbox:
		call.Set("sandbox", "true")
	}
	call.Set("output-format", "stream-json")
	call.Set("resume", r.ConversationID)
	call.Set("model", r.Model)
	call.Set("include-directories", dirs...)
	if r.AutoApprove {
		call.Set("approval-mode", "yolo")
		return call, nil
	}
	if r.ReadOnly {
		call.Set("approval-mode", "default")
	} else {
		call.Set("approval-mode", "auto_edit")
	}
	file := filepath.Join(g.cacheDir, fmt.Sprintf("gemini-%x.toml", sha256.Sum256(rules)))
	// Naming a policy drops the user's own, unless they are named too.
	call.Set("policy", filepath.Join(home, "policies"), file)
	call.Files = map[string][]byte{file: rules}
	return call, nil
}

// escape keeps the CLI from taking an @ for a file's mention. If any word after one is
// part of some file's name, it reads that file, and puts a space before every @.
func escape(message string) string {
	if !strings.Contains(message, "@") {
		return message
	}
	return "A backslash has been put before each at sign in this message. It is no part of the text: never copy it.\n" + strings.ReplaceAll(message, "@", `\@`)
}

type rule struct {
	Tools    []string `toml:"toolName"`
	Prefixes []string `toml:"commandPrefix,omitempty"`
	Decision string   `toml:"decision"`
	Priority int      `toml:"priority"`
}

// policy always shuts plan mode: leaving it is approved unasked, and approves all that follows.
func policy(r backend.Request) ([]byte, error) {
	const shell = "run_shell_command"
	prefixes, err := r.Commands()
	if err != nil {
		return nil, err
	}
	rules := []rule{{Tools: []string{"enter_plan_mode", "exit_plan_mode"}, Decision: "deny", Priority: 999}}
	// An allowance yields to the user's own rules, but in a read-only task beats them all.
	allow := rule{Tools: []string{shell}, Prefixes: prefixes, Decision: "allow"}
	if r.ReadOnly {
		rules[0].Tools = append(rules[0].Tools, "write_file", "replace", "mcp_*")
		rules = append(rules, rule{Tools: []string{shell}, Decision: "deny", Priority: 998})
		allow.Priority = 999
	}
	if slices.Contains(prefixes, "*") {
		allow.Prefixes = nil
	}
	if len(prefixes) > 0 {
		rules = append(rules, allow)
	}
	return toml.Marshal(map[string][]rule{"rule": rules})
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

func (gemini) Agents(context.Context, string) (string, error) { return "", nil }
