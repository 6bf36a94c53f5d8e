package supervisor

import (
	"context"
	"fmt"
	"slices"

	"github.com/coppice/coppice/runner/internal/backend"
	"github.com/coppice/coppice/runner/task"
	"github.com/coppice/coppice/runner/text"
)

// offerResume adds to a result the way to carry on from this turn.
func (r *run) offerResume(ctx context.Context, result *task.Result, o backend.Outcome) {
	resume := r.resume(result.FinishedReason, o)
	if result.FinishedReason == task.VerifyFailed && r.checkLacksSetup(ctx) {
		// Setup will install them, so the agent is granted nothing that it was denied.
		resume.Kind, resume.Call.AllowCommands, resume.Call.AddDirs = task.ResumeSetUp, nil, nil
	}
	if result.Failed() && (r.orders.Recipe != nil || result.Parts > 0) {
		resume = &task.Resume{Kind: task.ResumeRepeat}
	}
	// The transcript's receipt keeps these words. A face puts its own in a reply.
	result.Resume, result.ResumeHint = resume, resume.Sentence(fmt.Sprintf(", start a turn with %s", text.JSON(resume.Call)))
}

func (r *run) resume(reason task.Reason, o backend.Outcome) *task.Resume {
	kind, call := task.ResumeGoOn, task.NextTurn{ContinueTask: r.task().ID, Prompt: "<your next message>"}
	if r.addGrants(&call, o.Denied) {
		kind = task.ResumeGrant
	}
	if reason == task.Denied && o.StoppedAt != nil {
		call.OutputSchema, call.Prompt = r.turn().OutputSchema, "That action is allowed now. Carry on with the task."
		switch {
		case r.addGrants(&task.NextTurn{}, []task.DeniedAction{*o.StoppedAt}):
		case r.mayApproveAll(*o.StoppedAt):
			kind, call.AutoApprove = task.ResumeApproveAll, true
		default:
			kind, call.Prompt = task.ResumeWithout, "That action is not allowed. Finish the task without it."
		}
	}
	return &task.Resume{Kind: kind, Call: call, ReadOnly: r.turn().ReadOnly}
}

// addGrants adds to a call what would allow the denied actions, and reports whether there was any.
func (r *run) addGrants(call *task.NextTurn, denied []task.DeniedAction) bool {
	var commands, dirs []string
	for _, d := range denied {
		if mayGrantCommands(r.store.Config, r.turn()) {
			commands = append(commands, d.AllowCommands...)
		}
		for _, dir := range d.AddDirs {
			if _, err := r.store.Config.LocateDir("", "", dir); err == nil {
				dirs = append(dirs, dir)
			}
		}
	}
	call.AllowCommands = extend(r.turn().Settings.AllowCommands, commands)
	call.AddDirs = extend(r.turn().Settings.AddDirs, dirs)
	return len(commands)+len(dirs) > 0
}

// mayApproveAll reports whether auto_approve would allow an action, and may be suggested.
func (r *run) mayApproveAll(d task.DeniedAction) bool {
	if d.DeniedBy != task.ByApproval || r.turn().ReadOnly || r.turn().AutoApproved ||
		r.store.Config.DenyAutoApprove || len(d.AddDirs) > 0 {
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
