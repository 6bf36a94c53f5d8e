package backend

import (
	"path/filepath"
	"slices"

	"github.com/coppice/coppice/runner/task"
	"github.com/coppice/coppice/runner/text"
)

// The actions of a task.DeniedAction, which are agy's names for them.
const (
	CommandAction = "command"
	ReadAction    = "read_file"
	WriteAction   = "write_file"
)

// Refusal is what a model is told in place of a refused action's result.
const Refusal = "This is not allowed in this task, and asking again will not help. " +
	"Carry on with what is allowed, and say in your answer what you could not do."

// NoAnswer is what a model is told when nobody answers its question.
const NoAnswer = "Nobody can answer a question in this task. " +
	"Decide for yourself, and say in your answer what you assumed."

// Denial describes a step that was refused, with the narrowest arguments that would allow it. The
// target is whole, since someone may be asked about it.
func (r Request) Denial(s StepStart, by task.Denier) task.DeniedAction {
	label := text.Line(s.Label, 100)
	d := task.DeniedAction{Action: label, DisplayName: label, Target: s.Target, DeniedBy: by}
	switch {
	case s.Label == Run:
		d.Action = CommandAction
		if by == task.ByApproval && r.NoHintFor != "allow_commands" {
			d.AllowCommands = text.Fit(r.Missing(s.Target), 500)
		}
	case s.Kind == task.ReadStep:
		d.Action = ReadAction
		if by == task.ByApproval && r.NoHintFor != "add_dirs" && filepath.IsAbs(d.Target) && !r.MayRead(d.Target) {
			d.AddDirs = []string{filepath.Dir(d.Target)}
		}
	case s.Kind == task.WriteStep:
		d.Action = WriteAction
	}
	return d
}

// maxDenials bounds a result's list. The transcript has them all.
const maxDenials = 50

// Clipped returns a denial as a result lists it.
func Clipped(d task.DeniedAction) task.DeniedAction {
	d.Target = text.Head(d.Target, 2000)
	return d
}

// AddDenials appends the denials that the list does not have yet.
func AddDenials(list []task.DeniedAction, more ...task.DeniedAction) []task.DeniedAction {
	for _, d := range more {
		if d = Clipped(d); len(list) < maxDenials && !slices.ContainsFunc(list, d.Same) {
			list = append(list, d)
		}
	}
	return list
}

// These are how the agents begin the result of a tool call that they did not let run.
var (
	needsApproval = text.Pattern(`^permission check failed for (?s:.*): user denied permission|` +
		`^The user rejected permission`)
	deniedByHook = text.Pattern(`^(?:tool call denied by pre-tool hook|PreToolUse:\S+ hook|Tool execution blocked)`)
	deniedByRule = text.Pattern(`^(?:permission check failed for |Permission denied for \w|` +
		`Permission to use (?s:.*) has been denied|` +
		`Tool execution (?:for .* )?denied by policy|The user has specified a rule which prevents you)`)
)

// DeniedBy reads the error of a tool call. It returns "" for one that is no denial.
func DeniedBy(message string) task.Denier {
	switch {
	case needsApproval().MatchString(message):
		return task.ByApproval
	case deniedByHook().MatchString(message):
		return task.ByHook
	case deniedByRule().MatchString(message):
		return task.ByRule
	}
	return ""
}
