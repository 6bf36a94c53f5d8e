package supervisor

import (
	"context"
	"fmt"
	"io"
	"log/slog"
	"slices"
	"time"

	"github.com/coppice/coppice/runner/internal/backend"
	"github.com/coppice/coppice/runner/internal/proc"
	"github.com/coppice/coppice/runner/internal/store"
	"github.com/coppice/coppice/runner/task"
)

// A host is the backend.Host of one turn.
type host struct {
	*run
	// limit interrupts the turn when one of its time limits is reached.
	limit     context.CancelCauseFunc
	wallLimit time.Duration
	deadline  time.Time
	// lastWriter is the id of the latest step that counts among writers.
	lastWriter *int
}

func (r *run) runAgent(ctx context.Context, agent backend.Backend, request backend.Request) backend.Outcome {
	ctx, limit := context.WithCancelCause(ctx)
	defer limit(nil)
	h := &host{run: r, limit: limit, wallLimit: request.WallLimit, deadline: time.Now().Add(request.WallLimit)}
	return interrupted(ctx, h.runAndVerify(ctx, agent, request))
}

func (h *host) Emit(event backend.Event) {
	switch e := event.(type) {
	case backend.Session:
		h.adoptConversation(e.ConversationID)
	case backend.StepStart:
		if e.Kind == task.WriteStep || e.Kind == task.RunStep {
			h.writers, h.lastWriter = h.writers+1, &e.ID
		}
	case backend.StepEnd:
		if e.Refused && h.lastWriter != nil && *h.lastWriter == e.ID {
			h.writers--
		}
	case backend.Note:
		h.notes.Add(e.Text + "\n")
	}
	h.log.Agent(event)
}

// adoptConversation records the id at once, so that it survives a crash and no
// second turn can start on it.
func (h *host) adoptConversation(id string) {
	if id == "" || id == h.record.ConversationID {
		return
	}
	h.record.ConversationID = id
	if err := h.store.SetAlias(store.ConversationAlias(id), h.record.ID); err != nil {
		h.warn("conversation_id will not lead back to this task; use continue_task: " + err.Error())
	}
	h.saveOrLog()
}

func (h *host) Exec(ctx context.Context, argv []string, stdin io.Reader, output func(proc.Line)) (proc.Exit, error) {
	command, err := h.space.Command(h.space.Checkout(), h.record.WorkDir(), argv, h.turn.Writable)
	if err != nil {
		return proc.Exit{}, err
	}
	command.Stdin = stdin
	command.Active, command.Exited = h.startClocks()
	defer command.Exited()
	command.Started = func(leader proc.Identity) {
		h.turn.Family.Leader = leader
		h.saveOrLog()
		h.space.TendPool()
		h.log.Log("spawn", struct {
			PID     int    `json:"pid"`
			Program string `json:"program"`
		}{leader.PID, argv[0]})
	}
	command.Output = func(line proc.Line) {
		if line.Cut {
			h.warn(fmt.Sprintf("the agent printed a line of more than %d MiB, and the rest of it was dropped", proc.MaxLine>>20))
		}
		output(line)
	}
	exit, err := proc.Run(ctx, command)
	if err != nil {
		h.log.Log("spawn_error", problem{err.Error()})
		return exit, err
	}
	h.log.Log("exit", struct {
		Code *int   `json:"exit_code"`
		How  string `json:"how"`
	}{exit.Code, exit.How})
	if exit.Leftover != nil {
		h.warn("something that the agent started is still running: " + exit.Leftover.Error())
	}
	return exit, nil
}

type problem struct {
	Error string `json:"error"`
}

// startClocks runs the time limits only while the agent does.
func (h *host) startClocks() (active, stop func()) {
	idleLimit := h.store.Config.IdleTimeout
	if ms := h.turn.Settings.TimeoutMS; ms != nil {
		idleLimit = time.Duration(*ms) * time.Millisecond
	}
	clocks, stop := context.WithCancel(context.Background())
	after := func(wait time.Duration, reason task.Reason, message string) *time.Timer {
		return time.AfterFunc(wait, func() {
			if clocks.Err() == nil {
				h.limit(interruption{reason, message})
			}
		})
	}
	if h.wallLimit > 0 {
		after(time.Until(h.deadline), task.WallTimeout, fmt.Sprintf("the turn reached its limit of %s (max_ms)", h.wallLimit))
	}
	if idleLimit == 0 {
		return nil, stop
	}
	idle := after(idleLimit, task.IdleTimeout, fmt.Sprintf("the agent was silent for %s (timeout_ms)", idleLimit))
	return func() { idle.Reset(idleLimit) }, stop
}

func (r *run) warn(warning string) {
	if !slices.Contains(r.turn.Warnings, warning) {
		r.turn.Warnings = append(r.turn.Warnings, warning)
	}
}

// saveOrLog is for saves that are not worth stopping the agent for.
func (r *run) saveOrLog() {
	if err := r.store.Save(r.record); err != nil {
		slog.Error("cannot save", "error", err)
	}
}
