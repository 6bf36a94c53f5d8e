package backend

import (
	"encoding/json"
	"slices"
	"strings"
	"time"

	"github.com/coppice/coppice/runner/internal/agentconfig"
	"github.com/coppice/coppice/runner/internal/policy"
	"github.com/coppice/coppice/runner/task"
)

// A Request is one turn.
type Request struct {
	// Briefing tells a model where it is and what it may change. It is never empty.
	Briefing string
	// Earlier holds the task's turns that the conversation lacks, each a prompt with its answer.
	Earlier []string
	Prompt  string
	policy.Policy
	// Scratch is the task's folder for files that the agent must read and not write.
	Scratch string
	// RepoConfig has the repository's files that can make an agent run programs.
	RepoConfig agentconfig.Set
	// Confined says that the kernel limits the agent's writes.
	Confined bool

	// Ask says that someone answers Host.Ask.
	Ask bool

	ConversationID string
	// Fork, in place of ConversationID, starts a new conversation as a copy of another up to a point.
	Fork    *ForkPoint `json:",omitempty"`
	Model   string
	Effort  string
	Mode    string
	Agent   string
	Project string
	// Check is the command that the host runs after the turn.
	Check        string
	Sandbox      bool
	OutputSchema json.RawMessage `json:",omitempty"`
	// WallLimit is the host's time limit, for agents that enforce one of their own; 0 is none.
	WallLimit time.Duration
	// MaxTokens can be enforced only on agents that report tokens as they go.
	MaxTokens int
	// NoHintFor is set by a back end to an argument that a denial must not suggest, since it would not help.
	NoHintFor string
}

// Check refuses a request that uses an argument which the program lacks, and a read-only one that would
// approve everything.
func (p Program) Check(r Request) error {
	used := map[string]bool{
		"conversation_id": r.ConversationID != "", "model": r.Model != "", "effort": r.Effort != "",
		"mode": r.Mode != "", "agent": r.Agent != "", "project": r.Project != "",
		"add_dirs": len(r.AddDirs) > 0, "allow_commands": len(r.AllowCommands) > 0,
		"sandbox": r.Sandbox, "auto_approve": r.AutoApprove, "max_tokens": r.MaxTokens > 0, "confine": r.Confined,
	}
	if i := slices.IndexFunc(p.Lacks, func(name string) bool { return used[name] }); i >= 0 {
		return p.Unsupported(p.Lacks[i])
	}
	if r.ReadOnly && r.AutoApprove {
		return task.Invalid("auto_approve", "on %s it would let a read-only task write", p.Name).
			Give("add_dirs", "", "to read more folders").Give("allow_commands", "", "to run more commands")
	}
	return nil
}

// Unsupported is the refusal of an argument that the program cannot honour.
func (p Program) Unsupported(argument string) error {
	return task.Invalid(argument, "the %s back end cannot honour this argument; leave it out", p.Name)
}

// Message is the whole text that a model is sent. The briefing comes first, so that an agent cannot take
// a prompt that starts with / or -- for a command.
func (r Request) Message(advice string) string {
	parts := []string{strings.TrimSpace(r.Briefing + "\n" + advice)}
	for _, prompt := range r.Earlier {
		parts = append(parts, beforeEarlier+prompt+afterEarlier)
	}
	parts = append(parts, r.Prompt)
	if r.OutputSchema != nil {
		parts = append(parts,
			"Make your final answer one JSON object, and nothing else, that fits this JSON Schema:\n"+
				string(r.OutputSchema))
	}
	return strings.Join(parts, "\n\n")
}

// A ForkPoint is the end of a turn in a conversation.
type ForkPoint struct {
	ConversationID string
	// Mark is that turn's Outcome.Mark.
	Mark string
}
