package supervisor

import (
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"reflect"
	"runtime/debug"
	"slices"

	"github.com/coppice/coppice/runner/internal/backend"
	"github.com/coppice/coppice/runner/internal/config"
	"github.com/coppice/coppice/runner/internal/proc"
	"github.com/coppice/coppice/runner/internal/queue"
	"github.com/coppice/coppice/runner/internal/recipe"
	"github.com/coppice/coppice/runner/internal/state"
	"github.com/coppice/coppice/runner/internal/store"
	"github.com/coppice/coppice/runner/text"
	"github.com/coppice/coppice/worktree/mkdir"
)

// A job is what a supervisor is sent, so that none of it is on disk.
type job struct {
	// Shape is jobShape in the process that wrote the job.
	Shape  string           `json:"shape"`
	Config config.Config    `json:"config"`
	Env    proc.Environment `json:"env"`
	// Turns ends with the supervisor's own. It starts a supervisor for each of the others.
	Turns []assignment `json:"turns"`
}

// An assignment is one turn of a job.
type assignment struct {
	Entry  queue.Entry `json:"entry"`
	Mark   string      `json:"mark"`
	Orders Orders      `json:"orders"`
}

func (j job) own() assignment { return j.Turns[len(j.Turns)-1] }

// Orders are the texts of a turn that are too long for its record.
type Orders struct {
	Prompt string
	// Standing is the part of it that has the task's instructions, which follow-on turns get too.
	Standing string
	// Comments has the ids of the drafts that are in the prompt.
	Comments []string
	// Earlier holds the task's history, if it has no conversation. Fork, if the agent can copy one, stands in for it.
	Earlier []string
	Fork    *backend.ForkPoint
	Recipe  *recipe.Job
	// terminal links an attached turn, which is its job's first, to the person. It is sent after the tickets.
	terminal *os.File
}

// jobShape names the job's fields. After an upgrade a running server starts the new
// binary, which must not read a renamed field as false.
func jobShape() string { return shapeOf(reflect.TypeFor[job]()) }

func shapeOf(t reflect.Type) (shape string) {
	if slices.Contains([]reflect.Kind{reflect.Pointer, reflect.Slice, reflect.Map}, t.Kind()) {
		return shapeOf(t.Elem())
	} else if t.Kind() != reflect.Struct {
		return t.Kind().String()
	}
	for field := range t.Fields() {
		if field.IsExported() {
			shape += field.Name + " " + field.Tag.Get("json") + "(" + shapeOf(field.Type) + ")"
		}
	}
	return shape
}

var errOtherVersion = errors.New(
	"another version of Coppice is installed than the one that started this task; restart the server")

// Main is the supervisor's process. args are those after SupervisorCommand: the task's id, which is there
// for ps to show.
func Main(args []string) error {
	if len(args) != 1 {
		return errOtherVersion
	}
	// Libraries fill half the default heap before main, so even a short turn would pay for a collection.
	debug.SetGCPercent(200)
	j, tickets, err := receive()
	if err != nil {
		return err
	}
	j.Env.Apply()
	_ = os.Setenv(proc.MarkVariable, j.own().Mark)
	last := len(tickets) - 1
	defer tickets[last].Close()
	if err := j.startOthers(tickets[:last]); err != nil {
		return err
	}
	s := store.New(j.Config)
	mkdir.Never(s.Config.Home)
	log, err := os.OpenFile(logFile(s, args[0]), os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
	if err != nil {
		return err
	}
	defer log.Close()
	if err := proc.Accept(log); err != nil {
		return err
	}
	slog.SetDefault(slog.New(slog.NewTextHandler(log, &slog.HandlerOptions{Level: j.Config.Log})))
	proc.AdoptOrphans() // only now, or it would adopt the other supervisors
	return supervise(s, tickets[last], j.own().Orders)
}

// receive waits for the job, and returns it with the ticket of each of its turns.
func receive() (j job, tickets []*queue.Ticket, err error) {
	// While the sender is still busy, have encoding/json work out the types that it will need.
	shape := jobShape()
	_, _ = text.JSON(j), text.JSON(state.Task{})
	message, files, err := proc.Receive()
	if err != nil {
		return j, nil, fmt.Errorf("receive the job: %w", err)
	}
	err = json.Unmarshal(message, &j)
	if j.Shape != "" && j.Shape != shape {
		return j, nil, errOtherVersion
	}
	if err != nil {
		return j, nil, fmt.Errorf("read the job: %w", err)
	}
	for i, turn := range j.Turns {
		tickets = append(tickets, queue.Inherit(turn.Entry, files[2*i], files[2*i+1]))
	}
	if len(files) > 2*len(tickets) {
		j.Turns[0].Orders.terminal = files[len(files)-1]
	}
	return j, tickets, nil
}
