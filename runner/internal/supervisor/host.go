package supervisor

import (
	"context"
	"fmt"
	"log/slog"
	"math"
	"slices"
	"sync"
	"time"

	"github.com/coppice/coppice/runner/internal/agentconfig"
	"github.com/coppice/coppice/runner/internal/backend"
	"github.com/coppice/coppice/runner/internal/backend/registry"
	"github.com/coppice/coppice/runner/internal/proc"
	"github.com/coppice/coppice/runner/internal/store"
	"github.com/coppice/coppice/runner/task"
)

// A host is the backend.Host of one turn.
type host struct {
	*run
	// mu guards the run while an agent does: some back ends call from several goroutines.
	mu sync.Mutex
	// limit interrupts the turn when one of its time limits is reached.
	limit           context.CancelCauseFunc
	wallLimit       time.Duration
	deadline        time.Time
	sentry          sentry
	tokens, retried int
	stops           stops
	early           earlyNotes
}

func (r *run) runAgent(ctx context.Context, orders Orders) backend.Outcome {
	ctx, limit := context.WithCancelCause(ctx)
	defer limit(nil)
	wall := orders.Request.WallLimit
	h := &host{run: r, limit: limit, wallLimit: wall, deadline: time.Now().Add(wall)}
	h.space.Emit = func(event backend.Event) {
		h.mu.Lock()
		defer h.mu.Unlock()
		h.log.Agent(event)
	}
	stopSentry := h.postSentry(orders.Request)
	defer stopSentry()
	return h.runWithFallbacks(ctx, orders)
}

func (h *host) Files(ctx context.Context) []string {
	if h.record.Repo == nil {
		return nil
	}
	// They only save the agent a look.
	files, _ := h.record.Repo.List(ctx, h.turn.Before.Tree)
	return files
}

func (h *host) ThisTurn(total task.Usage) task.Usage {
	h.mu.Lock()
	defer h.mu.Unlock()
	was := h.record.Counted
	h.record.Counted = total
	if total.TotalTokens < was.TotalTokens || total.CostUSD < was.CostUSD {
		return total // the agent has begun to count afresh
	}
	return task.Usage{
		InputTokens: total.InputTokens - was.InputTokens, OutputTokens: total.OutputTokens - was.OutputTokens,
		ThinkingTokens: total.ThinkingTokens - was.ThinkingTokens, CacheReadTokens: total.CacheReadTokens - was.CacheReadTokens,
		TotalTokens: total.TotalTokens - was.TotalTokens, CostUSD: math.Round((total.CostUSD-was.CostUSD)*1e6) / 1e6,
	}
}

func (h *host) Emit(event backend.Event) {
	h.mu.Lock()
	defer h.mu.Unlock()
	switch e := event.(type) {
	case backend.Session:
		h.turn.Opened = true
		h.adoptConversation(e.ConversationID)
	case backend.StepStart:
		if e.Kind != task.PhaseStep {
			h.steps.start(e.ID, h.mayWrite(e))
		}
	case backend.StepEnd:
		h.steps.end(e)
		h.spend(e.Usage)
	case backend.Spent:
		h.spend(e.Usage)
	case backend.Note:
		h.notes.Add(e.Text + "\n")
	}
	h.logEvent(event)
	h.sentry.see(event)
}

func (h *host) spend(usage task.Usage) {
	h.tokens += usage.TotalTokens
	if most := h.sentry.request.MaxTokens; most > 0 && h.tokens > most {
		message := fmt.Sprintf("the turn went past its limit of %d tokens (max_tokens)", most)
		h.turn.Warn(message)
		h.limit(interruption{task.TokenLimit, message})
	}
}

// adoptConversation records the id at once, so that it survives a crash and no
// second turn can start on it.
func (h *host) adoptConversation(id string) {
	if id == "" || id == h.record.ConversationID {
		return
	}
	h.record.ConversationID, h.record.Counted = id, task.Usage{}
	if err := h.store.SetAlias(store.ConversationAlias(id), h.record.ID); err != nil {
		h.turn.Warn("conversation_id will not lead back to this task; use continue_task: " + err.Error())
	}
	h.saveOrLog()
}

// gitGuard keeps git from taking a committed folder for a bare repository, whose config could
// make a read command run a program. It would break tests that use bare repositories, so it is
// only for an agent that can run none of the repository's code anyway.
func (h *host) gitGuard() []string {
	traits := registry.TraitsOf(h.store.Config, h.turn.Settings.Backend)
	if traits.Unruled || traits.Agent == agentconfig.Codex || h.policy.RunsAnything() || len(h.policy.Prefixes()) > 0 {
		return nil
	}
	return []string{"GIT_CONFIG_PARAMETERS='safe.bareRepository=explicit'"}
}

func (h *host) Exec(ctx context.Context, p backend.Process) (proc.Exit, error) {
	writable := h.turn.Writable
	if h.turn.ReadOnly && h.turn.ReadOnlyBy != task.GuardKernel {
		writable = nil // it is there for another of the turn's back ends
	}
	command, err := h.space.Command(h.space.Checkout(), h.record.WorkDir(), p.Argv, writable)
	if err != nil {
		return proc.Exit{}, err
	}
	command.Stdin, command.Env = p.Stdin, slices.Concat(command.Env, p.Env, h.gitGuard())
	command.Active, command.Exited = h.Attend()
	defer command.Exited()
	command.Started = func(leader proc.Identity) {
		h.mu.Lock()
		defer h.mu.Unlock()
		if !h.turn.Opened {
			h.holdNotes()
		}
		h.turn.Family.Leader = leader
		h.saveOrLog()
		h.space.TendPool()
		h.log.Log("spawn", struct {
			PID     int    `json:"pid"`
			Program string `json:"program"`
		}{leader.PID, p.Argv[0]})
	}
	command.Output = func(line proc.Line) {
		if line.Cut {
			h.mu.Lock()
			h.turn.Warn(fmt.Sprintf("the agent printed a line of more than %d MiB, and the rest of it was dropped", proc.MaxLine>>20))
			h.mu.Unlock()
		}
		p.Output(line)
	}
	exit, err := proc.Run(ctx, command)
	h.mu.Lock()
	defer h.mu.Unlock()
	h.releaseNotes()
	if err != nil {
		h.log.Log("spawn_error", problem{err.Error()})
		return exit, err
	}
	h.log.Log("exit", struct {
		Code *int   `json:"exit_code"`
		How  string `json:"how"`
	}{exit.Code, exit.How})
	if exit.Leftover != nil {
		h.turn.Warn("something that the agent started is still running: " + exit.Leftover.Error())
	}
	return exit, nil
}

type problem struct {
	Error string `json:"error"`
}

// saveOrLog is for saves that are not worth stopping the agent for.
func (r *run) saveOrLog() {
	if err := r.store.Save(r.record); err != nil {
		slog.Error("cannot save", "error", err)
	}
}
