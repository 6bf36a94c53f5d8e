package supervisor

import (
	"encoding/json"
	"fmt"
	"log/slog"
	"os"
	"reflect"
	"slices"

	"github.com/coppice/coppice/runner/internal/config"
	"github.com/coppice/coppice/runner/internal/proc"
	"github.com/coppice/coppice/runner/internal/queue"
	"github.com/coppice/coppice/runner/internal/recipe"
	"github.com/coppice/coppice/runner/internal/store"
	"github.com/coppice/coppice/worktree/mkdir"
)

// A job is what a supervisor is told on stdin, so that none of it is on disk.
type job struct {
	// Shape is jobShape in the process that wrote the job. detach checks it.
	Shape  string        `json:"shape"`
	Config config.Config `json:"config"`
	Entry  queue.Entry   `json:"entry"`
	Orders Orders        `json:"orders"`
}

// Orders are the texts of a turn that are too long for its record.
type Orders struct {
	Prompt string
	// Earlier holds the task's prompts that its conversation lacks.
	Earlier []string
	Recipe  *recipe.Job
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

// Main is the supervisor's process. args are those after SupervisorCommand: the
// task's id, which is there for ps to show, and perhaps detachStage.
func Main(args []string) error {
	if len(args) == 2 && args[1] == detachStage {
		return detach()
	}
	var j job
	if err := json.NewDecoder(os.Stdin).Decode(&j); err != nil {
		return fmt.Errorf("read the job: %w", err)
	}
	slog.SetDefault(slog.New(slog.NewTextHandler(os.Stderr, &slog.HandlerOptions{Level: j.Config.Log})))
	ticket := queue.Inherit(j.Entry, 0)
	defer ticket.Close()
	proc.AdoptOrphans()
	s := store.New(j.Config)
	mkdir.Never(s.Config.Home)
	return supervise(s, ticket, j.Orders)
}
