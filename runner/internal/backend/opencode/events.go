package opencode

import (
	"cmp"
	"strings"

	"github.com/coppice/coppice/runner/internal/backend"
	"github.com/coppice/coppice/runner/task"
	"github.com/coppice/coppice/runner/text"
)

// An event is one line of --format json.
type event struct {
	Type      string `json:"type"`
	SessionID string `json:"sessionID"`
	Part      struct {
		Text   string `json:"text"`
		Tool   string `json:"tool"`
		CallID string `json:"callID"`
		State  struct {
			Status string `json:"status"`
			Input  struct {
				backend.ToolInput
				// Tool is the one that the model asked for and does not have.
				Tool string `json:"tool"`
			} `json:"input"`
			Output string `json:"output"`
			Error  string `json:"error"`
		} `json:"state"`
		Reason string `json:"reason"`
		spending
	} `json:"part"`
	Error struct {
		Name string `json:"name"`
		Data struct {
			Message string `json:"message"`
			Status  int    `json:"statusCode"`
		} `json:"data"`
	} `json:"error"`
}

type reader struct {
	*backend.Recorder
	credential string
}

// DeniedBy is backend.DeniedBy for OpenCode, whose tool output may be a refusal by the shell gate.
func DeniedBy(message, output string) task.Denier {
	if strings.TrimSpace(output) == gateRefusal {
		return task.ByApproval
	}
	return backend.DeniedBy(message)
}

func (r reader) Event(e event) {
	r.Recovered()
	if e.SessionID != "" {
		r.Open(e.SessionID, r.credential)
	}
	switch part, state := e.Part, e.Part.State; e.Type {
	case "text":
		r.Say(part.Text)
	case "tool_use":
		step := backend.DescribeTool(part.Tool, state.Input.Target())
		if part.Tool == "invalid" {
			step = backend.DescribeTool(state.Input.Tool, "")
		}
		step.ReportedLate = true
		r.Begin(part.CallID, step)
		by := DeniedBy(state.Error, state.Output)
		if by == task.ByRule && lacksFolder().MatchString(state.Error) {
			by = task.ByApproval
		} else if part.Tool == "invalid" && strings.Contains(state.Output, "unavailable tool") {
			by = task.ByRule
		}
		if by != "" {
			r.Deny(part.CallID, "not allowed", by)
		} else {
			r.End(part.CallID, cmp.Or(state.Error, state.Output), state.Status != "completed" || part.Tool == "invalid")
		}
	case "step_finish":
		r.Spend(part.usage())
		if part.Reason == "stop" {
			r.Finish()
		}
	case "error":
		words := cmp.Or(e.Error.Data.Message, e.Error.Name)
		r.Fail(cmp.Or(reasons[e.Error.Name], backend.Classify(e.Error.Data.Status, words)), words)
	}
}

// lacksFolder finds Coppice's own rule, which add_dirs lifts, among those that a denial quotes.
var lacksFolder = text.Pattern(`"permission":"external_directory\*"`)

// reasons has OpenCode's names for errors, except APIError and UnknownError, whose status or text decides.
var reasons = map[string]task.Reason{
	"ProviderAuthError":          task.Auth,
	"ProviderHeaderTimeoutError": task.Unreachable, "ProviderResponseStreamError": task.Unreachable,
	"ContextOverflowError": task.Crashed, "ContentFilterError": task.Crashed, "MessageOutputLengthError": task.Crashed,
	"MessageAbortedError": task.Crashed, "StructuredOutputError": task.Crashed,
}

func (r reader) Stderr(line string) {
	ReadLog(r.Recorder, line)
	if strings.Contains(line, "Session not found") {
		r.Lose()
	}
}

// logging makes OpenCode print its errors, which is the only sign that it is waiting to retry.
var logging = []string{"OPENCODE_PRINT_LOGS=1", "OPENCODE_LOG_LEVEL=ERROR"}

// streamError skips a sub-agent's errors, since no event would show that the sub-agent has recovered.
var streamError = text.Pattern(`message="stream error".* small=false .*mode=primary .*error\.error="(.*)"`)

// ReadLog records a line of OpenCode's stderr, and notices when it starts to retry.
func ReadLog(t *backend.Recorder, line string) {
	if match := streamError().FindStringSubmatch(line); match != nil {
		line = match[1]
		t.Retrying(line)
	}
	t.Stderr(line)
}
