package task

import "encoding/json"

// A Resume is how to carry on from a turn that has ended, as data for a face to word.
type Resume struct {
	Kind ResumeKind `json:"kind"`
	// Call starts the next turn, which is read-only if ReadOnly is set. ResumeRepeat has none.
	Call     NextTurn `json:"call,omitzero"`
	ReadOnly bool     `json:"read_only,omitempty"`
}

// A NextTurn has those arguments of a Request that a Resume gives.
type NextTurn struct {
	Prompt        string          `json:"prompt"`
	ContinueTask  string          `json:"continue_task,omitempty"`
	OutputSchema  json.RawMessage `json:"output_schema,omitempty"`
	AllowCommands []string        `json:"allow_commands,omitempty"`
	AutoApprove   bool            `json:"auto_approve,omitempty"`
	AddDirs       []string        `json:"add_dirs,omitempty"`
}

// A ResumeKind says what a Resume achieves.
type ResumeKind string

// The kinds of Resume. ResumeRepeat is for a recipe that failed: the caller makes the first call again.
// ResumeSetUp is for a check that lacked its dependencies: the repository needs a setup first.
const (
	ResumeGoOn       ResumeKind = "go_on"
	ResumeGrant      ResumeKind = "grant"
	ResumeApproveAll ResumeKind = "approve_all"
	ResumeWithout    ResumeKind = "without"
	ResumeRepeat     ResumeKind = "repeat"
	ResumeSetUp      ResumeKind = "set_up"
)

// Preface words what must be done before the Resume, given a face's words for a step. It is "" for nothing.
func (r *Resume) Preface(word func(NextStep) string) string {
	if r.Kind != ResumeSetUp {
		return ""
	}
	return "The check seems to lack its dependencies, and the repository has no setup: " +
		word(NextStep{Action: ActionInit}) + " to have one proposed. "
}

// Sentence words the Resume. call is the face's words for Call, with their leading punctuation.
func (r *Resume) Sentence(call string) string {
	switch r.Kind {
	case ResumeGrant:
		return "To allow what was denied and go on" + call
	case ResumeApproveAll:
		return "No narrower rule covers it. To approve every action from now on and go on" + call
	case ResumeWithout:
		return "That cannot be allowed here. To go on without it" + call
	case ResumeSetUp:
		return "To go on once a setup is written and trusted" + call
	case ResumeRepeat:
		return "Make the same call again: a further turn would not finish this one's work."
	}
	return "To go on" + call
}
