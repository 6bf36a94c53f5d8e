package claude

import (
	"fmt"
	"path/filepath"

	"github.com/coppice/coppice/runner/internal/agentconfig"
	"github.com/coppice/coppice/runner/internal/backend"
	"github.com/coppice/coppice/runner/internal/backend/headless"
	"github.com/coppice/coppice/runner/internal/config"
	"github.com/coppice/coppice/runner/text"
)

const (
	// worktreeTools would work in the user's checkout, or in a worktree that is in no audit.
	worktreeTools = "EnterWorktree,ExitWorktree,Agent(isolation:worktree)"
	// readingTools are all that a read-only turn has.
	readingTools = "Read,Grep,Glob,WebFetch,WebSearch,Bash"
)

// settings is the JSON of --settings. Its lists add to the user's.
type settings struct {
	Permissions struct {
		Ask  []string `json:"ask,omitempty"`
		Deny []string `json:"deny,omitempty"`
	} `json:"permissions,omitzero"`
	Sandbox sandbox `json:"sandbox,omitzero"`
}

type sandbox struct {
	Enabled bool `json:"enabled"`
	// Without this, Claude Code only warns and runs commands unsandboxed.
	FailIfUnavailable bool `json:"failIfUnavailable"`
	// AutoAllow would let a read-only task's commands write.
	AutoAllow bool `json:"autoAllowBashIfSandboxed"`
	Escapable bool `json:"allowUnsandboxedCommands"`
}

// setPermissions has Claude Code ask Coppice about whatever its own rules do not settle.
// The user's deny rules and hooks come first, so no answer can override them.
func (c claude) setPermissions(call *headless.Invocation, r backend.Request) error {
	s := settings{Sandbox: sandbox{Enabled: r.Sandbox, FailIfUnavailable: r.Sandbox}}
	never := worktreeTools + ",EnterPlanMode,ExitPlanMode" // plan mode waits for a person
	reading := readingTools
	if r.Ask {
		reading += "," + questionTool
	} else {
		never += "," + questionTool
	}
	call.Set("disallowed-tools", never)
	if r.Ask || !r.AutoApprove {
		call.Set("permission-prompt-tool", "stdio")
	}
	switch {
	case r.ReadOnly:
		// These limits hold even where the user's own rules allow more.
		call.Args = append(call.Args, "--permission-mode=default", "--strict-mcp-config", "--tools="+reading)
		s.Permissions.Ask = []string{shellTool}
	case r.AutoApprove:
		call.Args = append(call.Args, "--dangerously-skip-permissions")
	default:
		call.Args = append(call.Args, "--permission-mode=acceptEdits")
		if !r.Worktree || len(r.AddDirs) > 0 {
			// acceptEdits would approve rm -r on the user's own folders.
			s.Permissions.Ask = []string{shellTool + "(rm:*)"}
		}
	}
	if files := r.RepoConfig.For(agentconfig.Claude); len(files.Untrusted()) > 0 {
		call.Warnings = files.Warnings(c.Name)
		if err := leaveOutProjectSettings(call, &s, r); err != nil {
			return err
		}
	}
	if encoded := string(text.JSON(s)); encoded != "{}" {
		call.Set("settings", encoded)
	}
	return nil
}

// leaveOutProjectSettings turns off the project's settings, but keeps its instruction files and deny
// rules, which would be lost with them.
func leaveOutProjectSettings(call *headless.Invocation, s *settings, r backend.Request) error {
	folders := agentconfig.Folders(r.Root, r.Dir)
	call.Set("setting-sources", "user")
	call.Set("add-dir", folders...)
	call.Env = append(call.Env, "CLAUDE_CODE_ADDITIONAL_DIRECTORIES_CLAUDE_MD=1")
	for _, folder := range folders {
		for _, name := range []string{"settings.json", "settings.local.json"} {
			var project settings
			if err := config.ReadJSON(filepath.Join(folder, ".claude", name), &project); err != nil {
				return fmt.Errorf("read the project's deny rules: %w", err)
			}
			s.Permissions.Deny = append(s.Permissions.Deny, project.Permissions.Deny...)
		}
	}
	return nil
}
