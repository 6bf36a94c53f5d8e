package task

import (
	"errors"
	"fmt"
	"strings"
)

// A Problem is why Coppice refused a call. It is data: the core
// names no tool, command or flag, and each face words the argument and the next steps for
// its own users.
type Problem struct {
	Code Code
	// Subject is the part of the call that is at fault, such as one task of a plan; "" for all of it.
	Subject string
	// Argument is the JSON name of the argument that is at fault, if there is one.
	Argument string
	// Cause is a sentence that reads the same in every face.
	Cause string
	Paths []Path
	// Next has the ways forward, of which one is enough.
	Next []NextStep

	// wrapped is the error that the Problem was made from, for errors.Is.
	wrapped error
}

// A NextStep is one way past a Problem: another action, the same call with an argument, or
// with neither, the advice in Purpose.
type NextStep struct {
	Action Action
	// TaskID is the task that the action is for, if it takes one.
	TaskID string
	// Argument is the JSON name of an argument to give: to Action, or else to the same call. Value is the
	// value that it needs: "true" for a switch, and "" where the caller chooses.
	Argument, Value string
	// Purpose ends the sentence, as in "to land the rest". It may be empty.
	Purpose string
}

// An Action is something that every face can do.
type Action string

// The actions that a NextStep can name.
const (
	ActionContinue   Action = "continue"
	ActionSync       Action = "sync"
	ActionSyncAlone  Action = "sync_alone"
	ActionComment    Action = "comment"
	ActionReview     Action = "review"
	ActionPublish    Action = "publish"
	ActionExplore    Action = "explore"
	ActionWait       Action = "wait"
	ActionCancel     Action = "cancel"
	ActionDiff       Action = "diff"
	ActionMerge      Action = "merge"
	ActionUndo       Action = "undo"
	ActionDiscard    Action = "discard"
	ActionRestore    Action = "restore"
	ActionPath       Action = "path"
	ActionList       Action = "list"
	ActionListModels Action = "models"
	ActionInit       Action = "init"
	ActionTrust      Action = "trust"
)

// Actions lists every Action, so that each face can test that it has words for them.
func Actions() []Action {
	return []Action{
		ActionContinue, ActionSync, ActionExplore, ActionWait, ActionCancel, ActionDiff, ActionMerge, ActionUndo,
		ActionDiscard, ActionRestore, ActionPath, ActionList, ActionListModels, ActionSyncAlone, ActionComment, ActionReview,
		ActionPublish, ActionInit, ActionTrust,
	}
}

// Refuse returns a Problem whose cause is formatted as by fmt.Errorf.
func Refuse(code Code, format string, args ...any) *Problem {
	cause := fmt.Errorf(format, args...)
	return &Problem{Code: code, Cause: cause.Error(), wrapped: cause}
}

// Invalid returns a Problem with one argument of a call.
func Invalid(argument, format string, args ...any) *Problem {
	problem := Refuse(RefusedInvalid, format, args...)
	problem.Argument = argument
	return problem
}

// About says which argument of a call an error is about. It returns nil for nil.
func About(argument string, err error) error {
	if err == nil {
		return nil
	}
	problem := *AsProblem(err)
	problem.Argument = argument
	return &problem
}

// Within says which part of a call an error is about. It returns nil for nil.
func Within(subject string, err error) error {
	if err == nil || subject == "" {
		return err
	}
	problem := *AsProblem(err)
	problem.Subject = subject
	return &problem
}

// AsProblem returns any error as a Problem, so that a face has one thing to word. A Problem
// that was wrapped in other words keeps those, and its next steps.
func AsProblem(err error) *Problem {
	inner, found := errors.AsType[*Problem](err)
	switch {
	case !found:
		return &Problem{Code: RefusedFailed, Cause: err.Error(), wrapped: err}
	case inner.Error() == err.Error():
		return inner
	}
	return &Problem{Code: inner.Code, Cause: err.Error(), Paths: inner.Paths, Next: inner.Next, wrapped: err}
}

// IsRefusal reports whether err is a Problem that belongs in the result of a merge or a discard. The
// others are calls that were wrong or failed, and are returned as errors.
func IsRefusal(err error) bool {
	problem, found := errors.AsType[*Problem](err)
	return found && problem.Code != RefusedInvalid && problem.Code != RefusedNotFound && problem.Code != RefusedFailed
}

// HasCode reports whether err is a Problem with this code.
func HasCode(err error, code Code) bool {
	problem, found := errors.AsType[*Problem](err)
	return found && problem.Code == code
}

// At sets the paths that caused the problem.
func (p *Problem) At(paths []string) *Problem {
	p.Paths = Paths(paths)
	return p
}

// Advise adds as a next step something that only the user can do, such as "commit them first".
func (p *Problem) Advise(advice string) *Problem { return p.Do("", "", advice) }

// Do adds another action as a next step.
func (p *Problem) Do(action Action, taskID, purpose string) *Problem {
	p.Next = append(p.Next, NextStep{Action: action, TaskID: taskID, Purpose: purpose})
	return p
}

// Give adds as a next step the same call with one more argument.
func (p *Problem) Give(argument, value, purpose string) *Problem {
	p.Next = append(p.Next, NextStep{Argument: argument, Value: value, Purpose: purpose})
	return p
}

// Error is the problem without its next steps, for logs and stored results.
func (p *Problem) Error() string { return p.describe(p.Argument) }

// Unwrap returns the error that the Problem was made from.
func (p *Problem) Unwrap() error { return p.wrapped }

// Sentence is the problem with its next steps, given a face's words for the argument and for a step.
func (p *Problem) Sentence(argument string, word func(NextStep) string) string {
	sentence, joint := p.describe(argument), "; "
	for _, next := range p.Next {
		if sentence += joint; next.Action != "" || next.Argument != "" {
			sentence += word(next) + " "
		}
		sentence = strings.TrimSpace(sentence + next.Purpose)
		joint = ", or "
	}
	return sentence
}

func (p *Problem) describe(argument string) string {
	message := p.Cause
	for _, prefix := range []string{argument, p.Subject} {
		if prefix != "" {
			message = prefix + ": " + message
		}
	}
	return message
}

// A Code is the kind of a Problem. Later releases may add more.
type Code string

// The codes of a call that is wrong or could not be carried out. It returns them as errors.
const (
	RefusedInvalid  Code = "invalid"
	RefusedNotFound Code = "not_found"
	RefusedFailed   Code = "failed"
)

// The codes of work that was not landed or removed. A merge or a discard has them in its result.
const (
	RefusedConflict      Code = "conflict"
	RefusedDirtyOverlap  Code = "dirty_overlap"
	RefusedScope         Code = "scope"
	RefusedUnsafeFile    Code = "unsafe_file"
	RefusedVerifyFailed  Code = "verify_failed"
	RefusedHookFailed    Code = "hook_failed"
	RefusedStaleRevision Code = "stale_revision"
	RefusedRunning       Code = "running"
	RefusedUnfinished    Code = "unfinished"
	RefusedUnreadable    Code = "unreadable"
	RefusedInPlace       Code = "in_place"
	RefusedDependency    Code = "dependency"
	RefusedSubmodule     Code = "submodule"
	RefusedNoTarget      Code = "no_target"
	RefusedEmpty         Code = "empty"
	RefusedBusy          Code = "busy"
)

// The codes of work that was not published, besides those.
const (
	RefusedRejected    Code = "rejected"
	RefusedProtected   Code = "protected"
	RefusedClosed      Code = "closed"
	RefusedForge       Code = "forge"
	RefusedUnreachable Code = "unreachable"
)
