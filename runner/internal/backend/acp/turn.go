package acp

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"

	sdk "github.com/coder/acp-go-sdk"

	"github.com/coppice/coppice/runner/internal/backend"
	"github.com/coppice/coppice/runner/internal/proc"
	"github.com/coppice/coppice/runner/internal/text"
	"github.com/coppice/coppice/runner/task"
)

func (c *client) converse(ctx context.Context) error {
	s, err := c.open(ctx)
	if err == nil {
		err = c.configure(ctx, s)
	}
	if err != nil {
		return err
	}
	c.mu.Lock()
	c.t.Open(string(s.ID), "protocol=acp")
	c.prompted, c.cancelled = true, ctx.Done()
	c.mu.Unlock()
	prompt := sdk.PromptRequest{SessionId: s.ID, Prompt: []sdk.ContentBlock{sdk.TextBlock(c.request.Message(c.request.ShellAdvice()))}}
	defer context.AfterFunc(ctx, func() {
		_ = c.conn.SendNotification(context.WithoutCancel(ctx), sdk.AgentMethodSessionCancel, sdk.CancelNotification{SessionId: s.ID})
	})()
	// The reply comes after a cancel too, or else the agent is ended.
	reply, err := sdk.SendRequest[promptReply](c.conn, context.WithoutCancel(ctx), sdk.AgentMethodSessionPrompt, prompt)
	if err != nil {
		return err
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.prompted = false
	c.t.Spend(reply.usage())
	if c.cost > 0 {
		c.t.SpendTotal(task.Usage{CostUSD: c.cost})
	}
	c.t.Finish()
	if reply.StopReason != sdk.StopReasonEndTurn {
		c.t.Fail(task.Crashed, fmt.Sprintf("%s stopped before its turn was done: %s", c.program.Name, text.Line(string(reply.StopReason), 100)))
	}
	return nil
}

type promptReply struct {
	StopReason sdk.StopReason `json:"stopReason"`
	Usage      *sdk.Usage     `json:"usage"`
	// Meta is where the Gemini CLI counts.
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
	return task.Usage{
		InputTokens: int(r.Usage.InputTokens), OutputTokens: int(r.Usage.OutputTokens), TotalTokens: int(r.Usage.TotalTokens),
		ThinkingTokens: count(r.Usage.ThoughtTokens), CacheReadTokens: count(r.Usage.CachedReadTokens),
	}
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
		c.t.Lose()
	case !refused:
		return backend.Failure(task.SetupFailed, err)
	default:
		words := strings.TrimSpace(refusal.Message + " " + string(refusal.Data))
		reason := backend.Diagnose(fmt.Sprint(refusal.Code, " ", words))
		if reason == task.Crashed && refusal.Code == authRequired {
			reason = task.Auth
		}
		c.t.Fail(reason, words)
	}
	return c.t.Outcome(exit)
}
