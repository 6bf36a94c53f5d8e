package task

// Permissions are what a task may do unasked.
type Permissions struct {
	// Read and Write are the folders that the agent's file tools may use.
	Read  []string `json:"read"`
	Write []string `json:"write"`
	// Run holds the leading words of commands; "*" is any command.
	Run []string `json:"run"`
}

// A Guard is what keeps a read-only task from writing. The audit always checks too.
type Guard string

// The guards, from the strongest.
const (
	GuardNoTools Guard = "no_tools"
	GuardKernel  Guard = "kernel"
	GuardSandbox Guard = "agent_sandbox"
	GuardRules   Guard = "agent_rules"
	GuardAudit   Guard = "audit"
)

// A Denier is what refused an action.
type Denier string

// The deniers. Only an action that lacked approval can be allowed by a task's arguments.
const (
	ByApproval Denier = "approval"
	ByRule     Denier = "rule"
	ByHook     Denier = "hook"
)

// A DeniedAction is something that the agent asked to do and was refused.
type DeniedAction struct {
	Action      string `json:"action"`
	DisplayName string `json:"display_name"`
	// Target is the command or the path, where it is known.
	Target   string `json:"target,omitempty"`
	DeniedBy Denier `json:"denied_by,omitempty"`
	// AllowCommands and AddDirs are what those arguments need to allow it.
	AllowCommands []string `json:"allow_commands,omitempty"`
	AddDirs       []string `json:"add_dirs,omitempty"`
}

// Same reports whether two denials are of one action.
func (d DeniedAction) Same(other DeniedAction) bool {
	return d.Action == other.Action && d.Target == other.Target
}

// A Trust is what a repository asks to run, and whether it may.
type Trust struct {
	File          string   `json:"file"`
	Setup         string   `json:"setup"`
	Teardown      string   `json:"teardown,omitempty"`
	Verify        string   `json:"verify"`
	AllowCommands []string `json:"allow_commands"`
	// AgentFiles give agents their hooks, MCP servers and plugins.
	AgentFiles []string `json:"agent_files"`
	Trusted    bool     `json:"trusted"`
}
