package supervisor

import (
	"path/filepath"
	"slices"
	"strings"

	"github.com/coppice/coppice/runner/internal/backend"
	"github.com/coppice/coppice/runner/internal/config"
	"github.com/coppice/coppice/runner/internal/policy"
	"github.com/coppice/coppice/runner/internal/project"
	"github.com/coppice/coppice/runner/internal/state"
	"github.com/coppice/coppice/runner/task"
	"github.com/coppice/coppice/runner/text"
	"github.com/coppice/coppice/worktree"
)

// maxTarget is the longest action that is asked about. Nobody should allow what they cannot be shown whole.
const maxTarget = 8000

// mayGrant reports whether an answer may allow something in a turn.
func mayGrant(c config.Config, turn *state.Turn, g task.Grant) bool {
	switch {
	case policy.Forbidden(c, g) != "":
		return false
	case g.Kind == task.RequestRead:
		return true
	case g.ReadOnly != turn.ReadOnly:
		return false // permissions pass only between turns of one kind
	case g.Kind == task.RequestEdit:
		return !turn.ReadOnly && (g.Own || turn.Writable == nil)
	}
	// Only the kernel would keep a read-only task's commands from writing.
	return !turn.ReadOnly || g.Kind != task.RequestCommand || turn.ReadOnlyBy == task.GuardKernel
}

// withAnswers adds to a policy what answers have allowed for the rest of a task.
func withAnswers(c config.Config, t *state.Task, p policy.Policy) policy.Policy {
	turn := t.Turn()
	p.Grants = slices.DeleteFunc(slices.Clone(t.Approvals.Always), func(g task.Grant) bool {
		return !mayGrant(c, turn, g) || isProtected(p, g)
	})
	p.AsksToRun = asks(turn) && mayGrantCommands(c, turn)
	return p
}

func mayGrantCommands(c config.Config, turn *state.Turn) bool {
	return mayGrant(c, turn, task.Grant{Kind: task.RequestCommand, ReadOnly: turn.ReadOnly})
}

func asks(turn *state.Turn) bool { return turn.Settings.Ask != nil && *turn.Settings.Ask }

// isProtected reports whether a grant is to edit what the repository protects, its settings or git's own files.
func isProtected(p policy.Policy, g task.Grant) bool {
	path, inRoot := config.Within(p.Root, g.Target)
	if g.Kind != task.RequestEdit || !inRoot {
		return false
	}
	p.Scope, p.Grants = nil, nil
	settings := project.Project{Checkout: worktree.Repo{Root: p.Root}}.SettingsAmong([]string{filepath.ToSlash(path)})
	return len(settings) > 0 || !p.MayWrite(g.Target)
}

// A grantor knows what an answer can allow in one turn.
type grantor struct {
	config config.Config
	turn   *state.Turn
	policy policy.Policy
}

func (r *run) grantor() grantor { return grantor{r.store.Config, r.turn(), r.policy} }

// requestFor words an action as a request, unless no answer could allow it.
func (r grantor) requestFor(a backend.Asking) (request state.Request, grantable bool) {
	d, p, c := a.Action, r.policy, r.config
	request.Target = d.Target
	isFile := d.Target != "" && (filepath.IsAbs(d.Target) || d.DisplayName != "Search" && d.DisplayName != "Fetch")
	grantable = d.DeniedBy != task.ByRule && d.DeniedBy != task.ByHook && len(d.Target) <= maxTarget
	switch {
	case d.Action == backend.CommandAction:
		request.Once, grantable = p.CommandGrant(d.Target, a.Dir), grantable && d.Target != ""
	case d.Action == backend.ReadAction && isFile:
		request.Once = p.PathGrant(task.RequestRead, d.Target)
	case d.Action == backend.WriteAction:
		request.Once, grantable = p.PathGrant(task.RequestEdit, d.Target), grantable && isFile
	default:
		request.Target = strings.TrimSpace(d.DisplayName + " " + d.Target)
		request.Once = task.Grant{Kind: task.RequestOther, Target: request.Target, ReadOnly: p.ReadOnly}
		grantable = grantable && r.mayGrantTool(d)
	}
	request.Kind, request.Note = request.Once.Kind, r.consequence(request.Once, d.Target)
	request.Note = strings.Trim(a.Note+"; "+request.Note, "; ")
	request.Options = []string{string(task.Allow), string(task.Always), string(task.Deny)}
	request.Always, request.AlwaysAllows = r.widen(request.Once, d)
	return request, grantable && mayGrant(c, r.turn, request.Once) && !isProtected(p, request.Once)
}

// mayGrantTool is for a call with no path or line. An unknown tool may write, and a search may look anywhere.
func (r grantor) mayGrantTool(d task.DeniedAction) bool {
	return (d.Action == backend.ReadAction || !r.turn.ReadOnly) && (d.DisplayName != "Search" || r.config.Root == "")
}

// widen returns what always grants: a command's program and subcommand, or the folder of a file to read.
func (r grantor) widen(once task.Grant, d task.DeniedAction) (always task.Grant, more []string) {
	always = once
	switch folder := filepath.Dir(once.Target); {
	case once.Kind == task.RequestCommand && once.Dir == "" && len(d.AllowCommands) > 0:
		always.Prefixes, more = d.AllowCommands, d.AllowCommands
	case once.Kind == task.RequestRead && !once.Own && len(d.AddDirs) > 0 && r.config.Permits(folder):
		always.Target, more = folder, []string{folder}
	}
	return always, more
}

// consequence says what an action's target does not.
func (r grantor) consequence(g task.Grant, target string) string {
	switch {
	case g.Dir != "":
		return "it runs in " + g.Dir
	case g.Kind == task.RequestEdit && !g.Own:
		return g.Target + " is outside the task's folders, so the change is no part of its work and cannot be undone"
	case g.Kind == task.RequestEdit && !r.policy.InScope(g.Target):
		return "it is outside edit_scope, and stays a scope violation for the audit and the merge"
	case g.Kind == task.RequestRead && g.Target != target:
		return "it leads to " + g.Target
	}
	return ""
}

// questionFor words a question as a request.
func questionFor(a backend.Asking) state.Request {
	choices := text.List(text.Fit(a.Choices, maxTarget/2))
	return state.Request{AgentRequest: task.AgentRequest{
		Kind: task.RequestQuestion, Target: text.Head(a.Question, maxTarget), Options: choices,
	}}
}
