package supervisor

import (
	"fmt"
	"slices"

	"github.com/coppice/coppice/runner/internal/backend"
	"github.com/coppice/coppice/runner/internal/text"
	"github.com/coppice/coppice/runner/task"
)

// resumeHint gives the exact call that carries on from this turn.
func (r *run) resumeHint(reason task.Reason, remedy backend.Remedy) string {
	tool, was := "general_task", r.turn.Settings
	if r.turn.ReadOnly {
		tool = "explore_task"
	}
	lead, call := "To go on, call", task.Request{ContinueTask: r.record.ID, Prompt: "<your next message>"}
	if reason == task.Denied {
		call.OutputSchema = r.turn.OutputSchema
		needsTrust := remedy.AutoApprove || len(remedy.AllowCommands) > 0
		if remedy.None || needsTrust && (r.store.Config.DenyAutoApprove || r.turn.ReadOnly) || !r.permits(remedy.AddDirs) {
			lead, call.Prompt = "That cannot be allowed here. To go on without it, call", "That action is not allowed. Finish the task without it."
		} else {
			lead, call.Prompt = "To allow it and go on, call", "That action is allowed now. Carry on with the task."
			call.AllowCommands, call.AddDirs = extend(was.AllowCommands, remedy.AllowCommands), extend(was.AddDirs, remedy.AddDirs)
			if remedy.AutoApprove {
				lead, call.AutoApprove = "No narrower rule covers it. To approve every action from now on and go on, call", new(true)
			}
		}
	}
	return fmt.Sprintf("%s %s with %s", lead, tool, text.JSON(call))
}

func (r *run) permits(dirs []string) bool {
	return !slices.ContainsFunc(dirs, func(dir string) bool {
		_, err := r.store.Config.LocateDir("", "", dir)
		return err != nil
	})
}

// extend returns the list that a call must give to add more, or nil for none.
func extend(list, more []string) []string {
	if len(more) == 0 {
		return nil
	}
	list = slices.Concat(list, more)
	slices.Sort(list)
	return slices.Compact(list)
}
