package claude

import (
	"cmp"
	"encoding/json"
	"strings"

	"github.com/coppice/coppice/runner/internal/backend"
	"github.com/coppice/coppice/runner/internal/backend/headless"
	"github.com/coppice/coppice/runner/task"
	"github.com/coppice/coppice/runner/text"
)

// An event is one line of --output-format stream-json.
type event struct {
	Type      string `json:"type"`
	Subtype   string `json:"subtype"`
	SessionID string `json:"session_id"`
	// Parent is set on what a sub-agent does.
	Parent    string `json:"parent_tool_use_id"`
	ToolUseID string `json:"tool_use_id"`
	Model     string `json:"model"`
	Message   struct {
		ID      string  `json:"id"`
		Content []block `json:"content"`
		Usage   usage   `json:"usage"`
	} `json:"message"`
	Error   string   `json:"error"`
	Errors  []string `json:"errors"`
	IsError bool     `json:"is_error"`
	Result  string   `json:"result"`
	Models  map[string]struct {
		Input      int `json:"inputTokens"`
		CacheWrite int `json:"cacheCreationInputTokens"`
		CacheRead  int `json:"cacheReadInputTokens"`
		Output     int `json:"outputTokens"`
	} `json:"modelUsage"`
	Cost    float64 `json:"total_cost_usd"`
	Status  int     `json:"api_error_status"`
	Denials []struct {
		Tool  string            `json:"tool_name"`
		ID    string            `json:"tool_use_id"`
		Input backend.ToolInput `json:"tool_input"`
	} `json:"permission_denials"`

	RequestID string         `json:"request_id"`
	Request   controlRequest `json:"request"`
	Response  struct {
		Response *helloReply `json:"response"`
	} `json:"response"`
}

type block struct {
	Type      string            `json:"type"`
	Text      string            `json:"text"`
	ID        string            `json:"id"`
	Name      string            `json:"name"`
	Input     backend.ToolInput `json:"input"`
	ToolUseID string            `json:"tool_use_id"`
	Content   json.RawMessage   `json:"content"`
	IsError   bool              `json:"is_error"`
}

// output is a tool result's text, which is a string or a list of blocks.
func (b block) output() (output string) {
	var parts []block
	if json.Unmarshal(b.Content, &output) != nil && json.Unmarshal(b.Content, &parts) == nil {
		for _, part := range parts {
			output += part.Text
		}
	}
	return output
}

type usage struct {
	Input      int `json:"input_tokens"`
	CacheWrite int `json:"cache_creation_input_tokens"`
	CacheRead  int `json:"cache_read_input_tokens"`
	Output     int `json:"output_tokens"`
}

func (u usage) neutral() task.Usage {
	input := u.Input + u.CacheWrite + u.CacheRead
	return task.Usage{
		InputTokens: input, OutputTokens: u.Output, CacheReadTokens: u.CacheRead, TotalTokens: input + u.Output,
	}
}

type reader struct {
	*headless.Turn
	account account
	// counted is the id of the last message whose tokens were counted. Each block of a message repeats them.
	counted string
	// apiError is the kind of the API's last error.
	apiError string
	// deniers says who refused each tool call: ByApproval for Coppice, ByRule for Claude Code.
	deniers map[string]task.Denier
	// listed has the tool calls whose denial is recorded.
	listed map[string]bool
}

func (r *reader) Event(e event) {
	switch e.Type + "/" + e.Subtype {
	case "system/init":
		r.Open(e.SessionID, r.account.credential(), "model="+e.Model)
	case "system/api_retry":
		r.Note("the API failed (" + e.Error + "); trying again")
	case "control_request/":
		r.answer(e.RequestID, e.Request)
	case "control_response/":
		r.account = cmp.Or(e.Response.Response, &helloReply{}).Account
	case "system/permission_denied":
		r.deniers[e.ToolUseID] = cmp.Or(r.deniers[e.ToolUseID], task.ByRule)
	case "assistant/":
		r.assistant(e)
	case "user/":
		r.results(e.Message.Content)
	}
	if e.Type == "result" {
		r.result(e)
	}
}

func (r *reader) assistant(e event) {
	r.apiError = e.Error
	if e.Error != "" {
		return // its text is the error, which the result repeats
	}
	for _, b := range e.Message.Content {
		if b.Type == "tool_use" {
			r.Begin(b.ID, backend.DescribeTool(b.Name, b.Input.Target()))
		} else if b.Type == "text" && e.Parent == "" {
			r.Say(b.Text)
		}
	}
	if e.Message.ID != r.counted {
		r.counted = e.Message.ID
		r.Spend(e.Message.Usage.neutral())
	}
}

func (r *reader) results(blocks []block) {
	for _, b := range blocks {
		output := b.output()
		if by := r.deniedBy(b.ToolUseID, output); b.IsError && by != "" {
			r.listed[b.ToolUseID] = true
			r.Deny(b.ToolUseID, output, by)
		} else {
			r.End(b.ToolUseID, output, b.IsError)
		}
	}
}

var ruleInTool = text.Pattern(`^<tool_use_error>.*(?:No such tool available|denied by your permission settings)`)

func (r *reader) deniedBy(id, output string) task.Denier {
	switch {
	case r.deniers[id] == task.ByApproval:
		return task.ByApproval
	case ruleInTool().MatchString(output):
		return task.ByRule
	}
	return cmp.Or(backend.DeniedBy(output), r.deniers[id])
}

// reasons has every kind of SDKAssistantMessageError but "invalid_request" and "unknown",
// for which the HTTP status decides.
var reasons = map[string]task.Reason{
	"authentication_failed": task.Auth, "oauth_org_not_allowed": task.Auth, "account_on_hold": task.Auth,
	"verification_required": task.Auth, "cloud_credential_error": task.Auth,
	"billing_error": task.Quota, "rate_limit": task.Quota,
	"overloaded": task.Unreachable, "server_error": task.Unreachable,
	"model_not_found": task.Crashed, "max_output_tokens": task.Crashed,
}

// result can come more than once, when a background job wakes the agent again.
func (r *reader) result(e event) {
	r.EndInput()
	for _, d := range e.Denials {
		// A denial by a hook that gives its own message shows only here.
		if !r.listed[d.ID] {
			r.listed[d.ID] = true
			r.LateDenial(backend.DescribeTool(d.Tool, d.Input.Target()), d.Tool+" "+d.Input.Target(), task.ByHook)
		}
	}
	words := cmp.Or(strings.Join(e.Errors, "; "), e.Result, e.Subtype)
	switch {
	case e.IsError && (strings.Contains(words, "No conversation found") || strings.Contains(words, "--resume requires")):
		r.Lose()
		return
	case e.IsError, e.Subtype != "success":
		r.Fail(cmp.Or(reasons[r.apiError], backend.Classify(e.Status, words)), words)
	}
	r.Finish()
	// Unlike the messages' counts, these are exact and include sub-agents. They cover the whole conversation.
	total := task.Usage{CostUSD: e.Cost}
	for _, m := range e.Models {
		total.Add(usage(m).neutral())
	}
	r.Recount(total)
}
