package agy

import (
	"cmp"
	"errors"
	"fmt"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"time"
	"unicode"

	"github.com/coppice/coppice/runner/internal/backend"
	"github.com/coppice/coppice/runner/internal/text"
	"github.com/coppice/coppice/runner/task"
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
	call := invocation{argv: []string{c.path}}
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

var modelTier = regexp.MustCompile(`(?i)(?:-| \()(low|medium|high|xhigh|max)\)?$`)

func effortFor(r backend.Request, withDefault bool) (string, error) {
	tier := modelTier.FindStringSubmatch(r.Model)
	switch {
	case tier != nil && r.Effort != "" && !strings.EqualFold(tier[1], r.Effort):
		return "", fmt.Errorf("effort: %q conflicts with model %q, which has its own; leave effort out or choose another model", r.Effort, r.Model)
	case tier != nil:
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
	if c.has("settings") {
		r.AllowCommands = slices.Concat(r.AllowCommands, checkPrefixes(r.Check))
	}
	for _, prefix := range r.AllowCommands {
		if prefix != "*" && strings.ContainsAny(prefix, "()*\n") {
			return fmt.Errorf("allow_commands: %q must be a plain prefix such as \"go test\", without ( ) or *", prefix)
		}
		s.Permissions.Allow = append(s.Permissions.Allow, "command("+prefix+")")
	}
	allows := len(r.AllowCommands) > 0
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
	// With the briefing first, a prompt that starts with / or -- is only text.
	prompt, limit := r.Briefing+"\n\n"+r.Prompt, maxArgument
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

var commandSeparator = regexp.MustCompile(`&&|\|\|?|;|\n`)

// remedy finds the narrowest permission that covers what was denied.
func (c cli) remedy(denied []task.DeniedAction) (remedy backend.Remedy) {
	for _, d := range denied {
		prefixes := commandPrefixes(d.Target)
		switch {
		case d.Action == "command" && len(prefixes) > 0 && c.has("settings"):
			remedy.AllowCommands = append(remedy.AllowCommands, prefixes...)
		case d.Action == "read_file" && filepath.IsAbs(d.Target):
			remedy.AddDirs = append(remedy.AddDirs, filepath.Dir(d.Target))
		default:
			remedy.AutoApprove = true
		}
	}
	return remedy
}

// checkPrefixes allows a check only whole: cut at a quote, sh -c '…' would allow anything.
func checkPrefixes(check string) []string {
	if strings.ContainsAny(check, unruly) {
		return nil
	}
	return commandPrefixes(check)
}

// unruly are the characters that a rule cannot hold.
const unruly = "()*\"'`$<>"

// commandPrefixes returns, for each command of a shell line, its words up to the
// first that a rule cannot hold.
func commandPrefixes(line string) (prefixes []string) {
	if quote := strings.IndexAny(line, "\"'`"); quote >= 0 && commandSeparator.MatchString(line[quote:]) {
		return nil // only a shell could say where these commands end
	}
	for _, command := range commandSeparator.Split(line, -1) {
		words := strings.Fields(command)
		if end := slices.IndexFunc(words, func(word string) bool { return strings.ContainsAny(word, unruly) }); end >= 0 {
			words = words[:end]
		}
		if len(words) == 0 && strings.TrimSpace(command) != "" {
			return nil
		}
		if len(words) > 0 {
			prefixes = append(prefixes, strings.Join(words, " "))
		}
	}
	return prefixes
}
