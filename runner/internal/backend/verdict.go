package backend

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/coppice/coppice/runner/internal/proc"
	"github.com/coppice/coppice/runner/task"
	"github.com/coppice/coppice/runner/text"
)

// Finish says that the agent declared its turn done.
func (t *Recorder) Finish() {
	t.EndMessage()
	t.finished = true
}

// Resume undoes Finish, for an agent that is told to carry on after a refusal.
func (t *Recorder) Resume() { t.finished, t.lastDenial = false, nil }

// Fail records the agent's error. Only the first is kept.
func (t *Recorder) Fail(reason task.Reason, words string) {
	if t.reason == "" {
		t.reason, t.errorText = reason, text.Head(words, 4000)
	}
}

// Abort records an error and stops the agent.
func (t *Recorder) Abort(reason task.Reason, words string) {
	t.Fail(reason, words)
	t.stop()
}

// Outcome judges the turn. exit is nil if the agent's exit status says nothing about the turn.
// A denial fails the turn only if the agent gave no answer after it.
func (t *Recorder) Outcome(exit *proc.Exit) Outcome {
	t.EndMessage()
	t.Recovered()
	if words := t.gaveUp.Load(); words != nil {
		t.reason = Diagnose(*words)
		t.errorText = fmt.Sprintf("%s; Coppice gave up after %s (retry_patience_ms)",
			strings.TrimSuffix(*words, "."), t.program.RetryLimit)
	}
	o := Outcome{
		Answer: t.answer.String(), Usage: cmp.Or(t.recounted, t.spent), Denied: t.denied, Warnings: t.warnings,
		Mark: t.mark,
	}
	how, crashed := "stopped", exit != nil && !exit.OK()
	if exit != nil {
		o.ExitCode, how = exit.Code, "ended with "+exit.How
	}
	name, empty, stderr := t.program.Name, strings.TrimSpace(o.Answer) == "", text.Line(t.stderr.String(), 1000)
	switch {
	case t.reason != "":
		o.Reason, o.Error = t.reason, cmp.Or(t.errorText, name+" reported a failure")
	case t.lastDenial != nil && empty && !crashed:
		o.StopAt(name, *t.lastDenial)
	case crashed, !t.finished:
		o.Reason, o.Error = Diagnose(stderr), withDetail(name+" "+how+" before its turn was done", stderr)
	case empty:
		o.Reason, o.Error = task.EmptyAnswer, name+" ended its turn without an answer"
	default:
		o.Reason = task.Completed
	}
	switch o.Reason {
	case task.Auth:
		o.Error = strings.TrimSuffix(o.Error, ".") + ". " + t.program.SignIn
	case task.Quota:
		o.ResetsAt = t.resetsAt
	case task.EmptyAnswer:
		t.Received("") // or else the next turn would send the same prompt, and end alike
	}
	return o
}
