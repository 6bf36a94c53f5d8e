// Package supervisor runs one turn of a task, in a detached process that owns
// the agent, writes the task's files and audits the result. It also finishes the
// turns of supervisors that died.
package supervisor

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"os/exec"

	"github.com/coppice/coppice/runner/internal/backend"
	"github.com/coppice/coppice/runner/internal/config"
	"github.com/coppice/coppice/runner/internal/proc"
	"github.com/coppice/coppice/runner/internal/queue"
	"github.com/coppice/coppice/runner/internal/store"
	"github.com/coppice/coppice/runner/internal/text"
	"github.com/coppice/coppice/worktree"
)

// A job is what a supervisor is told on stdin, so that none of it is on disk.
type job struct {
	// Shape is jobShape in the process that wrote the job.
	Shape  string        `json:"shape"`
	Config config.Config `json:"config"`
	Entry  queue.Entry   `json:"entry"`
	Orders Orders        `json:"orders"`
}

// Orders are what a turn is to do.
type Orders struct {
	Request   backend.Request
	Fallbacks []Fallback
}

// jobShape names the job's fields. After an upgrade a running server starts the new
// binary, which must not read a renamed field as false.
func jobShape() string { return string(text.JSON(job{})) }

const detachStage = "detach"

// Spawn starts the supervisor of r's latest turn and hands it the ticket.
//
// It goes through a short-lived middle process, so that the supervisor is nobody's
// child: some clients end their MCP server's whole process tree when they quit.
func Spawn(s *store.Store, r *store.Record, ticket *queue.Ticket, orders Orders) error {
	log, err := os.OpenFile(s.File(r.ID, "supervisor.log"), os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
	if err != nil {
		return err
	}
	defer log.Close()
	cmd, err := self(ticket, r.ID, detachStage)
	if err != nil {
		return err
	}
	cmd.Env = append(worktree.Environ(), proc.MarkVariable+"="+r.Turn().Family.Mark)
	cmd.Stdin, cmd.Stderr = bytes.NewReader(text.JSON(job{jobShape(), s.Config, ticket.Entry, orders})), log
	if err := cmd.Run(); err != nil {
		return fmt.Errorf("start the supervisor: %w", err)
	}
	return nil
}

func self(ticket *queue.Ticket, args ...string) (*exec.Cmd, error) {
	program, err := os.Executable()
	if err != nil {
		return nil, err
	}
	cmd := exec.Command(program, append([]string{proc.SupervisorCommand}, args...)...) //nolint:noctx // it outlives every context
	cmd.Dir, cmd.ExtraFiles, cmd.SysProcAttr = string(os.PathSeparator), ticket.Files(), proc.NewSession()
	return cmd, nil
}

// Main is the supervisor's process. args are those after SupervisorCommand: the
// task's id, which is there for ps to show, and perhaps detachStage.
func Main(args []string) error {
	if len(args) == 2 && args[1] == detachStage {
		cmd, err := self(queue.Inherit(queue.Entry{}), args[0])
		if err != nil {
			return err
		}
		cmd.Stdin, cmd.Stderr = os.Stdin, os.Stderr
		return cmd.Start()
	}
	var j job
	if err := json.NewDecoder(os.Stdin).Decode(&j); err != nil {
		return fmt.Errorf("read the job: %w", err)
	}
	if j.Shape != jobShape() {
		return errors.New("another version of Coppice is installed than the one that started this task; restart the server")
	}
	slog.SetDefault(slog.New(slog.NewTextHandler(os.Stderr, &slog.HandlerOptions{Level: j.Config.Log})))
	ticket := queue.Inherit(j.Entry)
	defer ticket.Close()
	proc.Adopt()
	return supervise(store.New(j.Config), ticket, j.Orders)
}
