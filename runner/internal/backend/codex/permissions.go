package codex

import (
	"fmt"
	"path/filepath"
	"strings"

	"github.com/coppice/coppice/runner/internal/agentconfig"
	"github.com/coppice/coppice/runner/internal/backend"
	"github.com/coppice/coppice/runner/internal/config"
	"github.com/coppice/coppice/runner/text"
)

// threadParams start, resume or fork a thread.
type threadParams struct {
	ThreadID     string `json:"threadId,omitempty"`
	LastTurnID   string `json:"lastTurnId,omitempty"`
	ExcludeTurns bool   `json:"excludeTurns,omitempty"`
	// Cwd is left out for a new thread, which would otherwise save the folder as trusted.
	Cwd      string   `json:"cwd,omitempty"`
	Roots    []string `json:"runtimeWorkspaceRoots,omitempty"`
	Model    string   `json:"model,omitempty"`
	Sandbox  string   `json:"sandbox,omitempty"`
	Approval string   `json:"approvalPolicy"`
	Reviewer string   `json:"approvalsReviewer"`
	Config   struct {
		Projects  map[string]project `json:"projects,omitempty"`
		Profile   string             `json:"default_permissions,omitempty"`
		Profiles  map[string]profile `json:"permissions,omitempty"`
		Questions bool               `json:"features.default_mode_request_user_input,omitempty"`
	} `json:"config"`
}

func (t threadParams) method() string {
	switch {
	case t.LastTurnID != "":
		return "thread/fork"
	case t.ThreadID != "":
		return "thread/resume"
	}
	return "thread/start"
}

type project struct {
	Trust string `json:"trust_level"`
}

// threadFor sets up a thread whose commands run in Codex's sandbox. Codex asks Coppice about one that needs more.
func (c codex) threadFor(r backend.Request, user userConfig) (threadParams, error) {
	t := threadParams{ThreadID: r.ConversationID, Model: r.Model, Approval: "on-request", Reviewer: "user"}
	t.Roots = append([]string{r.Dir}, r.Dirs()...)
	t.Config.Questions = r.Ask
	if r.Fork != nil {
		t.ThreadID, t.LastTurnID = r.Fork.ConversationID, r.Fork.Mark
	}
	if t.ThreadID != "" {
		t.Cwd, t.ExcludeTurns = r.Dir, true
	}
	if files := r.RepoConfig.For(agentconfig.Codex); len(files.Files) > 0 {
		trust := project{"trusted"}
		if len(files.Untrusted()) > 0 {
			trust = project{"untrusted"}
		}
		t.Config.Projects = map[string]project{}
		for _, folder := range agentconfig.Folders(r.Root, r.Dir) {
			t.Config.Projects[folder] = trust
		}
	}
	denied := user.deniedPaths()
	switch {
	case r.ReadOnly:
		// Codex runs a command that a user's rule allows outside the sandbox, unless the sandbox hides some
		// file. So Coppice always hides one.
		hidden := filepath.Join(c.cacheDir, "codex-hidden")
		denied[hidden], denied[":root"] = "deny", "read"
		t.useProfile(profile{Files: denied})
		return t, backend.WriteAtomically(hidden, nil, 0o600)
	case len(denied) > 0:
		t.useProfile(profile{Extends: ":workspace", Files: denied})
	case r.AutoApprove && !r.Sandbox:
		t.Sandbox, t.Approval = "danger-full-access", "never"
	default:
		t.Sandbox = "workspace-write"
	}
	return t, nil
}

func (t *threadParams) useProfile(p profile) {
	const name = "coppice"
	t.Config.Profile, t.Config.Profiles = name, map[string]profile{name: p}
}

func advice(r backend.Request) string {
	const sandboxed = "Your shell commands run in a sandbox. "
	switch prefixes := r.Prefixes(); {
	case r.ReadOnly || r.Sandbox || len(prefixes) == 0 && !r.RunsAnything() && !r.AsksToRun:
		return sandboxed + "One that it stops cannot be approved, so work around it or say so."
	case r.RunsAnything() || r.AsksToRun:
		return "If a sandbox stops a command, ask to run it with escalated permissions."
	default:
		return sandboxed + "If it stops one that starts with one of these, ask to run that with escalated permissions: " +
			strings.Join(prefixes, ", ") + "\nNo other can be approved, so work around it or say so."
	}
}

// projectInstructions returns the AGENTS.md files, which Codex leaves out of an untrusted project.
func projectInstructions(r backend.Request) (instructions string) {
	if r.ConversationID != "" || r.Fork != nil || len(r.RepoConfig.For(agentconfig.Codex).Untrusted()) == 0 {
		return ""
	}
	const codexLimit = 32 << 10
	for _, path := range agentconfig.Instructions(r.Root, r.Dir, "AGENTS.override.md", "AGENTS.md") {
		content, _ := config.ReadText(path)
		instructions += fmt.Sprintf("\n\nThe project's instructions, from %s:\n%s",
			path, text.Head(string(content), codexLimit))
	}
	return instructions
}
