package supervisor

import (
	"cmp"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/coppice/coppice/runner/internal/backend"
	"github.com/coppice/coppice/runner/internal/backend/registry"
	"github.com/coppice/coppice/runner/internal/config"
	"github.com/coppice/coppice/runner/internal/policy"
	"github.com/coppice/coppice/runner/internal/state"
	"github.com/coppice/coppice/runner/internal/store"
	"github.com/coppice/coppice/runner/text"
)

// AgentRequest builds what the back end is asked for a task's latest turn. Every setting comes
// from the task; only the prompts, which are too long to store there, are given.
func AgentRequest(s *store.Store, t *state.Task, orders Orders) backend.Request {
	turn, set := t.Turn(), t.Turn().Settings
	r := backend.Request{
		Briefing: briefing(t) + changesMeanwhile(t, orders), Prompt: orders.Prompt, OutputSchema: turn.OutputSchema,
		Policy: Policy(t), Scratch: s.File(t.ID, "agent"), Confined: set.Confine != nil && *set.Confine,
		Model: turn.ModelID, Effort: set.Effort, Agent: set.Agent, Project: set.Project, WallLimit: wallLimit(s, turn),
		Ask: asks(turn),
	}
	r.Policy = withAnswers(s.Config, t, r.Policy)
	if r.Fork = orders.Fork; r.Fork == nil {
		room := registry.TraitsOf(s.Config, set.Backend).PromptBytes - len(r.Prompt) - len(r.OutputSchema)
		r.Earlier = backend.FitEarlier(orders.Earlier, room)
	}
	if !turn.ReadOnly {
		r.Mode, r.Check = set.Mode, set.Verify
	}
	if turn.Exec == "" { // a shell command leaves these to the agent's next turn
		r.ConversationID, r.Sandbox = t.ConversationID, set.Sandbox != nil && *set.Sandbox
		r.MaxTokens = *cmp.Or(set.MaxTokens, new(0))
	}
	return r
}

func wallLimit(s *store.Store, turn *state.Turn) time.Duration {
	return milliseconds(turn.Settings.MaxMS, s.Config.WallTimeout)
}

func milliseconds(setting *int, fallback time.Duration) time.Duration {
	if setting == nil {
		return fallback
	}
	return time.Duration(*setting) * time.Millisecond
}

// Policy returns what the agent of a task's latest turn may read, write and run.
func Policy(t *state.Task) policy.Policy {
	turn, set := t.Turn(), t.Turn().Settings
	p := policy.Policy{
		Dir: t.WorkDir(), Root: t.Cwd, Subdir: t.Subdir, Worktree: t.Worktree != nil,
		ReadOnly: turn.ReadOnly, AutoApprove: turn.AutoApproved, Scope: set.EditScope, Protect: turn.Protect,
		AllowCommands: slices.Concat(set.AllowCommands, turn.RepoCommands), Checks: turn.Checks,
	}
	if t.Repo != nil {
		p.Root = t.Repo.Root
	}
	if t.Worktree != nil {
		p.Root = t.Worktree.Path
	}
	for _, dir := range set.AddDirs {
		// A folder of the user's checkout stands for the same one in the worktree.
		if _, own := config.Within(p.Root, dir); !own && p.Worktree && t.Repo.Root != "" {
			if relative, inCheckout := config.Within(t.Repo.Root, dir); inCheckout {
				dir = filepath.Join(p.Root, relative)
			}
		}
		p.AddDirs = append(p.AddDirs, dir)
	}
	return p
}

// briefing is what a model is told before the caller's prompt.
func briefing(t *state.Task) string {
	turn, set := t.Turn(), t.Turn().Settings
	lines := []string{"You are working in " + t.WorkDir() + "."}
	if t.Worktree != nil {
		lines = append(lines, "It is in a git worktree of your own. Change nothing outside that worktree. "+
			"You need not commit; your changes are collected when you finish.")
	}
	if t.Worktree != nil && t.Worktree.Base != t.Worktree.FirstHead() && !turn.ReadOnly {
		lines = append(lines, "Files that were untracked before you began are the user's: do not clean them away.")
	}
	if turn.ReadOnly {
		lines = append(lines, "This task is read-only: change no file, and give your findings in your reply.")
		return strings.Join(lines, "\n")
	}
	if len(set.EditScope) > 0 {
		lines = append(lines,
			"Change only these paths, which are relative to that folder (! excludes): "+strings.Join(set.EditScope, ", "))
	}
	if len(turn.Protect) > 0 {
		lines = append(lines,
			"Never change these paths, which are from the repository's root: "+strings.Join(turn.Protect, ", "))
	}
	if set.Verify != "" {
		lines = append(lines, "When you have finished, this check is run for you and must pass: "+set.Verify)
	}
	return strings.Join(lines, "\n")
}

// changesMeanwhile tells the agent what was done to its files while it was away.
func changesMeanwhile(t *state.Task, orders Orders) (told string) {
	const room = 20_000 // a command gets its briefing in a variable
	dropped, synced := t.ChangesToTell(len(t.Turns), t.Turn().Exec == "" && t.ConversationID == "" && orders.Fork == nil)
	if synced {
		told = "\nThe target's latest changes have been merged into your worktree."
	}
	if dropped != "" {
		told += "\nThe reviewer has taken these out of your work. Do not put them back unless you are asked to:" +
			text.Tail(dropped, room)
	}
	return told
}
