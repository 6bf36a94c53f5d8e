package backend

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/coppice/coppice/runner/internal/proc"
	"github.com/coppice/coppice/runner/internal/text"
	"github.com/coppice/coppice/runner/task"
)

// A Recorder turns what an agent does into events, and judges the turn by the rules
// that all agents share. It is not safe for concurrent use.
type Recorder struct {
	// Usage is the turn's so far. A dialect that learns the true total may set it.
	Usage task.Usage

	program Program
	request Request
	host    Host
	stop    func()

	lastID int
	steps  map[string]step
	// speech is the step of the words being spoken, if any.
	speech *step
	answer text.Recent

	opened, finished bool
	reason           task.Reason
	complaint        string
	stderr           text.Recent
	denied           []task.DeniedAction
	warnings         []string
	// retrying runs while the agent waits for its service, and gaveUp is what it said.
	retrying *time.Timer
	gaveUp   atomic.Pointer[string]
}

type step struct {
	StepStart
	began time.Time
}

// NewRecorder returns the recorder of one turn. stop ends the agent.
func NewRecorder(p Program, r Request, host Host, stop func()) *Recorder {
	return &Recorder{
		program: p, request: r, host: host, stop: stop, steps: map[string]step{},
		answer: text.Recent{Limit: MaxAnswer}, stderr: text.Recent{Limit: 1000},
	}
}

// Open reports the session, once. An agent that begins afresh when it was to resume is
// stopped, since it would act on a follow-up without its context.
func (t *Recorder) Open(conversation string, facts ...string) {
	if t.opened {
		return
	}
	t.opened = true
	if asked := t.request.ConversationID; asked != "" && conversation != asked {
		t.Lose()
		return
	}
	t.host.Emit(Session{ConversationID: text.Head(conversation, 256), Facts: append([]string{"cwd=" + t.request.Dir, "backend=" + t.program.Name}, facts...)})
}

// Lose stops a turn whose conversation the agent does not know.
func (t *Recorder) Lose() {
	t.Abort(task.ConversationLost, fmt.Sprintf("%s does not know the conversation %s, so the turn was stopped; a further turn starts a new one", t.program.Name, t.request.ConversationID))
}

// Say adds to the message that the agent is speaking. The last message is the answer.
func (t *Recorder) Say(words string) {
	if t.speech == nil && strings.TrimSpace(words) == "" {
		return
	}
	if t.speech == nil {
		t.speech, t.answer = new(t.start(StepStart{Kind: task.PhaseStep, Label: "agent_response"})), text.Recent{Limit: MaxAnswer}
	}
	t.answer.Add(words)
	t.host.Emit(Text{Text: words})
}

// Pause ends the message that is being spoken.
func (t *Recorder) Pause() { t.Spend(task.Usage{}) }

// Spend counts tokens, and ends the message that is being spoken.
func (t *Recorder) Spend(usage task.Usage) {
	t.Usage.Add(usage)
	if t.speech != nil {
		t.host.Emit(StepEnd{ID: t.speech.ID, Seconds: time.Since(t.speech.began).Seconds(), Usage: usage})
	} else if usage != (task.Usage{}) {
		t.host.Emit(Spent{Usage: usage})
	}
	t.speech = nil
}

// SpendTotal is Spend for a count that covers the whole conversation.
func (t *Recorder) SpendTotal(total task.Usage) { t.Spend(t.host.ThisTurn(total)) }

func (t *Recorder) start(s StepStart) step {
	t.lastID++
	s.ID = t.lastID
	t.host.Emit(s)
	return step{s, time.Now()}
}

// Begin starts the tool call that the agent knows as key, unless it has begun.
func (t *Recorder) Begin(key string, s StepStart) {
	if _, begun := t.steps[key]; begun {
		return
	}
	t.Pause()
	if s.Kind != task.PhaseStep {
		t.answer = text.Recent{Limit: MaxAnswer} // what was said before was narration
	}
	t.steps[key] = t.start(s)
}

// End ends a tool call.
func (t *Recorder) End(key, output string, failed bool) {
	t.end(key, StepEnd{Output: output, Failed: failed})
}

// Deny ends a tool call that was not allowed.
func (t *Recorder) Deny(key, output string) {
	if s, begun := t.steps[key]; begun {
		t.deny(s.StepStart)
	}
	t.end(key, StepEnd{Output: output, Failed: true, Refused: true})
}

// Denial is Deny for a call that has no step, and is told of out of order.
func (t *Recorder) Denial(s StepStart, why string) {
	t.deny(s)
	t.Note("denied: " + why)
}

func (t *Recorder) deny(s StepStart) {
	const most = 20
	if len(t.denied) < most {
		action := map[task.StepKind]string{task.ReadStep: ReadFile, task.WriteStep: WriteFile}[s.Kind]
		if s.Label == "Run" {
			action = Command
		}
		label := text.Line(s.Label, 100)
		t.denied = append(t.denied, task.DeniedAction{Action: cmp.Or(action, label), DisplayName: label, Target: text.Head(s.Target, 2000)})
	}
}

func (t *Recorder) end(key string, e StepEnd) {
	if s, begun := t.steps[key]; begun {
		delete(t.steps, key)
		e.ID, e.Seconds = s.ID, time.Since(s.began).Seconds()
		t.host.Emit(e)
	}
}

// Note adds a line that is no part of the conversation.
func (t *Recorder) Note(line string) {
	if strings.TrimSpace(line) != "" {
		t.host.Emit(Note{Text: line})
	}
}

var stackFrame = regexp.MustCompile(`^\s+at .*:\d+:\d+\)?( \{)?$`)

// Stderr is Note for a line that may explain a failure.
func (t *Recorder) Stderr(line string) {
	if stackFrame.MatchString(line) {
		return
	}
	t.stderr.Add(text.Head(line, 500) + "\n")
	t.Note(line)
}

// Retrying says that the agent's service has failed and it means to try again, which some
// do for hours. It is stopped if it has not Recovered when the program's patience ends.
func (t *Recorder) Retrying(words string) {
	if t.retrying == nil && Diagnose(words) != task.Crashed {
		t.retrying = time.AfterFunc(t.program.Patience, func() {
			t.gaveUp.Store(&words)
			t.stop()
		})
	}
}

// Recovered says that the agent's service answers.
func (t *Recorder) Recovered() {
	if t.retrying != nil {
		t.retrying.Stop()
		t.retrying = nil
	}
}

// Warn adds a warning to the result.
func (t *Recorder) Warn(warning string) {
	if !slices.Contains(t.warnings, warning) {
		t.warnings = append(t.warnings, warning)
	}
}

// Finish says that the agent declared its turn done.
func (t *Recorder) Finish() {
	t.Pause()
	t.finished = true
}

// Fail records the agent's error. The first one stands.
func (t *Recorder) Fail(reason task.Reason, words string) {
	if t.reason == "" {
		t.reason, t.complaint = reason, text.Head(words, 4000)
	}
}

// Abort is Fail for an agent that would go on.
func (t *Recorder) Abort(reason task.Reason, words string) {
	t.Fail(reason, words)
	t.stop()
}

// Outcome judges the turn. exit is nil where the agent's exit says nothing of it.
// A denial fails the turn only if the agent gave no answer after it.
func (t *Recorder) Outcome(exit *proc.Exit) Outcome {
	t.Pause()
	t.Recovered()
	if words := t.gaveUp.Load(); words != nil {
		t.reason, t.complaint = Diagnose(*words), fmt.Sprintf("%s; Coppice gave up after %s (retry_patience_ms)", strings.TrimSuffix(*words, "."), t.program.Patience)
	}
	o := Outcome{Answer: t.answer.String(), Usage: t.Usage, Denied: t.denied, Warnings: t.warnings}
	how, crashed := "stopped", exit != nil && !exit.OK()
	if exit != nil {
		o.ExitCode, how = exit.Code, "ended with "+exit.How
	}
	name, empty, stderr := t.program.Name, strings.TrimSpace(o.Answer) == "", text.Line(t.stderr.String(), 1000)
	switch {
	case t.reason != "":
		o.Reason, o.Error = t.reason, cmp.Or(t.complaint, name+" reported a failure")
	case len(t.denied) > 0 && empty && !crashed:
		d := t.denied[len(t.denied)-1]
		o.Reason, o.Remedy = task.Denied, t.request.Remedy(t.denied)
		o.Error = strings.TrimSuffix(fmt.Sprintf("the turn ended early because %s was denied the %q permission: %s", name, d.Action, d.Target), ": ")
	case crashed, !t.finished:
		o.Reason, o.Error = Diagnose(stderr), strings.TrimSuffix(fmt.Sprintf("%s %s before its turn was done: %s", name, how, stderr), ": ")
	case empty:
		o.Reason, o.Error = task.EmptyAnswer, name+" ended its turn without an answer"
	default:
		o.Reason = task.Completed
	}
	if o.Reason == task.Auth {
		o.Error = strings.TrimSuffix(o.Error, ".") + ". " + t.program.SignIn
	}
	return o
}
