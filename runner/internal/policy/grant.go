package policy

import (
	"slices"
	"strings"

	"github.com/coppice/coppice/runner/internal/config"
	"github.com/coppice/coppice/runner/task"
)

// Forbidden says why a process with this config may not grant something, or returns "" if it may.
func Forbidden(c config.Config, g task.Grant) string {
	isPath := g.Kind == task.RequestRead || g.Kind == task.RequestEdit
	switch {
	case c.DenyAutoApprove && g.Kind != task.RequestRead:
		return "AGY_MCP_DENY_AUTO_APPROVE is set"
	case isPath && !g.Own && !c.Permits(g.Target), g.Dir != "" && !c.Permits(g.Dir):
		return "it is outside AGY_MCP_ROOT (" + c.Root + ")"
	}
	return ""
}

// PathGrant returns the grant to read or edit one path.
func (p Policy) PathGrant(kind task.RequestKind, path string) task.Grant {
	return task.Grant{Kind: kind, Target: p.locate(path), Own: p.inOwnFolders(path), ReadOnly: p.ReadOnly}
}

// CommandGrant returns the grant to run one line in dir, which is relative to Dir.
func (p Policy) CommandGrant(line, dir string) task.Grant {
	g := task.Grant{Kind: task.RequestCommand, Target: strings.TrimSpace(line), ReadOnly: p.ReadOnly}
	if !p.inOwnFolders(dir) {
		g.Dir = p.locate(dir)
	}
	return g
}

// Covers reports whether Grants allow an action that the rest of the policy does not.
func (p Policy) Covers(action task.Grant) bool {
	if p.granted(action) {
		return true
	}
	without := p
	without.Grants = nil
	return action.Kind == task.RequestCommand &&
		p.MayRun(action.Target, action.Dir) && !without.MayRun(action.Target, action.Dir)
}

// granted reports whether one of Grants names an action, or a folder that it is in.
func (p Policy) granted(action task.Grant) bool {
	return slices.ContainsFunc(p.Grants, func(g task.Grant) bool {
		_, below := config.Within(g.Target, action.Target)
		return g.Kind == action.Kind && g.Target != "" && g.Dir == action.Dir &&
			(g.Target == action.Target || g.Kind == task.RequestRead && below)
	})
}

// Granted returns the targets of one kind of Grants.
func (p Policy) Granted(kind task.RequestKind) (targets []string) {
	for _, g := range p.Grants {
		if g.Kind == kind && g.Target != "" && g.Dir == "" {
			targets = append(targets, g.Target)
		}
	}
	return targets
}
