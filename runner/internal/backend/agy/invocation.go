package agy

import (
	"cmp"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"time"
	"unicode"

	"github.com/coppice/coppice/runner/internal/agentconfig"
	"github.com/coppice/coppice/runner/internal/backend"
	"github.com/coppice/coppice/runner/internal/text"
)

const (
	// agy silently drops what comes after about 192,000 bytes.
	maxPromptOnStdin = 190_000
	// Linux caps one argument at 131,071 bytes.
	maxArgument = 131_000
	// noLimit stands in for 0, whose meaning before agy 1.2.6 is not known.
	noLimit = 365 * 24 * time.Hour
)

type invocation struct {
	argv     []string
	stdin    string
	warnings []string
	// settings is for the file at settingsPath, or nil.
	settings []byte
}

func settingsPath(r backend.Request) string { return filepath.Join(r.Scratch, "agy-settings.json") }

// set joins a flag to its value, so that no value can be read as a flag.
func (call *invocation) set(flag, value string) {
	if value != "" {
		call.argv = append(call.argv, "--"+flag+"="+value)
	}
}

// invocation calls outline with the room that the prompt leaves.
func (c cli) invocation(r backend.Request, defaultEffort bool, outline func(room int) string) (invocation, error) {
	if err := r.RepoConfig.For(agentconfig.Agy).Refusal(c.Name); err != nil {
		return invocation{}, err
	}
	user, err := readSettings(c.Program)
	if err != nil {
		return invocation{}, err
	}
	call := invocation{argv: slices.Concat([]string{c.path}, user.args)}
	effort, err := effortFor(r, defaultEffort && c.has("effort"))
	if err != nil {
		return call, err
	}
	call.set("output-format", "stream-json")
	call.set("conversation", r.ConversationID)
	call.set("agent", r.Agent)
	call.set("model", r.Model)
	call.set("effort", effort)
	call.set("project", r.Project)
	call.set("json-schema", string(r.OutputSchema))
	// Up to 1.2.9 the working directory is no workspace unless it is added.
	call.set("add-dir", r.Dir)
	call.set("print-timeout", cmp.Or(r.WallLimit, noLimit).String())
	if r.Sandbox {
		call.argv = append(call.argv, "--sandbox")
	}
	if err := c.setPermissions(&call, r, user); err != nil {
		return call, err
	}
	return call, c.setPrompt(&call, r, outline)
}

func effortFor(r backend.Request, withDefault bool) (string, error) {
	_, tier := backend.SplitTier(r.Model)
	switch {
	case tier != "" && r.Effort != "" && tier != r.Effort:
		return "", fmt.Errorf("effort: %q conflicts with model %q, which has its own; leave effort out or choose another model", r.Effort, r.Model)
	case tier != "":
		return "", nil
	case r.Effort != "" || !withDefault:
		return r.Effort, nil
	case r.ReadOnly:
		return "low", nil
	}
	return "medium", nil
}

func (c cli) setPermissions(call *invocation, r backend.Request, user userSettings) error {
	switch {
	case c.has("settings"):
		call.settings = user.flagWith(settingsFor(r.Policy, r.Sandbox, user.Permissions))
		call.set("settings", settingsPath(r))
	case len(r.AllowCommands) > 0:
		return errors.New("allow_commands: this agy has no --settings flag; update it, or use auto_approve")
	default:
		for _, dir := range r.AddDirs {
			call.set("add-dir", dir)
		}
		if !r.AutoApprove {
			call.warnings = append(call.warnings, "this agy has no --settings flag, so it can be allowed no command, not even to list or search; update it")
		}
	}
	if !r.ReadOnly {
		call.set("mode", cmp.Or(r.Mode, "accept-edits"))
	} else if !c.has("settings") {
		call.set("mode", "plan")
	}
	if r.AutoApprove && (!r.ReadOnly || !c.has("settings")) {
		call.argv = append(call.argv, "--dangerously-skip-permissions")
	}
	return nil
}

func (c cli) advice(r backend.Request) string {
	switch {
	case r.RunsAnything():
		return ""
	case !c.has("settings"):
		return "Use your file tools, not the shell: every command is refused."
	case r.Sandbox && !r.ReadOnly:
		return "Your shell commands run in a sandbox. One that it stops cannot be approved, so work around it or say so."
	}
	return r.Advice()
}

func (c cli) setPrompt(call *invocation, r backend.Request, outline func(room int) string) error {
	r.OutputSchema = nil // agy has a flag for it
	prompt, limit := r.Message(c.advice(r)), maxArgument
	if c.has("input-format") {
		limit = maxPromptOnStdin
	}
	if len(prompt) > limit {
		return fmt.Errorf("prompt: with its context it is %d bytes, and agy takes %d; put the bulk in a file and name that", len(prompt), limit)
	}
	prompt = r.Message(c.advice(r) + outline(limit-len(prompt)))
	if strings.ContainsFunc(prompt, isStripped) {
		call.warnings = append(call.warnings, "the prompt holds control or zero-width characters, which agy removes")
	}
	if !c.has("input-format") {
		call.argv = append(call.argv, "-p", prompt)
		return nil
	}
	type message struct {
		Content string `json:"content"`
	}
	call.set("input-format", "stream-json")
	call.stdin = string(text.JSON(struct {
		Event   string  `json:"event"`
		Message message `json:"message"`
	}{"user", message{prompt}})) + "\n"
	return nil
}

func isStripped(r rune) bool {
	return unicode.IsControl(r) && !strings.ContainsRune("\t\r\n", r) || strings.ContainsRune("\u200b\u200c\u200d\u2060\ufeff", r)
}
