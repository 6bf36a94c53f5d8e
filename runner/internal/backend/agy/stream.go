package agy

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"strings"

	"github.com/coppice/coppice/runner/internal/backend"
	"github.com/coppice/coppice/runner/internal/proc"
	"github.com/coppice/coppice/runner/task"
	"github.com/coppice/coppice/runner/text"
)

// A wireEvent is one line of --output-format stream-json.
type wireEvent struct {
	Event          string `json:"event"`
	ConversationID string `json:"conversation_id"`
	Init           struct {
		Cwd            string            `json:"cwd"`
		PermissionMode string            `json:"permission_mode"`
		Tools          []json.RawMessage `json:"tools"`
	} `json:"init"`
	Step   wireStep    `json:"step_update"`
	Result *wireResult `json:"result"`
}

type wireStep struct {
	Index     int        `json:"step_index"`
	State     string     `json:"state"`
	Type      string     `json:"step_type"`
	TextDelta string     `json:"text_delta"`
	ToolName  string     `json:"tool_name"`
	Seconds   float64    `json:"duration_seconds"`
	Usage     task.Usage `json:"usage"`
	Tool      struct {
		Name       string `json:"name"`
		Parameters struct {
			AbsolutePath, TargetFile, Path, DirectoryPath, CommandLine, Query, Pattern, URL string
		} `json:"parameters"`
		Output string `json:"output"`
		Error  struct {
			Message string `json:"message"`
		} `json:"error"`
	} `json:"tool_info"`
	Spawned struct {
		Agents []struct {
			Type string `json:"type_name"`
			Role string `json:"role"`
		} `json:"subagents"`
	} `json:"subagent_info"`
}

// subAgents names those that the step launched. Their own steps are not streamed.
func (w wireStep) subAgents() string {
	var names []string
	for _, agent := range w.Spawned.Agents {
		names = append(names, cmp.Or(agent.Role, agent.Type))
	}
	return strings.Join(names, ", ")
}

type wireResult struct {
	ConversationID   string              `json:"conversation_id"`
	Status           string              `json:"status"`
	Response         string              `json:"response"`
	Error            string              `json:"error"`
	FinishedReason   string              `json:"finished_reason"`
	DeniedActions    []task.DeniedAction `json:"denied_actions"`
	Usage            task.Usage          `json:"usage"`
	NumTurns         int                 `json:"num_turns"`
	StructuredOutput json.RawMessage     `json:"structured_output"`
}

// A stream turns agy's output into events, and gathers what the outcome needs.
type stream struct {
	emit       func(backend.Event)
	request    backend.Request
	credential string
	stop       func()

	began, lost bool
	result      *wireResult
	// misread is the error from decoding a result that had an unexpected shape.
	misread error
	// errorLines holds the lines of stderr that report a failure.
	errorLines text.Recent
	lastStderr string
	apiError   *apiError
	usage      task.Usage
	// ended says, for recent steps, whether each has ended.
	ended map[int]bool
	// last is the latest step of each kind.
	last   map[task.StepKind]backend.StepStart
	denied []task.DeniedAction
	// stoppedAt is the denial that ended the turn.
	stoppedAt *task.DeniedAction
	// silent is the end of a command that printed nothing. It is held back, since a denial looks the same.
	silent     *backend.StepEnd
	answer     text.Recent
	answerStep int
	spoke      bool
}

func newStream(r backend.Request, credential string, emit func(backend.Event), stop func()) *stream {
	return &stream{
		emit: emit, request: r, credential: credential, stop: stop,
		ended: map[int]bool{}, last: map[task.StepKind]backend.StepStart{},
		errorLines: text.Recent{Limit: 4000}, answer: text.Recent{Limit: backend.MaxAnswer},
	}
}

func (s *stream) read(line proc.Line) {
	if line.Stderr {
		s.readStderr(line.Text)
		return
	}
	var event wireEvent
	err := json.Unmarshal([]byte(line.Text), &event)
	// A field of an unexpected type is skipped, and the rest of the event kept.
	_, mistyped := errors.AsType[*json.UnmarshalTypeError](err)
	switch {
	case strings.TrimSpace(line.Text) == "":
	case err != nil && !mistyped, event.Event == "":
		s.emit(backend.Note{Text: line.Text})
	case event.Event == "init":
		s.open(event.ConversationID, "cwd="+event.Init.Cwd,
			"permission_mode="+event.Init.PermissionMode, fmt.Sprint("tools=", len(event.Init.Tools)))
	case event.Event == "step_update":
		s.step(event.Step)
	case event.Event == "result" && event.Result != nil:
		s.result, s.misread = event.Result, err
		if id := event.Result.ConversationID; !s.began && id != "" {
			s.open(id)
		}
	}
}

func (s *stream) readStderr(line string) {
	if strings.TrimSpace(line) == "" {
		return
	}
	if encoded, found := strings.CutPrefix(line, "AGY_ERROR: "); found {
		s.apiError = &apiError{}
		_ = json.Unmarshal([]byte(encoded), s.apiError)
	}
	s.lastStderr = text.Head(line, 1000)
	if errorLine().MatchString(s.lastStderr) {
		s.errorLines.Add(s.lastStderr + "\n")
	}
	s.emit(backend.Note{Text: line})
}

func (s *stream) open(conversation string, facts ...string) {
	s.began = true
	if asked := s.request.ConversationID; asked != "" && conversation != "" && conversation != asked {
		// agy has started a new conversation, and would act on a follow-up without its context.
		s.lost = true
		s.stop()
		return
	}
	s.emit(backend.Session{ConversationID: text.Head(conversation, 256),
		Facts: append(facts, "credential="+s.credential)})
}

func (s *stream) step(w wireStep) {
	const remembered = 4096
	if len(s.ended) == 0 && !s.lost {
		s.emit(backend.Received{}) // the first step is the prompt's, or follows it
	}
	step, isTool := w.describe()
	if isTool || w.Type == "agent_response" {
		s.releaseSilent()
	}
	ended, started := s.ended[w.Index]
	if !started {
		if len(s.ended) >= remembered {
			clear(s.ended)
		}
		if isTool {
			s.last[step.Kind] = step
			s.answer = text.Recent{Limit: backend.MaxAnswer} // text before a tool call is not the answer
		}
		s.emit(step)
	}
	if w.TextDelta != "" {
		if w.Type == "agent_response" {
			s.say(w.Index, w.TextDelta)
		}
		s.emit(backend.Text{Text: w.TextDelta})
	}
	ends := !ended && (w.State == "DONE" || w.State == "ERROR")
	s.ended[w.Index] = ended || ends
	if ends {
		s.end(w, step)
	}
}

func (s *stream) end(w wireStep, step backend.StepStart) {
	end := backend.StepEnd{
		ID: w.Index, Failed: w.State == "ERROR", Output: cmp.Or(w.Tool.Error.Message, w.Tool.Output, w.subAgents()),
		Seconds: w.Seconds, Usage: withCached(w.Usage),
	}
	s.usage.Add(end.Usage)
	if by := backend.DeniedBy(w.Tool.Error.Message); end.Failed && by != "" {
		end.Refused = true
		switch line := step.Target; {
		case by == task.ByApproval:
			s.last[step.Kind] = step // addSoftDenials records it from the result
		case by == task.ByRule && step.Label == backend.Run &&
			!s.request.MayRun(line, "") && s.request.Missing(line) == nil:
			// The rule is one of Coppice's own, such as that against a redirection.
			s.denied = backend.AddDenials(s.denied, s.request.Denial(step, task.ByApproval))
		default:
			s.denied = backend.AddDenials(s.denied, s.request.Denial(step, by))
		}
	}
	if step.Label == backend.Run && !end.Failed && end.Output == "" {
		s.silent = &end
	} else {
		s.emit(end)
	}
}

// withCached counts cached tokens as input, which agy does not.
func withCached(u task.Usage) task.Usage {
	u.InputTokens += u.CacheReadTokens
	u.TotalTokens += u.CacheReadTokens
	return u
}

func (s *stream) releaseSilent() {
	if s.silent != nil {
		s.emit(*s.silent)
		s.silent = nil
	}
}

func (w wireStep) describe() (step backend.StepStart, isTool bool) {
	tool, p := cmp.Or(w.ToolName, w.Tool.Name), w.Tool.Parameters
	if tool == "" || tool == "finish" {
		return backend.StepStart{ID: w.Index, Kind: task.PhaseStep, Label: cmp.Or(w.Type, "unknown")}, false
	}
	step = backend.DescribeTool(tool,
		cmp.Or(p.CommandLine, p.TargetFile, p.AbsolutePath, p.Path, p.DirectoryPath, p.URL, p.Query, p.Pattern))
	step.ID = w.Index
	return step, true
}

func (s *stream) say(step int, delta string) {
	if step != s.answerStep && strings.TrimSpace(delta) != "" {
		s.answer, s.answerStep = text.Recent{Limit: backend.MaxAnswer}, step
	}
	s.spoke = true
	s.answer.Add(delta)
}
