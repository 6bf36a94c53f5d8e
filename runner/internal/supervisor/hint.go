package supervisor

import (
	"fmt"
	"slices"

	"github.com/coppice/coppice/runner/internal/backend"
	"github.com/coppice/coppice/runner/internal/text"
	"github.com/coppice/coppice/runner/task"
)

// resumeHint gives the exact call that carries on from this turn.
func (r *run) resumeHint(reason task.Reason, o backend.Outcome) string {
	tool := "general_task"
	if r.turn.ReadOnly {
		tool = "explore_task"
	}
	lead, call := "To go on, call", task.Request{ContinueTask: r.record.ID, Prompt: "<your next message>"}
	if r.grant(&call, o.Denied) {
		lead = "To allow what was denied and go on, call"
	}
	if reason == task.Denied && o.StoppedAt != nil {
		call.OutputSchema, call.Prompt = r.turn.OutputSchema, "That action is allowed now. Carry on with the task."
		switch {
		case r.grant(&task.Request{}, []task.DeniedAction{*o.StoppedAt}):
		case r.mayApproveAll(*o.StoppedAt):
			lead, call.AutoApprove = "No narrower rule covers it. To approve every action from now on and go on, call", new(true)
		default:
			lead, call.Prompt = "That cannot be allowed here. To go on without it, call", "That action is not allowed. Finish the task without it."
		}
	}
	return fmt.Sprintf("%s %s with %s", lead, tool, text.JSON(call))
}

// grant adds to a call what would allow the denied actions, and reports whether there was any.
func (r *run) grant(call *task.Request, denied []task.DeniedAction) bool {
	var commands, dirs []string
	for _, d := range denied {
		// Only the kernel would keep a read-only task's commands from writing.
		if !r.store.Config.DenyAutoApprove && (!r.turn.ReadOnly || r.turn.ReadOnlyBy == task.GuardKernel) {
			commands = append(commands, d.AllowCommands...)
		}
		for _, dir := range d.AddDirs {
			if _, err := r.store.Config.LocateDir("", "", dir); err == nil {
				dirs = append(dirs, dir)
			}
		}
	}
	call.AllowCommands, call.AddDirs = extend(r.turn.Settings.AllowCommands, commands), extend(r.turn.Settings.AddDirs, dirs)
	return len(commands)+len(dirs) > 0
}

// mayApproveAll reports whether auto_approve would allow an action, and may be suggested.
func (r *run) mayApproveAll(d task.DeniedAction) bool {
	if d.DeniedBy != task.ByApproval || r.turn.ReadOnly || r.turn.AutoApproved || r.store.Config.DenyAutoApprove || len(d.AddDirs) > 0 {
		return false
	}
	approving := r.policy
	approving.AutoApprove = true
	return d.Action != backend.WriteAction || d.Target == "" || approving.MayWrite(d.Target)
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
