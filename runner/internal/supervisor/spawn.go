package supervisor

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"os"

	"github.com/coppice/coppice/runner/internal/proc"
	"github.com/coppice/coppice/runner/internal/queue"
	"github.com/coppice/coppice/runner/internal/state"
	"github.com/coppice/coppice/runner/internal/store"
	"github.com/coppice/coppice/runner/text"
	"github.com/coppice/coppice/worktree"
)

// detachStage is the argument that starts the middle process.
const detachStage = "detach"

// A Start is a turn that is recorded and has no supervisor yet.
type Start struct {
	Task   *state.Task
	Ticket *queue.Ticket
	Orders Orders
}

// A launch is what the middle process needs to start one supervisor.
type launch struct {
	Task, Log, Mark string
	Job             job
}

// Spawn starts a supervisor for each turn, and hands it its ticket.
//
// It goes through a short-lived middle process, so that a supervisor is nobody's child:
// some clients end their MCP server's whole process tree when they quit. That process has
// all the turns at once, so the caller's death cannot cut a batch short.
func Spawn(s *store.Store, starts ...Start) error {
	var launches []launch
	var tickets []*os.File
	for _, start := range starts {
		id := start.Task.ID
		launches = append(launches, launch{
			Task: id, Log: logFile(s, id), Mark: start.Task.Turn().Family.Mark,
			Job: job{jobShape(), s.Config, start.Ticket.Entry, start.Orders},
		})
		tickets = append(tickets, start.Ticket.Files()...)
	}
	cmd, err := proc.Self(proc.SupervisorCommand, launches[0].Task, detachStage)
	if err != nil {
		return err
	}
	cmd.Env = append(worktree.Environ(), proc.MarkVariable+"="+launches[0].Mark)
	cmd.Stdin, cmd.ExtraFiles = bytes.NewReader(text.JSON(launches)), tickets
	if complaint, err := cmd.CombinedOutput(); err != nil {
		return fmt.Errorf("start the supervisor: %w: %s", err, text.Line(string(complaint), 300))
	}
	return nil
}

func logFile(s *store.Store, id string) string { return s.File(id, "supervisor.log") }

// detach is the middle process.
func detach() error {
	var launches []launch
	err := json.NewDecoder(os.Stdin).Decode(&launches)
	if len(launches) > 0 && launches[0].Job.Shape != jobShape() {
		return errors.New("another version of Coppice is installed than the one that started this task; restart the server")
	}
	if err != nil {
		return fmt.Errorf("read the jobs: %w", err)
	}
	var tickets []*queue.Ticket
	for i := range launches {
		tickets = append(tickets, queue.Inherit(queue.Entry{}, i))
	}
	for i, l := range launches {
		err = errors.Join(err, l.start(tickets[i]))
		tickets[i].Close()
	}
	return err
}

func (l launch) start(ticket *queue.Ticket) error {
	log, err := os.OpenFile(l.Log, os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
	if err != nil {
		return err
	}
	defer log.Close()
	cmd, err := proc.Self(proc.SupervisorCommand, l.Task)
	if err != nil {
		return err
	}
	cmd.Env = append(os.Environ(), proc.MarkVariable+"="+l.Mark)
	cmd.Stderr, cmd.ExtraFiles = log, ticket.Files()
	stdin, err := cmd.StdinPipe()
	if err != nil {
		return err
	}
	if err := cmd.Start(); err != nil {
		return err
	}
	_, err = stdin.Write(text.JSON(l.Job))
	return errors.Join(err, stdin.Close())
}
