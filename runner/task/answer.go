package task

import "strings"

// A RequestKind is what an agent asks for.
type RequestKind string

// The kinds of request.
const (
	RequestCommand  RequestKind = "command"
	RequestEdit     RequestKind = "edit"
	RequestRead     RequestKind = "read"
	RequestQuestion RequestKind = "question"
	RequestOther    RequestKind = "other"
)

// An AgentRequest is something that an agent has asked, and waits for the answer to.
type AgentRequest struct {
	ID   string      `json:"request_id"`
	Kind RequestKind `json:"kind"`
	// Target is the command, the path or the question.
	Target string `json:"target"`
	// Options are a question's choices, or else the decisions that can be made.
	Options []string `json:"options"`
	// Note says what follows from allowing it, where that is not plain.
	Note string `json:"note,omitempty"`
	// AlwaysAllows has the commands or the folder that Always would allow, if that is more than the target.
	AlwaysAllows []string `json:"always_allows,omitempty"`
}

// A Grant is what an answer allows.
type Grant struct {
	Kind RequestKind `json:"kind"`
	// Target is a command line, a resolved path with all that is below it, or a tool with what it is used on.
	Target string `json:"target"`
	// Dir is where a command runs, if that is outside the task's folders.
	Dir string `json:"dir,omitempty"`
	// Prefixes, which a command may have too, are as in allow_commands.
	Prefixes []string `json:"prefixes,omitempty"`
	// Own says that a path is in the task's folders.
	Own bool `json:"own,omitempty"`
	// ReadOnly says that it was given to a read-only turn.
	ReadOnly bool `json:"read_only,omitempty"`
}

// A Decision is the answer to a request.
type Decision string

// The decisions. Always holds for the rest of the task.
const (
	Allow  Decision = "allow"
	Always Decision = "always"
	Deny   Decision = "deny"
)

// An AnswerRequest answers an AgentRequest.
type AnswerRequest struct {
	Ref
	RequestID string   `json:"request_id" is:"required" max:"64" short:"From requests" help:"The request's id, from the task's requests."`
	Decision  Decision `json:"decision,omitempty" enum:"allow always deny" short:"always: for this task" help:"Whether the agent may do it. always allows it for the rest of this task."`
	Text      string   `json:"text,omitempty" max:"32000" short:"Answer or reason" help:"The answer to a question, or the reason to deny."`
}

// An Answered says that an answer was taken.
type Answered struct {
	TaskID    string   `json:"task_id"`
	RequestID string   `json:"request_id"`
	Decision  Decision `json:"decision"`
	// Requests are those that still need an answer.
	Requests []AgentRequest `json:"requests,omitempty"`
}

// Asks says what an agent that makes such a request does.
func (k RequestKind) Asks() string {
	switch k {
	case RequestCommand:
		return "asks to run"
	case RequestEdit:
		return "asks to edit"
	case RequestRead:
		return "asks to read"
	case RequestQuestion:
		return "asks"
	default:
		return "asks for"
	}
}

// Remarks returns what a person must know besides the target before answering, each on one line.
func (r AgentRequest) Remarks() (lines []string) {
	oneLine := func(text string) string { return strings.ReplaceAll(Verbatim(text), "\n", "↵") }
	if r.Note != "" {
		lines = append(lines, "Note: "+oneLine(r.Note))
	}
	if len(r.AlwaysAllows) > 0 {
		lines = append(lines, "Always allows, for the rest of the task: "+oneLine(strings.Join(r.AlwaysAllows, ", ")))
	}
	return lines
}
