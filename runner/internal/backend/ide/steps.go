package ide

import (
	"cmp"
	"context"
	"encoding/json"
	"slices"
	"strconv"
	"strings"

	"github.com/coppice/coppice/runner/internal/backend"
	"github.com/coppice/coppice/runner/task"
	"github.com/coppice/coppice/runner/text"
)

// A step has a payload that is named after its type.
type step struct {
	Type     string `json:"type"`
	Status   string `json:"status"`
	Metadata struct {
		Usage struct {
			// 64-bit numbers come as strings.
			Input  json.Number `json:"inputTokens"`
			Output json.Number `json:"outputTokens"`
		} `json:"modelUsage"`
	} `json:"metadata"`
	Planner struct {
		Response string `json:"response"`
		Modified string `json:"modifiedResponse"`
	} `json:"plannerResponse"`
	Notice struct {
		Content  string `json:"notificationContent"`
		Blocking bool   `json:"isBlocking"`
	} `json:"notifyUser"`
	Boundary struct {
		Summary string `json:"taskSummary"`
	} `json:"taskBoundary"`
	Command struct {
		Line string `json:"commandLine"`
		Dir  string `json:"cwd"`
	} `json:"runCommand"`
	View    place           `json:"viewFile"`
	List    place           `json:"listDirectory"`
	Action  json.RawMessage `json:"codeAction"`
	Failure problem         `json:"error"`
	Message struct {
		Error problem `json:"error"`
	} `json:"errorMessage"`
	Wants map[string]json.RawMessage `json:"requestedInteraction"`
}

type place struct {
	File   string `json:"absolutePathUri"`
	Folder string `json:"directoryPathUri"`
}

type problem struct {
	User  string `json:"userErrorMessage"`
	Short string `json:"shortError"`
	Full  string `json:"fullError"`
}

func (p problem) String() string { return cmp.Or(strings.TrimSpace(p.User+" "+p.Short), p.Full) }

func (s step) kind() string  { return strings.TrimPrefix(s.Type, "CORTEX_STEP_TYPE_") }
func (s step) state() string { return strings.TrimPrefix(s.Status, "CORTEX_STEP_STATUS_") }

func (s step) finished() bool {
	return !slices.Contains([]string{"", "GENERATING", "PENDING", "RUNNING", "WAITING", "QUEUED"}, s.state())
}

// editedFile finds an edit's file, whose depth in the JSON differs between builds.
var editedFile = text.Pattern(`"absolute(?:Path)?Uri":\s*"(file:[^"]+)"`)

func (s step) describe() backend.StepStart {
	var asked place
	_ = json.Unmarshal(s.Wants["filePermission"], &asked)
	if match := editedFile().FindSubmatch(s.Action); match != nil && asked.File == "" {
		asked.File = string(match[1])
	}
	tools := map[string]string{
		"CODE_ACTION": "edit", "ASK_QUESTION": "question", "READ_URL_CONTENT": "fetch", "FIND": "search",
		"VIEW_FILE_OUTLINE": "read", "VIEW_CODE_ITEM": "read",
	}
	return backend.DescribeTool(cmp.Or(tools[s.kind()], strings.ToLower(s.kind())),
		cmp.Or(s.Command.Line, pathOf(cmp.Or(asked.File, s.View.File, s.List.Folder))))
}

// progress is how much of a step has been turned into events.
type progress struct {
	state string
	said  int
	// answers counts the polls at which it was found waiting.
	answers int
	// decided has the reply to each kind of interaction, so that nobody is asked twice.
	decided map[string]consent
	refused bool
}

// take turns what is new in a step into events.
func (c *cascade) take(ctx context.Context, index int, s step) (changed bool, err error) {
	p := cmp.Or(c.seen[index], &progress{decided: map[string]consent{}})
	c.seen[index] = p
	words := cmp.Or(s.Planner.Modified, s.Planner.Response, s.Notice.Content)
	if changed = p.state != s.state() || len(words) > p.said; changed {
		c.tell(strconv.Itoa(index), s, words, p)
		p.state, p.said = s.state(), len(words)
	}
	if s.state() == "WAITING" {
		err = c.answer(ctx, index, s, p)
	}
	return changed, err
}

func (c *cascade) tell(key string, s step, words string, p *progress) {
	switch s.kind() {
	case "USER_INPUT", "CONVERSATION_HISTORY", "CHECKPOINT", "EPHEMERAL_MESSAGE",
		"KNOWLEDGE_ARTIFACTS", "KNOWLEDGE_GENERATION":
		return
	case "TASK_BOUNDARY":
		c.summary = s.Boundary.Summary
	case "ERROR_MESSAGE":
		c.failure = cmp.Or(s.Message.Error.String(), "the IDE reported an error")
		c.recorder.Note(c.failure)
	case "PLANNER_RESPONSE", "NOTIFY_USER":
		c.speak(s, words, p)
	default:
		what := s.describe()
		if what.Label == strings.ToLower(s.kind()) {
			what.Kind = task.PhaseStep // most unknown types are bookkeeping, which must not discard the answer
		} else {
			c.asking, c.summary = false, ""
		}
		if s.state() != "GENERATING" && s.state() != "PENDING" && !p.refused {
			c.recorder.Begin(key, what)
		}
		if s.finished() {
			c.recorder.End(key, s.Failure.String(), s.state() != "DONE")
		}
	}
	c.heard = true
}

// speak records a message once, when it has finished, since the IDE rewrites the text at the end.
func (c *cascade) speak(s step, words string, p *progress) {
	if !s.finished() || (step{Status: p.state}).finished() {
		return
	}
	input, _ := s.Metadata.Usage.Input.Int64()
	output, _ := s.Metadata.Usage.Output.Int64()
	c.recorder.Say(words)
	c.recorder.Spend(task.Usage{InputTokens: int(input), OutputTokens: int(output), TotalTokens: int(input + output)})
	if s.state() != "DONE" {
		c.failure = cmp.Or(s.Failure.String(), "the reply was stopped in the IDE: "+s.state())
	} else if strings.TrimSpace(words) != "" {
		c.failure, c.summary, c.asking, c.said = "", "", s.Notice.Blocking, words
	}
}
