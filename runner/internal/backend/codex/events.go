package codex

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/coppice/coppice/runner/internal/backend"
	"github.com/coppice/coppice/runner/internal/backend/headless"
	"github.com/coppice/coppice/runner/task"
)

// An event is one line of exec --json.
type event struct {
	Type     string  `json:"type"`
	ThreadID string  `json:"thread_id"`
	Message  string  `json:"message"`
	Error    problem `json:"error"`
	Item     item    `json:"item"`
	Usage    struct {
		Input     int `json:"input_tokens"`
		Cached    int `json:"cached_input_tokens"`
		Output    int `json:"output_tokens"`
		Reasoning int `json:"reasoning_output_tokens"`
	} `json:"usage"`
}

type problem struct {
	Message string `json:"message"`
}

type item struct {
	ID      string  `json:"id"`
	Type    string  `json:"type"`
	Status  string  `json:"status"`
	Text    string  `json:"text"`
	Message string  `json:"message"`
	Command string  `json:"command"`
	Output  string  `json:"aggregated_output"`
	Tool    string  `json:"tool"`
	Query   string  `json:"query"`
	Prompt  string  `json:"prompt"`
	Error   problem `json:"error"`
	Changes []struct {
		Path string `json:"path"`
		Kind string `json:"kind"`
	} `json:"changes"`
}

type reader struct {
	*backend.Recorder
	// reconnects counts the errors since the model last answered.
	reconnects int
}

func (codex) Reader(_ backend.Request, t *backend.Recorder) headless.Reader {
	return &reader{Recorder: t}
}

func (r *reader) Event(line []byte) error {
	var e event
	if err := headless.Decode(line, &e); err != nil {
		return err
	}
	switch e.Type {
	case "thread.started":
		r.Open(e.ThreadID)
	case "item.started", "item.completed":
		r.item(e.Item, e.Type == "item.completed")
	case "error":
		r.retry(e.Message)
	case "turn.failed":
		r.Fail(backend.Diagnose(e.Error.Message), e.Error.Message)
	case "turn.completed":
		u := e.Usage
		r.SpendTotal(task.Usage{InputTokens: u.Input, OutputTokens: u.Output, ThinkingTokens: u.Reasoning, CacheReadTokens: u.Cached, TotalTokens: u.Input + u.Output})
		r.Finish()
	}
	return nil
}

// retry gives up on a service that is down, which Codex never does.
func (r *reader) retry(words string) {
	const patience = 3 // about 35 seconds
	r.Note(words)
	r.reconnects++
	if r.reconnects >= patience && strings.Contains(words, "waiting for network") {
		r.Abort(task.Unreachable, words)
	}
}

func (r *reader) item(it item, done bool) {
	if it.Type == "error" {
		r.Note(it.Message)
		return
	}
	r.reconnects = 0
	var steps []backend.StepStart
	switch it.Type {
	case "agent_message":
		if done {
			r.Pause()
			r.Say(it.Text)
		}
	case "command_execution":
		steps = append(steps, backend.DescribeTool("execute", it.Command))
	case "file_change":
		for _, change := range it.Changes {
			tool := "edit"
			switch change.Kind {
			case "add":
				tool = "write"
			case "delete":
				tool = "delete"
			}
			steps = append(steps, backend.DescribeTool(tool, change.Path))
		}
	case "reasoning", "todo_list":
	default:
		steps = append(steps, backend.DescribeTool(cmp.Or(it.Tool, it.Type), cmp.Or(it.Query, it.Prompt)))
	}
	for i, step := range steps {
		key := fmt.Sprint(it.ID, "/", i)
		r.Begin(key, step)
		if done && it.Status == "declined" {
			r.Deny(key, it.Output)
		} else if done {
			r.End(key, cmp.Or(it.Output, it.Error.Message), it.Status == "failed")
		}
	}
}

// Stderr is the only place where Codex tells of a patch that its sandbox refused.
func (r *reader) Stderr(line string) {
	if _, why, refused := strings.Cut(line, "patch rejected: "); refused {
		r.Denial(backend.DescribeTool("edit", ""), why)
	} else if strings.Contains(line, "no rollout found") {
		r.Lose()
	} else {
		r.Recorder.Stderr(line)
	}
}
