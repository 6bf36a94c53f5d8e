package gemini

import (
	"cmp"
	"regexp"
	"strings"

	"github.com/coppice/coppice/runner/internal/backend"
	"github.com/coppice/coppice/runner/internal/backend/headless"
	"github.com/coppice/coppice/runner/task"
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

type reader struct{ *backend.Recorder }

func (gemini) Reader(_ backend.Request, t *backend.Recorder) headless.Reader { return reader{t} }

var refusal = regexp.MustCompile(`^(tool_not_registered|policy_violation|path_not_in_workspace) |not in workspace|outside the allowed workspace`)

func (r reader) Event(line []byte) error {
	var e event
	if err := headless.Decode(line, &e); err != nil {
		return err
	}
	switch e.Type {
	case "init":
		r.Open(e.SessionID, "model="+e.Model)
	case "message":
		if e.Role == "assistant" {
			r.Say(e.Content)
		}
	case "tool_use":
		r.Begin(e.ToolID, backend.DescribeTool(e.ToolName, e.Parameters.Target()))
	case "tool_result":
		if refusal.MatchString(e.Error.Type + " " + e.Error.Message) {
			r.Deny(e.ToolID, e.Error.Message)
		} else {
			r.End(e.ToolID, cmp.Or(e.Error.Message, e.Output), e.Status != "success")
		}
	case "error":
		// It says "success" after it has stopped a loop or run out of turns.
		r.Note(e.Message)
		if e.Severity == "error" || strings.Contains(e.Message, "stopping execution") {
			r.Fail(backend.Diagnose(e.Message), e.Message)
		}
	case "result":
		s := e.Stats
		r.Spend(task.Usage{InputTokens: s.Input, OutputTokens: s.Output, ThinkingTokens: max(0, s.Total-s.Input-s.Output), CacheReadTokens: s.Cached, TotalTokens: s.Total})
		r.Finish()
		if e.Status != "success" {
			r.Fail(backend.Diagnose(e.Error.Message), e.Error.Message)
		}
	}
	return nil
}

func (r reader) Stderr(line string) {
	r.Recorder.Stderr(line)
	if strings.HasPrefix(line, "Error resuming session") {
		r.Lose()
	} else if strings.Contains(line, "Please set an Auth method") || strings.Contains(line, "must specify the GEMINI_API_KEY") {
		r.Fail(task.Auth, line)
	}
}
