package backend

import (
	"math"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/coppice/coppice/runner/task"
	"github.com/coppice/coppice/runner/text"
)

// A Recorder turns what an agent does into events, and judges the turn by the rules
// that all agents share. It is not safe for concurrent use.
type Recorder struct {
	program Program
	request Request
	host    Host
	stop    func()

	// spent is the sum over the steps. recounted replaces it if the agent reports a total.
	spent, recounted task.Usage

	lastID int
	steps  map[string]step
	// speech is the step of the message that the agent is writing, if any.
	speech *step
	answer text.Recent

	opened, finished bool
	reason           task.Reason
	errorText        string
	stderr           text.Recent
	denied           []task.DeniedAction
	lastDenial       *task.DeniedAction
	warnings         []string
	mark             string
	resetsAt         time.Time
	// retrying runs while the agent retries its service. If it fires, gaveUp gets the service's error.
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

// Open reports the session and the credential that pays for it; later calls do nothing. It stops an agent
// that started a new conversation when asked to resume one, since that agent lacks the context.
func (t *Recorder) Open(conversation, credential string, facts ...string) {
	if t.opened {
		return
	}
	t.opened = true
	if asked := t.request.ConversationID; asked != "" && conversation != asked {
		t.Lose()
		return
	}
	facts = append([]string{"cwd=" + t.request.Dir, "backend=" + t.program.Name, "credential=" + credential}, facts...)
	t.host.Emit(Session{ConversationID: text.Head(conversation, 256), Facts: facts})
}

// Lose stops a turn whose conversation the agent does not know.
func (t *Recorder) Lose() {
	conversation := t.request.ConversationID
	if t.request.Fork != nil {
		conversation = t.request.Fork.ConversationID
	}
	t.Abort(task.ConversationLost, DescribeLoss(t.program.Name, conversation))
}

// Received says that a message is in the conversation for good. With no id it is the prompt.
func (t *Recorder) Received(id string) { t.host.Emit(Received{MessageID: id}) }

// Mark names the point that the saved conversation has reached.
func (t *Recorder) Mark(mark string) { t.mark = mark }

// ResetsAt says when the quota that is used up comes back, in Unix seconds. 0 means that none is.
func (t *Recorder) ResetsAt(seconds int64) {
	if t.resetsAt = (time.Time{}); seconds > 0 {
		t.resetsAt = time.Unix(seconds, 0)
	}
}

// Say adds text to the agent's current message. The last message is the answer.
func (t *Recorder) Say(words string) {
	if t.speech == nil {
		if strings.TrimSpace(words) == "" {
			return
		}
		t.speech = new(t.start(StepStart{Kind: task.PhaseStep, Label: "agent_response"}))
		t.answer = text.Recent{Limit: MaxAnswer}
	}
	t.answer.Add(words)
	t.host.Emit(Text{Text: words})
}

// EndMessage ends the agent's current message.
func (t *Recorder) EndMessage() { t.Spend(task.Usage{}) }

// Spend counts tokens, and ends the agent's current message.
func (t *Recorder) Spend(usage task.Usage) {
	t.spent.Add(usage)
	if t.speech != nil {
		t.host.Emit(StepEnd{ID: t.speech.ID, Seconds: time.Since(t.speech.began).Seconds(), Usage: usage})
	} else if usage != (task.Usage{}) {
		t.host.Emit(Spent{Usage: usage})
	}
	t.speech = nil
}

// Recount takes exact counts, whose sum replaces that of the steps in the outcome.
func (t *Recorder) Recount(exact task.Usage) {
	t.recounted.Add(exact)
	t.recounted.CostUSD = math.Round(t.recounted.CostUSD*1e6) / 1e6
}

// RecountFromTotal is Recount for a total that covers the whole conversation. A fork's total includes all that its
// original spent, so there it only serves the next turn.
func (t *Recorder) RecountFromTotal(total task.Usage) {
	if total.TotalTokens == 0 {
		return
	}
	if gained := t.host.UsageSinceLast(total); t.request.Fork == nil {
		t.Recount(gained)
	}
}

func (t *Recorder) start(s StepStart) step {
	t.stderr = text.Recent{Limit: t.stderr.Limit} // earlier lines cannot explain a later failure
	if t.lastID++; t.lastID == 1 {
		t.Received("")
	}
	s.ID = t.lastID
	t.host.Emit(s)
	return step{s, time.Now()}
}

// Begin starts the tool call that the agent knows as key, unless it has begun.
func (t *Recorder) Begin(key string, s StepStart) {
	if _, begun := t.steps[key]; begun {
		return
	}
	t.EndMessage()
	if s.Kind != task.PhaseStep {
		t.answer = text.Recent{Limit: MaxAnswer} // text before a tool call is not the answer
	}
	t.steps[key] = t.start(s)
}

// End ends a tool call.
func (t *Recorder) End(key, output string, failed bool) {
	t.end(key, StepEnd{Output: output, Failed: failed})
}

// Deny ends a tool call that was not allowed.
func (t *Recorder) Deny(key, output string, by task.Denier) {
	if s, begun := t.steps[key]; begun {
		t.lastDenial = new(t.request.Denial(s.StepStart, by))
		t.denied = AddDenials(t.denied, *t.lastDenial)
	}
	t.end(key, StepEnd{Output: output, Failed: true, Refused: true})
}

// LateDenial records a denial that the agent reports apart from its tool call.
func (t *Recorder) LateDenial(s StepStart, why string, by task.Denier) {
	t.denied = AddDenials(t.denied, t.request.Denial(s, by))
	t.Note("denied: " + why)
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

var stackFrame = text.Pattern(`^\s+at .*:\d+:\d+\)?( \{)?$`)

// Stderr is Note for a line that may explain a failure. Stack frames are dropped.
func (t *Recorder) Stderr(line string) {
	if stackFrame().MatchString(line) {
		return
	}
	t.stderr.Add(text.Head(line, 500) + "\n")
	t.Note(line)
}

// Retrying says that the agent is retrying a failed service, which some do for hours. The agent is
// stopped unless Recovered is called within the program's RetryLimit.
func (t *Recorder) Retrying(words string) {
	if t.retrying == nil && Diagnose(words) != task.Crashed {
		t.retrying = time.AfterFunc(t.program.RetryLimit, func() {
			t.gaveUp.Store(&words)
			t.stop()
		})
	}
}

// Recovered says that the agent's service works again.
func (t *Recorder) Recovered() {
	if t.retrying != nil {
		t.retrying.Stop()
		t.retrying = nil
	}
}

// Warn adds warnings to the result, unless one repeats the last.
func (t *Recorder) Warn(warnings ...string) {
	t.warnings = slices.Compact(append(t.warnings, warnings...))
}
