package supervisor

import (
	"context"
	"fmt"
	"slices"

	"github.com/coppice/coppice/runner/internal/backend"
	"github.com/coppice/coppice/runner/internal/backend/registry"
	"github.com/coppice/coppice/runner/internal/text"
	"github.com/coppice/coppice/runner/internal/transcript"
	"github.com/coppice/coppice/runner/internal/workspace"
	"github.com/coppice/coppice/runner/task"
	"github.com/coppice/coppice/worktree"
)

// A Fallback is a back end that may have to carry a turn on.
type Fallback struct {
	Backend, Model string
	ReadOnlyBy     task.Guard
}

// Request returns what the fallback is asked in place of r. The choices that name
// something of the first agent's stay with it; permissions carry over.
func (f Fallback) Request(r backend.Request) backend.Request {
	r.Model, r.Effort, r.Mode, r.Agent, r.Project, r.ConversationID = f.Model, "", "", "", "", ""
	r.Briefing += "\nAnother agent began this task and had to stop. Look at the files for what it has done, and carry on from there."
	return r
}

// runWithFallbacks hands the turn on for as long as agents are unavailable.
func (h *host) runWithFallbacks(ctx context.Context, orders Orders) backend.Outcome {
	var all backend.Outcome
	request, tree := orders.Request, h.turn.Before.Tree
	for rest := orders.Fallbacks; ; rest = rest[1:] {
		name := h.turn.Settings.Backend
		agent, err := registry.Open(h.store.Config, name, h.turn.Exec)
		if err != nil {
			return backend.Failure(task.SetupFailed, err)
		}
		work := h.runAndVerify
		if h.recipe != nil {
			work = h.runRecipe
		}
		outcome := interrupted(ctx, work(ctx, agent, request))
		unavailable := slices.Contains([]task.Reason{task.Quota, task.Unreachable, task.Auth}, outcome.Reason)
		last := !unavailable || len(rest) == 0
		stint := task.Stint{Backend: name, Model: request.Model, FinishedReason: outcome.Reason, Error: text.Line(outcome.Error, 300), Usage: outcome.Usage}
		if !last || len(h.stints) > 0 {
			stint.FilesTouched, tree = h.touchedSince(context.WithoutCancel(ctx), tree)
		}
		h.stints = append(h.stints, stint)
		all = outcome.After(all)
		if last {
			return all
		}
		request = h.handOver(stint, rest[0], orders.Request)
	}
}

// touchedSince returns nil and no tree where it cannot tell.
func (r *run) touchedSince(ctx context.Context, tree worktree.TreeID) (files []task.Path, now worktree.TreeID) {
	if tree == "" {
		return nil, ""
	}
	snapshot, err := r.space.Peek(ctx)
	if err != nil {
		return nil, ""
	}
	touched, err := workspace.Touched(ctx, *r.record.Repo, tree, snapshot.Tree)
	if err != nil {
		return nil, ""
	}
	return text.Fit(text.Paths(touched), 2000), snapshot.Tree
}

// handOver makes next the task's back end, for later turns too.
func (h *host) handOver(from task.Stint, next Fallback, request backend.Request) backend.Request {
	h.mu.Lock()
	defer h.mu.Unlock()
	news := fmt.Sprintf("%s stopped (%s), so %s carried on", from.Backend, from.FinishedReason, next.Backend)
	h.log.Say("! " + news)
	h.log.Log("fallback", from)
	h.turn.Warn(news)
	set := &h.turn.Settings
	set.Backend, set.Model, set.Fallback = next.Backend, next.Model, set.Fallback[1:]
	set.Effort, set.Mode, set.Agent, set.Project = "", "", "", ""
	h.turn.Exec, h.turn.ReadOnlyBy, h.record.ConversationID = "", next.ReadOnlyBy, ""
	h.saveOrLog()
	request = next.Request(request)
	prompts := transcript.Prompts(h.record.TranscriptFile)
	request.Earlier = prompts[:max(0, len(prompts)-1)]
	return request
}
