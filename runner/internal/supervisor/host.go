package supervisor

import (
	"context"
	"fmt"
	"iter"
	"maps"
	"math"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/coppice/coppice/runner/internal/agentconfig"
	"github.com/coppice/coppice/runner/internal/backend"
	"github.com/coppice/coppice/runner/internal/backend/registry"
	"github.com/coppice/coppice/runner/internal/proc"
	"github.com/coppice/coppice/runner/internal/state"
	"github.com/coppice/coppice/runner/internal/store"
	"github.com/coppice/coppice/runner/task"
)

// A host is the backend.Host of one turn: what a back end calls while its agent runs.
type host struct {
	*run
	// mu guards the run, since some back ends call from several goroutines.
	mu sync.Mutex
	// stopAgent interrupts the turn for a message, or at a limit on its time or tokens.
	stopAgent       context.CancelCauseFunc
	began           time.Time
	attention       attentionMonitor
	tokens, retried int
	stops           refusalStops
	early           earlyNotes
	asking          asking
	clock           clock
	// steering is set while the agent takes messages.
	steering atomic.Pointer[steering]
}

func (r *run) runAgent(ctx context.Context) backend.Outcome {
	ctx, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	h := &host{run: r, stopAgent: stop, began: time.Now()}
	h.space.Emit = func(event backend.Event) {
		h.mu.Lock()
		defer h.mu.Unlock()
		h.log.Agent(event)
	}
	defer h.monitorAttention()()
	select {
	case <-h.signals.message: // an interrupt that is here already must not race with the agent's start
		h.readInbox()
	default:
	}
	defer h.monitorMessages()()
	return h.runWithFallbacks(ctx)
}

func (h *host) Folders(ctx context.Context) iter.Seq2[string, []string] {
	if h.task().Repo == nil {
		return maps.All(map[string][]string{})
	}
	return h.task().Repo.Folders(ctx, h.turn().Before.Tree)
}

func (h *host) UsageSinceLast(total task.Usage) task.Usage {
	was := h.task().ConversationUsage
	h.note(func(t *state.Task) error {
		t.ConversationUsage = total
		return nil
	})
	if total.TotalTokens < was.TotalTokens || total.CostUSD < was.CostUSD {
		return total // the agent has begun to count afresh
	}
	return task.Usage{
		InputTokens:     total.InputTokens - was.InputTokens,
		OutputTokens:    total.OutputTokens - was.OutputTokens,
		ThinkingTokens:  total.ThinkingTokens - was.ThinkingTokens,
		CacheReadTokens: total.CacheReadTokens - was.CacheReadTokens,
		TotalTokens:     total.TotalTokens - was.TotalTokens,
		CostUSD:         math.Round((total.CostUSD-was.CostUSD)*1e6) / 1e6,
	}
}

func (h *host) Emit(event backend.Event) {
	h.mu.Lock()
	defer h.mu.Unlock()
	switch e := event.(type) {
	case backend.Session:
		h.openSession(e.ConversationID)
	case backend.Received:
		if h.promptReceived(); e.MessageID != "" {
			h.delivered(e.MessageID)
		}
		return
	case backend.Text:
		h.promptReceived()
	case backend.StepStart:
		if e.Kind != task.PhaseStep {
			h.steps.start(e.ID, h.mayWrite(e))
		}
		if h.mayWrite(e) {
			h.activity.startStep(e, h.task().WorkDir(), time.Now())
		}
	case backend.StepEnd:
		h.activity.endStep(e.ID, time.Now())
		h.steps.end(e)
		h.spend(e.Usage)
	case backend.Spent:
		h.spend(e.Usage)
	case backend.Note:
		h.stderr.Add(e.Text + "\n")
	}
	h.logEvent(event)
	h.attention.see(event)
}

// openSession records the conversation at once, so that it survives a crash and no second
// turn can start on it.
func (h *host) openSession(conversation string) {
	isNew := conversation != "" && conversation != h.task().ConversationID
	if isNew {
		if err := h.store.SetAlias(store.ConversationAlias(conversation), h.task().ID); err != nil {
			h.warn("the conversation's id will not lead back to this task, so continue it by its own: " + err.Error())
		}
	}
	h.note(func(t *state.Task) error {
		if t.Turn().SessionOpened = true; isNew {
			t.ConversationID, t.ConversationUsage = conversation, task.Usage{}
		}
		return nil
	})
}

// gitGuard keeps git from taking a committed folder for a bare repository, whose config could
// make a read command run a program. It would break tests that use bare repositories, so it is
// only for an agent that can run none of the repository's code anyway.
func (r *run) gitGuard() []string {
	traits := registry.TraitsOf(r.store.Config, r.turn().Settings.Backend)
	if traits.NoPolicy || traits.Agent == agentconfig.Codex || r.policy.RunsAnything() || len(r.policy.Prefixes()) > 0 {
		return nil
	}
	return []string{"GIT_CONFIG_PARAMETERS='safe.bareRepository=explicit'"}
}

// agentCommand runs an agent's program in the task's folder, confined as the turn says.
func (r *run) agentCommand(argv, env []string) (proc.Command, error) {
	writable := r.turn().Writable
	if r.turn().ReadOnly && r.turn().ReadOnlyBy != task.GuardKernel {
		writable = nil // the list is for another of the turn's back ends
	}
	command, err := r.space.Command(r.space.Checkout(), r.task().WorkDir(), argv, writable)
	command.Env = slices.Concat(command.Env, env)
	return command, err
}

func (h *host) Exec(ctx context.Context, p backend.Process) (proc.Exit, error) {
	command, err := h.agentCommand(p.Argv, slices.Concat(p.Env, h.gitGuard()))
	if err != nil {
		return proc.Exit{}, err
	}
	command.Stdin, command.Abrupt = p.Stdin, p.Abrupt
	command.Active, command.Exited = h.StartTimeLimits()
	defer command.Exited()
	command.Started = func(leader proc.Identity) { h.started(leader, p.Argv[0]) }
	command.Output = func(line proc.Line) {
		if line.Cut {
			h.warn(fmt.Sprintf("the agent printed a line of more than %d MiB, and the rest of it was dropped",
				proc.MaxLine>>20))
		}
		p.Output(line)
	}
	exit, err := proc.Run(ctx, command)

	h.mu.Lock()
	defer h.mu.Unlock()
	h.releaseNotes()
	if err != nil {
		h.log.Log("spawn_error", struct {
			Error string `json:"error"`
		}{err.Error()})
		return exit, err
	}
	h.log.Log("exit", struct {
		Code *int   `json:"exit_code"`
		How  string `json:"how"`
	}{exit.Code, exit.How})
	if exit.Leftover != nil {
		h.warn(stillRunning + exit.Leftover.Error())
	}
	return exit, nil
}

// started records the agent's process, so that it can be ended even if this one dies.
func (h *host) started(leader proc.Identity, program string) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if !h.turn().SessionOpened {
		h.holdNotes()
	}
	h.note(func(t *state.Task) error {
		t.Turn().Family.Leader = leader
		return nil
	})
	h.space.WakePool()
	h.log.Log("spawn", struct {
		PID     int    `json:"pid"`
		Program string `json:"program"`
	}{leader.PID, program})
}
