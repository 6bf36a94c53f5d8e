package supervisor

import (
	"fmt"
	"os"

	"golang.org/x/sync/errgroup"

	"github.com/coppice/coppice/runner/internal/proc"
	"github.com/coppice/coppice/runner/internal/queue"
	"github.com/coppice/coppice/runner/internal/state"
	"github.com/coppice/coppice/runner/internal/store"
	"github.com/coppice/coppice/runner/text"
	"github.com/coppice/coppice/worktree"
)

// A Start is a turn that is recorded and has no supervisor yet.
type Start struct {
	Task   *state.Task
	Ticket *queue.Ticket
	Orders Orders
	// Standby, if set, becomes its supervisor.
	Standby *Standby
}

// A Standby is a supervisor that has not been given its turn yet.
type Standby struct {
	process *proc.Detached
	err     error
}

// NewStandby starts the supervisor of a task's next turn, so that the program loads while the caller is still
// preparing that turn. Spawn reports any failure. The caller must call Close.
func NewStandby(id, mark string) *Standby {
	process, err := proc.Detach(append(worktree.Environ(), proc.MarkVariable+"="+mark), proc.SupervisorCommand, id)
	return &Standby{process, err}
}

// Close ends a supervisor that was given no turn.
func (s *Standby) Close() {
	if s.err == nil {
		s.process.Close()
	}
}

// Spawn starts a supervisor for each turn, and hands it its ticket. The last one is given all the turns at
// once and starts the others, so the caller's death cannot cut a batch short.
func Spawn(s *store.Store, starts ...Start) error {
	j := job{Shape: jobShape(), Config: s.Config, Env: proc.NewEnvironment(worktree.Environ())}
	var tickets []*os.File
	for _, start := range starts {
		j.Turns = append(j.Turns, assignment{start.Ticket.Entry, start.Task.Turn().Family.Mark, start.Orders})
		start.Ticket.SetLabel(store.CheckoutLabel(start.Task))
		tickets = append(tickets, start.Ticket.Files()...)
	}
	if err := j.send(starts[len(starts)-1].Standby, tickets); err != nil {
		return fmt.Errorf("start the supervisor: %s", text.Line(err.Error(), 300))
	}
	return nil
}

// send gives the job to a standby, or to a new one if that is nil.
func (j job) send(to *Standby, tickets []*os.File) error {
	if link := j.Turns[0].Orders.terminal; link != nil {
		defer link.Close()
		tickets = append(tickets, link)
	}
	if to == nil {
		to = NewStandby(j.own().Entry.Task, j.own().Mark)
		defer to.Close()
	}
	if to.err != nil {
		return to.err
	}
	return to.process.Send(text.JSON(j), tickets)
}

// startOthers starts a supervisor for each of the job's turns but its own.
func (j job) startOthers(tickets []*queue.Ticket) error {
	var starting errgroup.Group
	starting.SetLimit(8)
	for i, ticket := range tickets {
		single := j
		single.Turns = j.Turns[i : i+1]
		starting.Go(func() error {
			defer ticket.Close()
			return single.send(nil, ticket.Files())
		})
	}
	return starting.Wait()
}

func logFile(s *store.Store, id string) string { return s.File(id, "supervisor.log") }
