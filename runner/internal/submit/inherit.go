package submit

import (
	"slices"

	"github.com/coppice/coppice/runner/internal/state"
	"github.com/coppice/coppice/runner/task"
)

// inheritedSettings returns those that the turn takes from the task that it carries on. The scope, the check and the
// agent go back with the files and the conversation. Permissions and limits stay as they were last given.
func (s *submission) inheritedSettings(given task.Settings) task.Settings {
	if len(s.earlier) == 0 {
		return task.Settings{}
	}
	set := inherited(slices.DeleteFunc(slices.Clone(s.earlier), (*state.Turn).RewindPending), s.turn.ReadOnly, given)
	if s.req.FromTurn == nil && s.source == nil {
		return set
	}
	turns := (&state.Task{Turns: s.earlier}).TurnsTo(s.fromTurn)
	if len(turns) == 0 {
		turns = s.earlier[:1]
	}
	then := inherited(turns, s.turn.ReadOnly, given)
	set.EditScope, set.Verify = then.EditScope, then.Verify
	if then.Backend != "" {
		copyAgentChoices(&set, then)
	}
	if s.source != nil {
		set.AddDirs = slices.Clone(set.AddDirs)
		for i, dir := range set.AddDirs {
			set.AddDirs[i] = s.fromSource(dir)
		}
	}
	return set
}

// inherited returns the settings that a new turn takes from earlier ones, where given has none.
func inherited(earlier []*state.Turn, readOnly bool, given task.Settings) task.Settings {
	set := earlier[len(earlier)-1].Settings
	var sameKind task.Settings
	for _, turn := range earlier {
		if turn.ReadOnly == readOnly {
			sameKind = turn.Settings
		}
		if !turn.ReadOnly { // a question in between does not change what the work is held to
			set.EditScope, set.Verify = turn.Settings.EditScope, turn.Settings.Verify
		}
		if !turn.ReadOnly && !readOnly { // nor do its limits cut a later edit short
			set.TimeoutMS, set.MaxMS, set.MaxTokens = sameKind.TimeoutMS, sameKind.MaxMS, sameKind.MaxTokens
		}
	}
	// Permissions pass only between turns of one kind, so a question gains none by following an edit.
	set.AllowCommands, set.AutoApprove = sameKind.AllowCommands, sameKind.AutoApprove
	if !readOnly { // an edit could write to the folders that a question was given to read
		set.AddDirs, set.Sandbox = sameKind.AddDirs, sameKind.Sandbox
	}
	if sameKind.Confine != nil || set.Confine != nil && !*set.Confine {
		set.Confine = sameKind.Confine
	}
	// The choices that belong to one agent never pass to another back end.
	agent := agentSettings(earlier)
	if given.Backend != "" && given.Backend != agent.Backend {
		agent = task.Settings{}
	}
	copyAgentChoices(&set, agent)
	if given.Model != "" {
		set.Effort = ""
	}
	return set
}

// agentSettings returns those of the last turn that was no plain shell command, if there is one.
func agentSettings(turns []*state.Turn) task.Settings {
	for _, turn := range slices.Backward(turns) {
		if turn.Exec == "" {
			return turn.Settings
		}
	}
	return task.Settings{}
}

// copyAgentChoices copies the back end, and the settings that mean something only to it.
func copyAgentChoices(to *task.Settings, from task.Settings) {
	to.Backend, to.Model, to.Effort, to.Mode = from.Backend, from.Model, from.Effort, from.Mode
	to.Agent, to.Project, to.Fallback = from.Agent, from.Project, from.Fallback
}
