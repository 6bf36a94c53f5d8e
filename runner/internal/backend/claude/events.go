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
	UUID      string `json:"uuid"`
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
	// Total covers the whole conversation, and Gained the time since the last result.
	Total   modelUsage `json:"modelUsage"`
	Gained  modelUsage `json:"model_usage_since_last_result"`
	Cost    float64    `json:"total_cost_usd"`
	Status  int        `json:"api_error_status"`
	Denials []struct {
		Tool  string            `json:"tool_name"`
		ID    string            `json:"tool_use_id"`
		Input backend.ToolInput `json:"tool_input"`
	} `json:"permission_denials"`

	Limit struct {
		Status   string `json:"status"`
		ResetsAt int64  `json:"resetsAt"`
	} `json:"rate_limit_info"`

	Capabilities []string `json:"capabilities"`
	// IsReplay is set on the echo of a message that has entered the conversation.
	IsReplay bool `json:"isReplay"`
	// Answered has the messages that a result is for.
	Answered []string `json:"user_message_uuids"`
	// Command is a message, and State where it stands in the queue.
	Command string `json:"command_uuid"`
	State   string `json:"state"`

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

// modelUsage has exact counts by model. Unlike those of the messages, they include sub-agents.
type modelUsage map[string]struct {
	Input      int     `json:"inputTokens"`
	CacheWrite int     `json:"cacheCreationInputTokens"`
	CacheRead  int     `json:"cacheReadInputTokens"`
	Output     int     `json:"outputTokens"`
	Cost       float64 `json:"costUSD"`
}

func (models modelUsage) sum() (all task.Usage) {
	for _, m := range models {
		one := usage{m.Input, m.CacheWrite, m.CacheRead, m.Output}.neutral()
		one.CostUSD = m.Cost
		all.Add(one)
	}
	return all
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
	// listed has the tool calls that need no late denial.
	listed map[string]bool

	// pending has, by uuid, the id of each message that was sent and is not in the conversation.
	pending map[string]string
	// steers is set once messages are taken, and busy while a result is still to come.
	steers, busy bool
	// prompt is the uuid of the turn's prompt, and last that of the conversation's last entry.
	prompt, last string
}

func (r *reader) Event(e event) {
	switch e.Type + "/" + e.Subtype {
	case "system/init":
		r.Open(e.SessionID, r.account.credential(), "model="+e.Model)
		r.offerMessages(e.Capabilities)
	case "command_lifecycle/":
		r.track(e.Command, e.State)
	case "rate_limit_event/":
		if e.Limit.Status != "rejected" {
			e.Limit.ResetsAt = 0
		}
		r.ResetsAt(e.Limit.ResetsAt)
	case "control_cancel_request/":
		r.Withdraw(e.RequestID)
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
		r.user(e)
	}
	if e.Type == "result" {
		r.result(e)
	}
}

func (r *reader) assistant(e event) {
	r.reach(e)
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

// reach notes a new entry in the conversation. It is saved only later, so until the result there is no mark.
func (r *reader) reach(e event) {
	if e.Parent == "" {
		r.last = e.UUID
		r.Mark("")
	}
}

func (r *reader) user(e event) {
	if e.IsReplay {
		r.track(e.UUID, "started")
		r.confirm(e.UUID)
		return
	}
	r.reach(e)
	for _, b := range e.Message.Content {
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

// result can come more than once, when a late message or a background job wakes the agent again.
func (r *reader) result(e event) {
	r.busy = false
	r.Mark(r.last)
	for _, d := range e.Denials {
		// A denial by a hook that gives its own message shows only here.
		if !r.listed[d.ID] {
			r.listed[d.ID] = true
			r.LateDenial(backend.DescribeTool(d.Tool, d.Input.Target()), d.Tool+" "+d.Input.Target(), task.ByHook)
		}
	}
	words := cmp.Or(strings.Join(e.Errors, "; "), e.Result, e.Subtype)
	switch {
	case e.IsError && unknownConversation().MatchString(words):
		r.Lose()
		return
	case e.IsError, e.Subtype != "success":
		r.Fail(cmp.Or(reasons[r.apiError], backend.Classify(e.Status, words)), words)
		r.dropWaiting()
		r.EndInput()
	default:
		r.confirm(append([]string{r.prompt}, e.Answered...)...)
		r.endIfIdle()
	}
	r.Finish()
	if e.Gained != nil {
		r.Recount(e.Gained.sum())
		return
	}
	total := e.Total.sum()
	total.CostUSD = e.Cost
	r.RecountFromTotal(total)
}

var unknownConversation = text.Pattern(`No conversation found|--resume requires|No message found with message.uuid`)
