package claude

import (
	"context"

	"github.com/coppice/coppice/runner/internal/agentconfig"
	"github.com/coppice/coppice/runner/internal/backend"
	"github.com/coppice/coppice/runner/internal/backend/headless"
	"github.com/coppice/coppice/runner/text"
)

func (c claude) InvokeInteractive(_ context.Context, r backend.Request) (call headless.Invocation, err error) {
	call.Set("resume", r.ConversationID)
	call.Set("model", r.Model)
	call.Set("effort", r.Effort)
	call.Set("agent", r.Agent)
	call.Set("add-dir", r.Dirs()...)
	call.Set("disallowed-tools", worktreeTools)
	// Otherwise it may resume in the mode of the last turn, which may have approved everything.
	call.Set("permission-mode", "default")
	s := settings{Sandbox: sandbox{Enabled: r.Sandbox, FailIfUnavailable: r.Sandbox}}
	if r.ReadOnly {
		call.Args = append(call.Args, "--strict-mcp-config", "--tools="+readingTools)
		s.Permissions.Ask = []string{shellTool}
	}
	if call.Warnings = r.RepoConfig.For(agentconfig.Claude).Warnings(c.Name); call.Warnings != nil {
		err = leaveOutProjectSettings(&call, &s, r)
	}
	call.Set("settings", string(text.JSON(s)))
	return call, err
}
