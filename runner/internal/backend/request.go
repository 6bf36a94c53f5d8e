package backend

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/coppice/coppice/runner/internal/agentconfig"
	"github.com/coppice/coppice/runner/internal/policy"
)

// A Request is one turn.
type Request struct {
	// Briefing tells a model where it is and what it may change. It is never empty.
	Briefing string
	// Earlier holds the task's prompts that the conversation lacks.
	Earlier []string
	Prompt  string
	policy.Policy
	// Scratch is a folder of the task's, for files that the agent must read and not write.
	Scratch string
	// RepoConfig is what the repository would have an agent run.
	RepoConfig agentconfig.Set
	// Confined says that the kernel limits the agent's writes.
	Confined bool

	ConversationID string
	Model          string
	Effort         string
	Mode           string
	Agent          string
	Project        string
	// Check is the command that the host runs after the turn.
	Check        string
	Sandbox      bool
	OutputSchema json.RawMessage `json:",omitempty"`
	// WallLimit is the host's, for agents that have a limit of their own; 0 is none.
	WallLimit time.Duration
	// MaxTokens is for the agents that count as they go, so that the host can stop them.
	MaxTokens int
}

// Refuse returns an error that names the first of the given arguments that the
// request uses.
func (r Request) Refuse(backend string, arguments ...string) error {
	used := map[string]bool{
		"conversation_id": r.ConversationID != "", "model": r.Model != "", "effort": r.Effort != "",
		"mode": r.Mode != "", "agent": r.Agent != "", "project": r.Project != "",
		"add_dirs": len(r.AddDirs) > 0, "allow_commands": len(r.AllowCommands) > 0,
		"sandbox": r.Sandbox, "auto_approve": r.AutoApprove, "max_tokens": r.MaxTokens > 0, "confine": r.Confined,
	}
	if i := slices.IndexFunc(arguments, func(name string) bool { return used[name] }); i >= 0 {
		return fmt.Errorf("%s: the %s back end cannot honour this argument; leave it out", arguments[i], backend)
	}
	return nil
}

// RefuseUnsafeReading returns an error for a read-only request that would approve everything.
func (r Request) RefuseUnsafeReading(backend string) error {
	if r.ReadOnly && r.AutoApprove {
		return fmt.Errorf("auto_approve: on %s it would let a read-only task write; use add_dirs or allow_commands", backend)
	}
	return nil
}

// Message is all that a model is told. With the briefing first, a prompt that starts
// with / or -- is only text.
func (r Request) Message(advice string) string {
	parts := []string{strings.TrimSpace(r.Briefing + "\n" + advice)}
	for _, prompt := range r.Earlier {
		parts = append(parts, "An earlier request for this task, which may be partly done:\n"+prompt+"\n\nThe request that followed:")
	}
	parts = append(parts, r.Prompt)
	if r.OutputSchema != nil {
		parts = append(parts, "Make your final answer one JSON object, and nothing else, that fits this JSON Schema:\n"+string(r.OutputSchema))
	}
	return strings.Join(parts, "\n\n")
}
