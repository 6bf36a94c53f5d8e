package codex

import (
	"cmp"
	"encoding/json"
	"fmt"
	"strings"

	"github.com/coppice/coppice/runner/internal/backend"
	"github.com/coppice/coppice/runner/task"
	"github.com/coppice/coppice/runner/text"
)

// params has the fields of all the notifications and requests that Coppice reads.
type params struct {
	ThreadID  string    `json:"threadId"`
	Item      item      `json:"item"`
	Error     turnError `json:"error"`
	WillRetry bool      `json:"willRetry"`
	Turn      struct {
		Status string    `json:"status"`
		Error  turnError `json:"error"`
	} `json:"turn"`
	Usage struct {
		Total usage `json:"total"`
		Last  usage `json:"last"`
	} `json:"tokenUsage"`

	ItemID  string `json:"itemId"`
	Command string `json:"command"`
	Cwd     string `json:"cwd"`
	Server  string `json:"serverName"`
}

type usage struct {
	Input     int `json:"inputTokens"`
	Output    int `json:"outputTokens"`
	Reasoning int `json:"reasoningOutputTokens"`
	Cached    int `json:"cachedInputTokens"`
	Total     int `json:"totalTokens"`
}

type item struct {
	ID      string   `json:"id"`
	Type    string   `json:"type"`
	Status  string   `json:"status"`
	Text    string   `json:"text"`
	Command string   `json:"command"`
	Output  string   `json:"aggregatedOutput"`
	Tool    string   `json:"tool"`
	Query   string   `json:"query"`
	Prompt  string   `json:"prompt"`
	Path    string   `json:"path"`
	Error   rpcError `json:"error"`
	Changes []change `json:"changes"`
}

type change struct {
	Path string `json:"path"`
	Kind struct {
		Type string `json:"type"`
	} `json:"kind"`
}

func (s *session) notice(method string, p params) {
	// A sub-agent has a thread of its own. Its messages are not the answer, and its end is not the turn's.
	own := p.ThreadID == s.threadID
	switch {
	case method == "turn/started":
		s.started = true
	case !s.started:
	case method == "item/started", method == "item/completed":
		s.item(p.Item, method == "item/completed", own)
	case method == "thread/tokenUsage/updated" && p.Usage.Total.Total != s.counted[p.ThreadID]:
		s.counted[p.ThreadID] = p.Usage.Total.Total
		u := p.Usage.Last
		s.Spend(task.Usage{
			InputTokens: u.Input, OutputTokens: u.Output, ThinkingTokens: u.Reasoning, CacheReadTokens: u.Cached,
			TotalTokens: u.Input + u.Output,
		})
	case method == "error" && p.WillRetry:
		s.retry(p.Error)
	case method == "turn/completed" && own:
		if p.Turn.Status != "completed" {
			s.Fail(p.Turn.Error.reason(), cmp.Or(p.Turn.Error.String(), "the turn was "+p.Turn.Status))
		}
		s.Finish()
		s.EndInput()
	}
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
	s.reconnects = 0
	if it.Type == "agentMessage" && done && own {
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
		if done && it.Status == "declined" {
			s.Deny(key, it.Output, task.ByApproval)
		} else if done {
			s.End(key, cmp.Or(it.Output, it.Error.Message), it.Status == "failed")
		}
	}
}

func (s *session) stepsOf(it item) (steps []backend.StepStart) {
	switch it.Type {
	case "commandExecution":
		steps = append(steps, backend.DescribeTool("execute", s.Request.Unwrap(it.Command)))
	case "fileChange":
		for _, c := range it.Changes {
			tool := map[string]string{"add": "write", "delete": "delete"}[c.Kind.Type]
			steps = append(steps, backend.DescribeTool(cmp.Or(tool, "edit"), c.Path))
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
