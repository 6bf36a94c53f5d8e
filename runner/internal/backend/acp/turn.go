package acp

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"net/http"
	"strings"

	sdk "github.com/coder/acp-go-sdk"

	"github.com/coppice/coppice/runner/internal/agentconfig"
	"github.com/coppice/coppice/runner/internal/backend"
	"github.com/coppice/coppice/runner/internal/backend/agy"
	"github.com/coppice/coppice/runner/internal/proc"
	"github.com/coppice/coppice/runner/task"
	"github.com/coppice/coppice/runner/text"
)

func (c *client) converse(ctx context.Context) error {
	s, err := c.open(ctx)
	if err != nil {
		return err
	}
	if err := c.configure(ctx, s); err != nil {
		return err
	}
	conversation := string(s.ID)
	if c.session = s.ID; s.cannotResume {
		conversation = "" // so that the next turn is given the earlier prompts
	}
	c.mu.Lock()
	c.recorder.Open(conversation, c.credential, "protocol=acp")
	c.prompted, c.cancelled = true, ctx.Done()
	c.mu.Unlock()
	advice := c.request.Advice()
	if c.program.kind == agentconfig.Agy {
		advice += agy.Outline(ctx, c.request, c.host, math.MaxInt)
	}
	// A message that joined a session that cannot be resumed would be missing from the next turn.
	if c.inbox.method != "" && !s.cannotResume {
		defer c.host.Steer(c.post)()
	}
	// Not every agent can load a session again, so one that stops at a refusal carries on in this one.
	for request := c.request; ; advice = request.Advice() {
		replies, err := c.prompt(ctx, request.Message(advice))
		if err != nil {
			return err
		}
		stoppedAt := c.finish(replies)
		if stoppedAt == nil || ctx.Err() != nil {
			return nil
		}
		next, ok := c.host.CarryOn(*stoppedAt)
		if !ok {
			return nil
		}
		request.Prompt, request.Earlier = c.resume(next), nil
	}
}

// resume opens the turn again, and adds to the prompt for that what the model could not be told before.
func (c *client) resume(prompt string) string {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.recorder.Resume()
	for _, answer := range c.untold {
		if !strings.Contains(prompt, answer.Text) {
			prompt += "\n" + answer.Text
		}
	}
	c.prompted, c.untold = true, nil
	return prompt
}

// finish returns the denial that ended the prompt, if one did.
func (c *client) finish(replies []promptReply) *task.DeniedAction {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.prompted = false
	clear(c.calls)
	reason := stopReason(replies)
	c.confirmRest(reason)
	if reason == sdk.StopReasonEndTurn && c.failure == "" || c.program.kind == agentconfig.OpenCode {
		c.promptReceived()
	}
	c.recorder.Spend(totalUsage(replies))
	if c.cost > 0 {
		c.recorder.Spend(c.host.UsageSinceLast(task.Usage{CostUSD: c.cost}))
	}
	c.recorder.Finish()
	if c.failure != "" {
		c.recorder.Fail(c.failure, c.failureText)
	}
	if reason != sdk.StopReasonEndTurn {
		c.recorder.Fail(task.Crashed, fmt.Sprintf("%s stopped before its turn was done: %s",
			c.program.Name, text.Line(string(reason), 100)))
	}
	return c.recorder.Outcome(nil).StoppedAt
}

type promptReply struct {
	StopReason sdk.StopReason `json:"stopReason"`
	Usage      *sdk.Usage     `json:"usage"`
	// Outcome is all that the reply to steeringMethod has.
	Outcome string `json:"outcome"`
	// Meta is where the Gemini CLI reports its tokens.
	Meta struct {
		Quota struct {
			Count task.Usage `json:"token_count"`
		} `json:"quota"`
	} `json:"_meta"`
}

func (r promptReply) usage() task.Usage {
	if r.Usage == nil {
		u := r.Meta.Quota.Count
		u.TotalTokens = u.InputTokens + u.OutputTokens
		return u
	}
	count := func(n *int64) int { return int(*cmp.Or(n, new(int64))) }
	u := task.Usage{
		InputTokens: int(r.Usage.InputTokens), OutputTokens: int(r.Usage.OutputTokens),
		TotalTokens:    int(r.Usage.TotalTokens),
		ThinkingTokens: count(r.Usage.ThoughtTokens), CacheReadTokens: count(r.Usage.CachedReadTokens),
	}
	// Some agents leave cached tokens out of the input. Add them where the sums show that.
	cached := u.CacheReadTokens + count(r.Usage.CachedWriteTokens)
	if cached > u.InputTokens || u.TotalTokens >= u.InputTokens+cached+u.OutputTokens {
		u.InputTokens += cached
	}
	u.TotalTokens = max(u.TotalTokens, u.InputTokens+u.OutputTokens)
	return u
}

// authRequired is the protocol's code for an agent that is signed out.
const authRequired = -32000

func (c *client) outcome(exit *proc.Exit, err error) backend.Outcome {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, answer := range c.untold {
		if answer.Explained {
			c.recorder.Warn(c.program.Name + " went on without being told this, which the protocol cannot carry: " +
				text.Line(answer.Text, 300))
		}
	}
	refusal, refused := errors.AsType[*sdk.RequestError](err)
	switch {
	case err == nil, exit != nil:
	case errors.Is(err, errLost):
		c.recorder.Lose()
	case !refused:
		return backend.Failure(task.SetupFailed, err)
	default:
		words := strings.TrimSpace(refusal.Message + " " + string(refusal.Data))
		reason := backend.Diagnose(words)
		// The Gemini CLI gives the HTTP status as the code, but 500 also where it does not know the status.
		unknown := refusal.Code == http.StatusInternalServerError &&
			(reason != task.Crashed || strings.Contains(words, "not found"))
		if refusal.Code >= http.StatusBadRequest && refusal.Code < 600 && !unknown {
			reason = backend.Classify(refusal.Code, words)
		}
		if reason == task.Crashed && refusal.Code == authRequired {
			reason = task.Auth
		}
		c.recorder.Fail(reason, words)
	}
	return c.recorder.Outcome(exit)
}
