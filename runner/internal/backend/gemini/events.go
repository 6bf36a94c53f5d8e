package gemini

import (
	"cmp"
	"strings"

	"github.com/coppice/coppice/runner/internal/backend"
	"github.com/coppice/coppice/runner/internal/backend/headless"
	"github.com/coppice/coppice/runner/internal/proc"
	"github.com/coppice/coppice/runner/task"
	"github.com/coppice/coppice/runner/text"
)

// An event is one line of --output-format stream-json.
type event struct {
	Type       string            `json:"type"`
	SessionID  string            `json:"session_id"`
	Model      string            `json:"model"`
	Role       string            `json:"role"`
	Content    string            `json:"content"`
	ToolName   string            `json:"tool_name"`
	ToolID     string            `json:"tool_id"`
	Parameters backend.ToolInput `json:"parameters"`
	Status     string            `json:"status"`
	Output     string            `json:"output"`
	Severity   string            `json:"severity"`
	Message    string            `json:"message"`
	Error      struct {
		Type    string `json:"type"`
		Message string `json:"message"`
	} `json:"error"`
	Stats struct {
		Input  int `json:"input_tokens"`
		Output int `json:"output_tokens"`
		Cached int `json:"cached"`
		Total  int `json:"total_tokens"`
	} `json:"stats"`
}

type reader struct {
	*headless.Turn
	credential string
	// commands holds the lines of the shell calls under way.
	commands map[string]string
	// failure is the result's error, which is classified once the exit status is known.
	failure *string
}

func (r *reader) Event(e event) {
	switch e.Type {
	case "init":
		r.Open(e.SessionID, r.credential, "model="+e.Model)
	case "message":
		if e.Role == "assistant" {
			r.Say(e.Content)
		}
	case "tool_use":
		r.commands[e.ToolID] = e.Parameters.Command
		r.Begin(e.ToolID, backend.DescribeTool(e.ToolName, e.Parameters.Target()))
	case "tool_result":
		defer delete(r.commands, e.ToolID)
		if by := r.deniedBy(e); by != "" {
			r.Deny(e.ToolID, e.Error.Message, by)
		} else {
			r.End(e.ToolID, cmp.Or(e.Error.Message, e.Output), e.Status != "success")
		}
	case "error":
		// The CLI reports "success" even after it has stopped a loop or run out of turns.
		r.Note(e.Message)
		if e.Severity == "error" || strings.Contains(e.Message, "stopping execution") {
			r.Fail(backend.Diagnose(e.Message), e.Message)
		}
	case "result":
		s := e.Stats
		r.Spend(task.Usage{
			InputTokens: s.Input, OutputTokens: s.Output, CacheReadTokens: s.Cached, TotalTokens: s.Total,
			ThinkingTokens: max(0, s.Total-s.Input-s.Output),
		})
		r.Finish()
		if e.Status != "success" {
			r.failure = &e.Error.Message
		}
	}
}

var outsideWorkspace = text.Pattern(`not in workspace|outside the allowed workspace`)

func (r *reader) deniedBy(e event) task.Denier {
	command := r.commands[e.ToolID]
	switch by := backend.DeniedBy(e.Error.Message); {
	case by == task.ByHook:
		return by
	case e.Error.Type == "path_not_in_workspace", outsideWorkspace().MatchString(e.Error.Message):
		return task.ByApproval
	case by == "" && e.Error.Type != "policy_violation" && e.Error.Type != "tool_not_registered":
		return ""
	// The CLI does not say whose rule it was.
	case command != "" && !r.Request.MayRun(command, ""):
		return task.ByApproval
	}
	return task.ByRule
}

// Exited classifies a failure. The CLI exits with the HTTP status modulo 256, or a code of its own.
func (r *reader) Exited(exit proc.Exit) {
	const signedOut, lowestStatus = 41, 400
	code := *cmp.Or(exit.Code, new(0))
	switch {
	case r.failure == nil:
	case code == signedOut:
		r.Fail(task.Auth, *r.failure)
	case code+256 >= lowestStatus:
		r.Fail(backend.Classify(code+256, *r.failure), *r.failure)
	case code == 529%256:
		r.Fail(task.Unreachable, *r.failure)
	default:
		r.Fail(backend.Diagnose(*r.failure), *r.failure)
	}
}

func (r *reader) Stderr(line string) {
	r.Recorder.Stderr(line)
	if strings.HasPrefix(line, "Error resuming session") {
		r.Lose()
	} else if strings.Contains(line, "Please set an Auth method") ||
		strings.Contains(line, "must specify the GEMINI_API_KEY") {
		r.Fail(task.Auth, line)
	}
}
