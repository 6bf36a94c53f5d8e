package acp

import (
	"context"
	"slices"

	sdk "github.com/coder/acp-go-sdk"

	"github.com/coppice/coppice/runner/internal/agentconfig"
	"github.com/coppice/coppice/runner/internal/backend"
	"github.com/coppice/coppice/runner/internal/backend/opencode"
	"github.com/coppice/coppice/runner/task"
)

// permit answers a request for permission. It never picks "always", after which the agent would not ask again.
func (c *client) permit(ctx context.Context, request sdk.RequestPermissionRequest) sdk.RequestPermissionOutcome {
	c.mu.Lock()
	defer c.mu.Unlock()
	if isClosed(c.cancelled) {
		return sdk.NewRequestPermissionOutcomeCancelled()
	}
	if isQuestion(request) {
		return c.askChoice(ctx, request)
	}
	known, outside := c.learnRequest(request.ToolCall)
	key := string(request.ToolCall.ToolCallId)
	c.recorder.Begin(key, known.step(c.request))
	known.asked, c.hasPrompt = true, true // the recorder tells the host at the first step
	choice := optionOfKind(request, sdk.PermissionOptionKindAllowOnce)
	var answer backend.Answer
	switch {
	case choice < 0, !c.prompted:
	case known.allowed(c.request) && (!outside || c.request.AutoApprove):
		answer.Allow = true
	case known.kind != sdk.ToolKindSwitchMode:
		answer = c.askAbout(ctx, known)
	}
	if isClosed(c.cancelled) || ctx.Err() != nil {
		return sdk.NewRequestPermissionOutcomeCancelled()
	}
	if !answer.Allow {
		known.refused, choice = true, optionOfKind(request, sdk.PermissionOptionKindRejectOnce)
		c.refuse(key, answer)
	}
	if choice < 0 {
		return sdk.NewRequestPermissionOutcomeCancelled()
	}
	return sdk.NewRequestPermissionOutcomeSelected(request.Options[choice].OptionId)
}

func optionOfKind(request sdk.RequestPermissionRequest, kind sdk.PermissionOptionKind) int {
	return slices.IndexFunc(request.Options, func(o sdk.PermissionOption) bool { return o.Kind == kind })
}

// learnRequest is learn for a request. OpenCode first asks for leave to go outside its folder, under the call's
// id but with no kind of its own, and names the folder that the file is in.
func (c *client) learnRequest(u sdk.ToolCallUpdate) (known *call, outside bool) {
	kind, _ := u.Kind.Value()
	if before := c.calls[u.ToolCallId]; before != nil && kind == sdk.ToolKindOther && before.kind != kind &&
		c.program.kind == agentconfig.OpenCode {
		return c.learn(sdk.ToolCallUpdate{ToolCallId: u.ToolCallId, RawInput: u.RawInput}), true
	}
	return c.learn(u), false
}

// askAbout has the host decide on each part of a call that the policy does not allow.
func (c *client) askAbout(ctx context.Context, k *call) backend.Answer {
	line, dir := k.command(), k.input.Folder()
	for _, step := range k.needs(c.request) {
		if slices.Contains(k.approved, step) {
			continue
		}
		answer := c.ask(ctx, backend.Asking{Action: c.request.Denial(step, task.ByApproval), Dir: dir})
		if !answer.Allow {
			return answer
		}
		k.approved = append(k.approved, step)
	}
	if k.kind == sdk.ToolKindExecute && c.program.kind == agentconfig.OpenCode {
		if err := opencode.Approve(c.request, line); err != nil {
			c.recorder.Warn("a command that was allowed could not be let through: " + err.Error())
			return backend.Answer{}
		}
	}
	return backend.Answer{Allow: true}
}

// ask is Host.Ask. It lets go of the lock meanwhile, so that the agent's output is still read.
func (c *client) ask(ctx context.Context, a backend.Asking) backend.Answer {
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	go func(cancelled <-chan struct{}) {
		select {
		case <-cancelled:
			stop()
		case <-ctx.Done():
		}
	}(c.cancelled)
	c.asking.Add(1)
	defer c.asking.Done()
	c.mu.Unlock()
	defer c.mu.Lock()
	return c.host.Ask(ctx, a)
}

// refuse records a denial. The protocol cannot carry the reason, so that waits for a prompt to carry on.
func (c *client) refuse(key string, answer backend.Answer) {
	c.recorder.Deny(key, "refused by Coppice", task.ByApproval)
	if answer.Text != "" && answer.Text != backend.Refusal && !slices.Contains(c.untold, answer) {
		c.untold = append(c.untold, answer)
	}
}
