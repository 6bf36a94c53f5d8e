package agy

import (
	"cmp"
	"path/filepath"
	"slices"
	"strings"
	"time"
	"unicode"

	"github.com/coppice/coppice/runner/internal/agentconfig"
	"github.com/coppice/coppice/runner/internal/backend"
	"github.com/coppice/coppice/runner/internal/backend/headless"
	"github.com/coppice/coppice/runner/task"
	"github.com/coppice/coppice/runner/text"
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
	headless.Invocation
	stdin string
	// settings is for the file at settingsPath, or nil.
	settings []byte
}

func settingsPath(r backend.Request) string { return filepath.Join(r.Scratch, "agy-settings.json") }

// invocation returns how to start a turn. It calls outline with the number of bytes that the prompt leaves free.
func (c cli) invocation(r backend.Request, defaultEffort bool, outline func(room int) string) (invocation, error) {
	if err := r.RepoConfig.For(agentconfig.Agy).Refusal(c.Name); err != nil {
		return invocation{}, err
	}
	user, err := readSettings(c.Program)
	if err != nil {
		return invocation{}, err
	}
	call := invocation{}
	// Its sandbox cannot start under Landlock.
	call.StateDirs, call.Unconfinable = StateDirs(), r.Sandbox
	effort, err := effortFor(r, defaultEffort && c.has("effort"))
	if err != nil {
		return call, err
	}
	call.Set("output-format", "stream-json")
	call.Set("conversation", r.ConversationID)
	call.Set("agent", r.Agent)
	call.Set("model", r.Model)
	call.Set("effort", effort)
	call.Set("project", r.Project)
	call.Set("json-schema", string(r.OutputSchema))
	// Up to 1.2.9 the working directory is no workspace unless it is added.
	call.Set("add-dir", r.Dir)
	call.Set("print-timeout", cmp.Or(r.WallLimit, noLimit).String())
	if r.Sandbox {
		call.Args = append(call.Args, "--sandbox")
	}
	if err := c.setPermissions(&call, r, user); err != nil {
		return call, err
	}
	err = c.setPrompt(&call, r, outline)
	call.Argv = slices.Concat([]string{c.path}, user.args, call.Args)
	return call, err
}

func effortFor(r backend.Request, withDefault bool) (string, error) {
	_, tier := backend.SplitTier(r.Model)
	switch {
	case tier != "" && r.Effort != "" && tier != r.Effort:
		return "", task.Invalid("effort",
			"%q conflicts with model %q, which has its own; leave it out or choose another model",
			r.Effort, r.Model)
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
		call.Set("settings", settingsPath(r))
	case len(r.AllowCommands) > 0:
		return task.Invalid("allow_commands", "this agy has no --settings flag; update it").
			Give("auto_approve", "true", "to allow every command")
	default: // this agy is too old to take rules
		call.Guard = task.GuardAudit // plan mode does not stop every write
		call.Set("add-dir", r.AddDirs...)
		if !r.AutoApprove {
			call.Warnings = append(call.Warnings,
				"this agy has no --settings flag, so it can be allowed no command, not even to list or search; update it")
		}
		if r.ReadOnly {
			call.Set("mode", "plan")
		}
	}
	if !r.ReadOnly {
		call.Set("mode", cmp.Or(r.Mode, "accept-edits"))
	}
	if r.AutoApprove && (!r.ReadOnly || !c.has("settings")) {
		call.Args = append(call.Args, "--dangerously-skip-permissions")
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
	advice := c.advice(r)
	if r.Ask {
		advice += questionAdvice
	}
	prompt, limit := r.Message(advice), maxArgument
	if c.has("input-format") {
		limit = maxPromptOnStdin
	}
	if len(prompt) > limit {
		return task.Invalid("prompt",
			"with its context it is %d bytes, and agy takes %d; put the bulk in a file and name that", len(prompt), limit)
	}
	prompt = r.Message(advice + outline(limit-len(prompt)))
	if strings.ContainsFunc(prompt, isStripped) {
		call.Warnings = append(call.Warnings, "the prompt holds control or zero-width characters, which agy removes")
	}
	if !c.has("input-format") {
		call.Args = append(call.Args, "-p", prompt)
		return nil
	}
	type message struct {
		Content string `json:"content"`
	}
	call.Set("input-format", "stream-json")
	call.stdin = string(text.JSON(struct {
		Event   string  `json:"event"`
		Message message `json:"message"`
	}{"user", message{prompt}})) + "\n"
	return nil
}

func isStripped(r rune) bool {
	return unicode.IsControl(r) && !strings.ContainsRune("\t\r\n", r) ||
		strings.ContainsRune("\u200b\u200c\u200d\u2060\ufeff", r)
}
