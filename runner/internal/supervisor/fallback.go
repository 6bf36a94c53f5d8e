package supervisor

import (
	"context"
	"fmt"
	"slices"

	"github.com/coppice/coppice/runner/internal/backend"
	"github.com/coppice/coppice/runner/internal/backend/registry"
	"github.com/coppice/coppice/runner/internal/state"
	"github.com/coppice/coppice/runner/internal/workspace"
	"github.com/coppice/coppice/runner/task"
	"github.com/coppice/coppice/runner/text"
	"github.com/coppice/coppice/worktree"
)

// runWithFallbacks hands the turn on for as long as agents are unavailable.
func (h *host) runWithFallbacks(ctx context.Context) backend.Outcome {
	var all backend.Outcome
	tree := h.turn().Before.Tree
	for {
		turn := h.turn()
		agent, err := registry.Open(h.store.Config, turn.Settings.Backend, turn.Exec)
		if err != nil {
			return backend.Failure(task.SetupFailed, err)
		}
		request := AgentRequest(h.store, h.task(), h.orders)
		request.Briefing += h.briefing
		h.mu.Lock()
		request.Prompt += h.steeredSince(0) // an agent that takes over has seen none
		h.mu.Unlock()
		work := h.runAndVerify
		if h.orders.Recipe != nil {
			work = h.runRecipe
		}
		outcome := interrupted(ctx, work(ctx, agent, request))
		if all = outcome.After(all); h.dropLostFork(request, outcome) {
			continue
		}
		h.noteQuota(outcome)

		unavailable := slices.Contains([]task.Reason{task.Quota, task.Unreachable, task.Auth}, outcome.Reason)
		last := !unavailable || len(turn.Fallbacks) == 0
		ran := task.BackendRun{
			Backend: turn.Settings.Backend, Model: turn.ModelID, FinishedReason: outcome.Reason,
			Error: text.Line(outcome.Error, 300), Usage: outcome.Usage,
		}
		if !last || len(h.backendRuns) > 0 {
			var touched []string
			if touched, tree = h.touchedSince(context.WithoutCancel(ctx), tree); tree != "" {
				ran.FilesTouched = text.Fit(text.Paths(touched), 2000)
			}
		}
		h.backendRuns = append(h.backendRuns, ran)
		if last {
			return all
		}
		if err := h.handOver(ran); err != nil {
			all.Error += "; no fallback could take over: " + err.Error()
			return all
		}
	}
}

// touchedSince returns the files that differ from a tree, and the tree that they are in now. Where
// it cannot tell, it returns neither.
func (r *run) touchedSince(ctx context.Context, tree worktree.TreeID) (files []string, now worktree.TreeID) {
	if tree == "" {
		return nil, ""
	}
	found, err := r.space.Peek(ctx)
	if err != nil {
		return nil, ""
	}
	touched, err := workspace.Touched(ctx, *r.task().Repo, tree, found.Tree)
	if err != nil {
		return nil, ""
	}
	return touched, found.Tree
}

// handOver moves the turn to its next fallback, whose agent is given the earlier turns.
func (h *host) handOver(from task.BackendRun) error {
	h.mu.Lock()
	defer h.mu.Unlock()
	if err := h.update((*state.Task).HandOver); err != nil {
		return err
	}
	news := fmt.Sprintf("%s stopped (%s), so %s carried on", from.Backend, from.FinishedReason, h.turn().Settings.Backend)
	h.log.Say("! " + news)
	h.log.Log("fallback", from)
	h.warn(news)
	t := h.task()
	h.orders.Earlier, h.orders.Fork = h.store.History(t, t.TurnBefore(len(t.Turns))), nil
	if len(h.backendRuns) == 1 {
		h.briefing += "\nAnother agent began this task and had to stop. " +
			"Look at the files for what it has done, and carry on from there."
	}
	return nil
}
