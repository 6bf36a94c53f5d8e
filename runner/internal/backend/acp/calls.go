package acp

import (
	"cmp"
	"encoding/json"
	"slices"
	"strings"

	sdk "github.com/coder/acp-go-sdk"

	"github.com/coppice/coppice/runner/internal/agentconfig"
	"github.com/coppice/coppice/runner/internal/backend"
	"github.com/coppice/coppice/runner/internal/backend/agy"
	"github.com/coppice/coppice/runner/internal/backend/opencode"
)

// A call is all that is known so far of a tool call.
type call struct {
	id     sdk.ToolCallId
	kind   sdk.ToolKind
	title  string
	input  backend.ToolInput
	paths  []string
	output string
	// asked is set once the agent has asked for permission, and refused if Coppice said no.
	asked, refused bool
	hasInput       bool
	// approved has what the host has allowed, since an agent may ask twice about one call.
	approved []backend.StepStart
}

func (c *client) update(u sdk.SessionUpdate) {
	switch {
	case u.AgentMessageChunk != nil && u.AgentMessageChunk.Content.Text != nil:
		if id := u.AgentMessageChunk.MessageId; id != nil && *id != c.speech {
			c.speech = *id
			c.recorder.EndMessage()
		}
		c.say(u.AgentMessageChunk.Content.Text.Text)
	case u.ToolCall != nil:
		c.failure = ""
		c.modelReplied()
		t := u.ToolCall
		c.advance(t.ToolCallId, c.learn(sdk.ToolCallUpdate{
			ToolCallId: t.ToolCallId, Kind: sdk.PatchSet(t.Kind), Title: sdk.PatchSet(t.Title),
			RawInput: sdk.PatchSet(t.RawInput), Locations: sdk.PatchSet(t.Locations), Content: sdk.PatchSet(t.Content),
		}), t.Status)
	case u.ToolCallUpdate != nil:
		t := u.ToolCallUpdate
		status, _ := t.Status.Value()
		c.advance(t.ToolCallId, c.learn(sdk.ToolCallUpdate{
			ToolCallId: t.ToolCallId, Kind: t.Kind, Title: t.Title,
			RawInput: t.RawInput, Locations: t.Locations, Content: t.Content,
		}), status)
	case u.UsageUpdate != nil && u.UsageUpdate.Cost != nil && u.UsageUpdate.Cost.Currency == "USD":
		c.cost = u.UsageUpdate.Cost.Amount
	}
}

func (c *client) say(piece string) {
	if c.program.kind == agentconfig.Agy && strings.TrimSpace(piece) != "" {
		if c.failure, c.failureText = agy.SpokenFailure(piece); c.failure != "" {
			c.recorder.Note(c.failureText)
			return
		}
	}
	c.modelReplied()
	c.recorder.Say(piece)
}

// learn merges an update into what is known of its call.
func (c *client) learn(u sdk.ToolCallUpdate) *call {
	known := cmp.Or(c.calls[u.ToolCallId], &call{id: u.ToolCallId})
	c.calls[u.ToolCallId] = known
	signal(c.inbox.news)
	kind, _ := u.Kind.Value()
	title, _ := u.Title.Value()
	known.kind, known.title = cmp.Or(kind, known.kind), cmp.Or(title, known.title)
	if input, _ := u.RawInput.Value(); len(input) > len("null") {
		known.hasInput, known.input.Command = true, ""
		_ = json.Unmarshal(input, &known.input)
	}
	paths := slices.Concat(known.paths, []string{known.input.File()})
	locations, _ := u.Locations.Value()
	for _, location := range locations {
		paths = append(paths, location.Path)
	}
	content, _ := u.Content.Value()
	for _, part := range content {
		if part.Diff != nil {
			paths = append(paths, part.Diff.Path)
		} else if part.Content != nil && part.Content.Content.Text != nil {
			known.output = part.Content.Content.Text.Text
		}
	}
	slices.Sort(paths)
	known.paths = slices.DeleteFunc(slices.Compact(paths), func(path string) bool { return path == "" })
	return known
}

// advance records a call's new status. It skips a pending call, whose arguments may still be missing.
func (c *client) advance(id sdk.ToolCallId, known *call, status sdk.ToolCallStatus) {
	if status == "" || status == sdk.ToolCallStatusPending {
		return
	}
	if !known.refused {
		c.recorder.Begin(string(id), known.step(c.request))
	}
	if status == sdk.ToolCallStatusInProgress {
		return
	}
	failure := ""
	if status == sdk.ToolCallStatusFailed {
		failure = known.output
	}
	if by := opencode.DeniedBy(failure, known.output); by != "" {
		c.recorder.Deny(string(id), known.output, by)
	} else {
		c.recorder.End(string(id), known.output, status == sdk.ToolCallStatusFailed)
	}
	if delete(c.calls, id); len(c.calls) == 0 {
		c.inbox.due = len(c.inbox.held)
	}
	if status == sdk.ToolCallStatusCompleted && !known.asked && known.writes() && !known.allowed(c.request) {
		c.recorder.Warn(c.program.Name + " wrote without asking first, so Coppice could not refuse it; " +
			"set the agent to ask before it edits")
	}
}

func (k *call) writes() bool {
	return k.kind == sdk.ToolKindEdit || k.kind == sdk.ToolKindDelete || k.kind == sdk.ToolKindMove
}

// command returns the call's shell line, or "" if its input has an unknown shape. The title is used only
// where the agent gives no input, as the Gemini CLI does.
func (k *call) command() string {
	if k.hasInput {
		return cmp.Or(k.input.Command, k.input.CommandLine)
	}
	return k.title
}

// step describes the call. Its target is the first path that may not be written, or else the first path.
func (k *call) step(r backend.Request) backend.StepStart {
	switch {
	case k.kind == sdk.ToolKindExecute:
		return backend.DescribeTool(string(k.kind), cmp.Or(k.command(), k.title))
	case isInteraction(k.id):
		return backend.DescribeTool("question", k.title)
	case k.kind == "" || k.kind == sdk.ToolKindOther:
		return backend.DescribeTool(cmp.Or(k.title, "tool"), k.input.Target())
	case len(k.paths) > 0:
		forbidden := slices.IndexFunc(k.paths, func(path string) bool { return !r.MayWrite(path) })
		return backend.DescribeTool(string(k.kind), k.paths[max(0, forbidden)])
	}
	return backend.DescribeTool(string(k.kind), cmp.Or(k.input.Target(), k.title))
}

func (k *call) allowed(r backend.Request) bool {
	all := func(may func(string) bool) bool {
		return !slices.ContainsFunc(k.paths, func(path string) bool { return !may(path) })
	}
	switch k.kind {
	case sdk.ToolKindEdit, sdk.ToolKindDelete, sdk.ToolKindMove:
		// An edit that names no file could be anywhere.
		return all(r.MayWrite) && (len(k.paths) > 0 || r.AutoApprove && len(r.Scope)+len(r.Protect) == 0)
	case sdk.ToolKindRead, sdk.ToolKindSearch:
		return all(r.MayRead)
	case sdk.ToolKindExecute:
		return r.MayRun(k.command(), k.input.Folder())
	case sdk.ToolKindThink:
		return true
	case sdk.ToolKindSwitchMode:
		return false // in another mode the agent may stop asking
	}
	return r.AutoApprove
}

// needs returns the actions to ask about, for a call that is not allowed: one for each file that it may not touch.
func (k *call) needs(r backend.Request) (steps []backend.StepStart) {
	may := r.MayRead
	switch {
	case k.kind == sdk.ToolKindExecute:
		return []backend.StepStart{backend.DescribeTool(string(k.kind), k.command())}
	case k.writes():
		may = r.MayWrite
	case k.kind != sdk.ToolKindRead && k.kind != sdk.ToolKindSearch:
		return []backend.StepStart{k.step(r)}
	}
	if len(k.paths) == 0 {
		return []backend.StepStart{backend.DescribeTool(string(k.kind), "")}
	}
	for _, path := range slices.DeleteFunc(slices.Clone(k.paths), may) {
		steps = append(steps, backend.DescribeTool(string(k.kind), path))
	}
	return steps
}
