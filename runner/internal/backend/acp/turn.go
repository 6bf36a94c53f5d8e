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
	c.mu.Lock()
	c.recorder.Open(string(s.ID), c.credential, "protocol=acp")
	c.prompted, c.cancelled = true, ctx.Done()
	c.mu.Unlock()
	advice := c.request.Advice()
	if c.program.kind == agentconfig.Agy {
		advice += agy.Outline(ctx, c.request, c.host, math.MaxInt)
	}
	defer context.AfterFunc(ctx, func() {
		_ = c.conn.SendNotification(context.WithoutCancel(ctx), sdk.AgentMethodSessionCancel,
			sdk.CancelNotification{SessionId: s.ID})
	})()
	// Not every agent can load a session again, so one that stops at a refusal carries on in this one.
	for request := c.request; ; advice = request.Advice() {
		prompt := sdk.PromptRequest{SessionId: s.ID, Prompt: []sdk.ContentBlock{sdk.TextBlock(request.Message(advice))}}
		// The agent replies after a cancel too. If it does not, connect ends it.
		reply, err := send[promptReply](context.WithoutCancel(ctx), c, sdk.AgentMethodSessionPrompt, prompt)
		if err != nil {
			return err
		}
		stoppedAt := c.finish(reply)
		if stoppedAt == nil || ctx.Err() != nil {
			return nil
		}
		next, ok := c.host.CarryOn(*stoppedAt)
		if !ok {
			return nil
		}
		request.Prompt, request.Earlier = next, nil
		c.mu.Lock()
		c.recorder.Resume()
		c.prompted = true
		c.mu.Unlock()
	}
}

// finish returns the denial that ended the prompt, if one did.
func (c *client) finish(reply promptReply) *task.DeniedAction {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.prompted = false
	c.recorder.Spend(reply.usage())
	if c.cost > 0 {
		c.recorder.Spend(c.host.UsageSinceLast(task.Usage{CostUSD: c.cost}))
	}
	c.recorder.Finish()
	if c.failure != "" {
		c.recorder.Fail(c.failure, c.failureText)
	}
	if reply.StopReason != sdk.StopReasonEndTurn {
		c.recorder.Fail(task.Crashed, fmt.Sprintf("%s stopped before its turn was done: %s",
			c.program.Name, text.Line(string(reply.StopReason), 100)))
	}
	return c.recorder.Outcome(nil).StoppedAt
}

type promptReply struct {
	StopReason sdk.StopReason `json:"stopReason"`
	Usage      *sdk.Usage     `json:"usage"`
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
	c.prompted = false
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
