package agy

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"
	"unicode"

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
}

// set joins a flag to its value, so that no value can be read as a flag.
func (call *invocation) set(flag, value string) {
	if value != "" {
		call.argv = append(call.argv, "--"+flag+"="+value)
	}
}

func (c cli) invocation(r backend.Request, defaultEffort bool) (invocation, error) {
	call := invocation{argv: slices.Concat([]string{c.path}, c.Args)}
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
	for _, dir := range append([]string{r.Dir}, r.AddDirs...) {
		call.set("add-dir", dir)
	}
	call.set("print-timeout", cmp.Or(r.WallLimit, noLimit).String())
	if r.Sandbox {
		call.argv = append(call.argv, "--sandbox")
	}
	if err := c.setPermissions(&call, r); err != nil {
		return call, err
	}
	return call, c.setPrompt(&call, r)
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

// settings is the JSON of --settings. agy exits on a key that it does not know.
type settings struct {
	AgentMode            *string `json:"agentMode,omitempty"`
	ToolPermission       string  `json:"toolPermission,omitempty"`
	ArtifactReviewPolicy string  `json:"artifactReviewPolicy,omitempty"`
	Permissions          struct {
		Allow []string `json:"allow"`
		Deny  []string `json:"deny,omitempty"`
	} `json:"permissions"`
}

func (c cli) setPermissions(call *invocation, r backend.Request) error {
	var s settings
	s.Permissions.Allow = []string{}
	if !c.has("settings") {
		r.Check = ""
	}
	prefixes, err := r.Commands()
	if err != nil {
		return err
	}
	for _, prefix := range prefixes {
		s.Permissions.Allow = append(s.Permissions.Allow, "command("+prefix+")")
	}
	allows := len(prefixes) > 0
	switch {
	case allows && !c.has("settings"):
		return errors.New("allow_commands: this agy has no --settings flag; update it, or use auto_approve")
	case r.ReadOnly && allows && r.AutoApprove:
		return errors.New("auto_approve: together with allow_commands it would let a read-only task run any command; leave one out")
	case r.ReadOnly && c.has("settings"):
		// An empty agentMode turns off Auto, which edits unasked.
		s.AgentMode, s.ToolPermission, s.ArtifactReviewPolicy = new(""), "request-review", "always-proceed"
		s.Permissions.Deny = []string{"write_file(*)", "mcp(*)"}
		if !allows {
			s.Permissions.Deny = append(s.Permissions.Deny, "command(*)")
		}
		call.set("settings", string(text.JSON(s)))
	case r.ReadOnly:
		call.set("mode", "plan")
		call.warnings = append(call.warnings, "this agy has no --settings flag, so the task runs in plan mode, which does not stop every write; the audit will show any")
	default:
		call.set("mode", cmp.Or(r.Mode, "accept-edits"))
		if allows {
			call.set("settings", string(text.JSON(s)))
		}
	}
	if r.AutoApprove {
		call.argv = append(call.argv, "--dangerously-skip-permissions")
	}
	return nil
}

func (c cli) setPrompt(call *invocation, r backend.Request) error {
	r.OutputSchema = nil // agy has a flag for it
	prompt, limit := r.Message(r.ShellAdvice()), maxArgument
	if c.has("input-format") {
		limit = maxPromptOnStdin
	}
	if len(prompt) > limit {
		return fmt.Errorf("prompt: with its context it is %d bytes, and agy takes %d; put the bulk in a file and name that", len(prompt), limit)
	}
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
