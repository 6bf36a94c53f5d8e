package codex

import (
	"cmp"
	"encoding/json"
	"fmt"
	"strings"

	"github.com/coppice/coppice/runner/internal/backend"
	"github.com/coppice/coppice/runner/internal/backend/headless"
	"github.com/coppice/coppice/runner/task"
	"github.com/coppice/coppice/runner/text"
)

// params has the fields of all the notifications and requests that Coppice reads.
type params struct {
	ThreadID  string    `json:"threadId"`
	Item      item      `json:"item"`
	Error     turnError `json:"error"`
	WillRetry bool      `json:"willRetry"`
	Turn      turn      `json:"turn"`
	Usage     struct {
		Total usage `json:"total"`
		Last  usage `json:"last"`
	} `json:"tokenUsage"`
	Limits limits `json:"rateLimits"`

	ItemID      string              `json:"itemId"`
	Command     string              `json:"command"`
	Cwd         string              `json:"cwd"`
	RequestID   json.RawMessage     `json:"requestId"`
	Permissions json.RawMessage     `json:"permissions"`
	Questions   []headless.Question `json:"questions"`

	// These describe the request of an MCP server.
	Server  string `json:"serverName"`
	Mode    string `json:"mode"`
	Message string `json:"message"`
	Form    struct {
		Fields map[string]any `json:"properties"`
	} `json:"requestedSchema"`
	Meta struct {
		Arguments json.RawMessage `json:"tool_params"`
	} `json:"_meta"`
}

type turn struct {
	ID     string    `json:"id"`
	Status string    `json:"status"`
	Error  turnError `json:"error"`
}

type limits struct {
	Primary, Secondary struct {
		Used     float64 `json:"usedPercent"`
		ResetsAt int64   `json:"resetsAt"`
	}
}

// resetsAt returns when the last of the windows that are used up ends, or 0.
func (l limits) resetsAt() (seconds int64) {
	if l.Primary.Used >= 100 {
		seconds = l.Primary.ResetsAt
	}
	if l.Secondary.Used >= 100 {
		seconds = max(seconds, l.Secondary.ResetsAt)
	}
	return seconds
}

type usage struct {
	Input     int `json:"inputTokens"`
	Output    int `json:"outputTokens"`
	Reasoning int `json:"reasoningOutputTokens"`
	Cached    int `json:"cachedInputTokens"`
	Total     int `json:"totalTokens"`
}

type item struct {
	ID       string   `json:"id"`
	ClientID string   `json:"clientId"`
	Type     string   `json:"type"`
	Status   string   `json:"status"`
	Text     string   `json:"text"`
	Command  string   `json:"command"`
	Output   string   `json:"aggregatedOutput"`
	Tool     string   `json:"tool"`
	Query    string   `json:"query"`
	Prompt   string   `json:"prompt"`
	Path     string   `json:"path"`
	Error    rpcError `json:"error"`
	Changes  []change `json:"changes"`
}

type change struct {
	Path string `json:"path"`
	Kind struct {
		Type    string `json:"type"`
		MovedTo string `json:"move_path"`
	} `json:"kind"`
}

func (c change) step() backend.StepStart {
	tool := map[string]string{"add": "write", "delete": "delete"}[c.Kind.Type]
	return backend.DescribeTool(cmp.Or(tool, "edit"), c.Path)
}

func (s *session) notice(method string, p params) {
	// A sub-agent has a thread of its own. Its messages are not the answer, and its end is not the turn's.
	own := p.ThreadID == s.threadID
	switch {
	case method == "turn/started" && own:
		s.turnStarted(p.Turn.ID)
	case method == "thread/tokenUsage/updated":
		s.count(p)
	case !s.started:
	case method == "item/started", method == "item/completed":
		s.item(p.Item, method == "item/completed", own)
	case method == "serverRequest/resolved":
		s.Withdraw(string(p.RequestID))
	case method == "account/rateLimits/updated":
		s.ResetsAt(p.Limits.resetsAt())
	case method == "error" && p.WillRetry:
		s.retry(p.Error)
	case method == "turn/completed" && own:
		s.turnEnded(p.Turn)
	}
}

// count takes the tokens of the model's last reply. Codex repeats them whenever its limits change.
func (s *session) count(p params) {
	last, known := s.counted[p.ThreadID]
	// A fork does not say beforehand what its original spent.
	inherited := !s.started || s.Request.Fork != nil && !known && !s.replied
	if s.counted[p.ThreadID] = p.Usage.Total.Total; inherited || p.Usage.Total.Total == last {
		return
	}
	s.unanswered = s.unanswered && p.ThreadID != s.threadID
	u := p.Usage.Last
	s.Spend(task.Usage{
		InputTokens: u.Input, OutputTokens: u.Output, ThinkingTokens: u.Reasoning, CacheReadTokens: u.Cached,
		TotalTokens: u.Input + u.Output,
	})
}

// retry gives up on a service that is down, which Codex never does.
func (s *session) retry(e turnError) {
	const maxReconnects = 3 // about 35 seconds
	s.Note(e.String())
	s.reconnects++
	if s.reconnects >= maxReconnects && strings.Contains(e.Message, "waiting for network") {
		s.Abort(task.Unreachable, e.String())
	}
}

func (s *session) item(it item, done, own bool) {
	s.reconnects, s.replied = 0, s.replied || it.Type != "userMessage"
	switch {
	case !done || !own:
	case it.Type == "userMessage":
		s.confirm(it.ClientID)
	case it.Type == "agentMessage":
		s.unanswered = false
		s.EndMessage()
		s.Say(it.Text)
	}
	s.changes[it.ID] = it.Changes
	if done {
		delete(s.changes, it.ID)
	}
	for i, step := range s.stepsOf(it) {
		key := fmt.Sprint(it.ID, "/", i)
		s.Begin(key, step)
		if done && it.Status == "declined" && !s.Interrupted() {
			s.Deny(key, it.Output, task.ByApproval)
		} else if done {
			s.End(key, cmp.Or(it.Output, it.Error.Message), it.Status == "failed" || it.Status == "declined")
		}
	}
}

func (s *session) stepsOf(it item) (steps []backend.StepStart) {
	switch it.Type {
	case "commandExecution":
		steps = append(steps, backend.DescribeTool("execute", s.Request.Unwrap(it.Command)))
	case "fileChange":
		for _, c := range it.Changes {
			steps = append(steps, c.step())
		}
	case "imageView":
		steps = append(steps, backend.DescribeTool("read", it.Path))
	case "collabAgentToolCall":
		steps = append(steps, backend.DescribeTool("agent", cmp.Or(it.Prompt, it.Tool)))
	case "mcpToolCall", "dynamicToolCall", "webSearch", "imageGeneration":
		steps = append(steps, backend.DescribeTool(cmp.Or(it.Tool, it.Type), it.Query))
	}
	return steps
}

var (
	forbidden     = text.Pattern("Rejected\\(.*?`(.*)` rejected: (.*?)\\\\*\"\\)")
	blockedByHook = text.Pattern(`blocked by PreToolUse hook: (.*)\. (?:Command|Tool): (.*)`)
	// noise matches the lines that come at every start, or that repeat the transcript.
	noise = text.Pattern(`codex_app_server: |could not create PATH aliases|rejected by user|` +
		`^ +(?:\d+\. /|To load project-local)`)
)

// Stderr is the only place where Codex reports what a rule or a hook refused.
func (s *session) Stderr(line string) {
	line = task.Printable(line)
	if match := forbidden().FindStringSubmatch(line); match != nil {
		// The command has been quoted twice over.
		unescape := strings.NewReplacer(`\\\\`, `\`, `\\\"`, `"`, `\\n`, "\n")
		s.LateDenial(backend.DescribeTool("execute", s.Request.Unwrap(unescape.Replace(match[1]))),
			match[2], task.ByRule)
	} else if match := blockedByHook().FindStringSubmatch(line); match != nil {
		s.LateDenial(backend.DescribeTool("execute", match[2]), match[1], task.ByHook)
	} else if !noise().MatchString(line) {
		s.Recorder.Stderr(line)
	}
}

type turnError struct {
	Message string `json:"message"`
	Details string `json:"additionalDetails"`
	// Info is a name, or an object with one key that holds the HTTP status.
	Info json.RawMessage `json:"codexErrorInfo"`
}

func (e turnError) String() string { return strings.TrimSuffix(e.Message+": "+e.Details, ": ") }

// reasons has every name of CodexErrorInfo but "other", which says nothing.
var reasons = map[string]task.Reason{
	"unauthorized": task.Auth,

	"usageLimitExceeded": task.Quota, "rateLimitExceeded": task.Quota, "apiKeySpendLimitExceeded": task.Quota,
	"projectSpendLimitExceeded": task.Quota, "organizationSpendLimitExceeded": task.Quota,

	"serverOverloaded": task.Unreachable, "internalServerError": task.Unreachable, "flexUnavailable": task.Unreachable,
	"policyCapacityUnavailable": task.Unreachable,

	"tooManyDenials": task.Denied,

	"contextWindowExceeded": task.Crashed, "sessionBudgetExceeded": task.Crashed, "modelNotFound": task.Crashed,
	"badRequest": task.Crashed, "cyberPolicy": task.Crashed, "bioPolicy": task.Crashed, "sandboxError": task.Crashed,
	"misalignmentPolicyViolation": task.Crashed, "inferenceHookDenied": task.Crashed,
	"threadRollbackFailed": task.Crashed,
}

func (e turnError) reason() task.Reason {
	var name string
	if json.Unmarshal(e.Info, &name) == nil && reasons[name] != "" {
		return reasons[name]
	}
	var connection map[string]struct {
		Status int `json:"httpStatusCode"`
	}
	_ = json.Unmarshal(e.Info, &connection)
	for kind, failure := range connection {
		if failure.Status >= 400 {
			return backend.Classify(failure.Status, e.String())
		} else if kind != "activeTurnNotSteerable" {
			return task.Unreachable
		}
	}
	return backend.Diagnose(e.String())
}
