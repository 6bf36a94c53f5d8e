package submit

import (
	"cmp"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/coppice/coppice/audit"
	"github.com/coppice/coppice/runner/internal/backend/registry"
	"github.com/coppice/coppice/runner/internal/config"
	"github.com/coppice/coppice/runner/internal/text"
	"github.com/coppice/coppice/runner/param"
	"github.com/coppice/coppice/runner/task"
)

// settle works out the turn's settings from the call, the last turn and the config.
func (s *submission) settle() (err error) {
	set := s.req.Settings
	if set.EditScope, err = s.scope(set.EditScope); err != nil {
		return fmt.Errorf("edit_scope: %w", err)
	}
	set.AddDirs = slices.Clone(set.AddDirs)
	for i, dir := range set.AddDirs {
		if set.AddDirs[i], err = s.config.LocateDir("add_dirs", s.record.Cwd, dir); err != nil {
			return err
		}
	}
	if s.turn.Exec != "" {
		set.Backend, s.turn.Exec = registry.Exec, s.relocate("--exec", s.turn.Exec)
	}
	if s.previous != nil {
		set = param.Inherit(set, s.inherited(set.Backend))
	}
	set.Backend = cmp.Or(set.Backend, s.config.DefaultBackend)
	if s.config.DenyAutoApprove {
		set.AllowCommands, set.Verify = nil, ""
	}
	if s.req.VerifyRetries != nil && *s.req.VerifyRetries > 0 && set.Verify == "" {
		return errors.New("verify_retries: it needs verify")
	}
	if err := s.checkVerify(set.Verify); err != nil {
		return err
	}
	if set.AllowCommands == nil && !s.turn.ReadOnly {
		set.AllowCommands = s.config.AllowCommands
	}
	if wanted := set.AutoApprove != nil && *set.AutoApprove; wanted && s.config.DenyAutoApprove {
		s.warn("auto_approve was ignored, because AGY_MCP_DENY_AUTO_APPROVE is set")
	} else {
		s.turn.AutoApproved = wanted
	}
	s.turn.Settings = set
	return nil
}

// inherited is what a turn on the given back end takes over from earlier ones. Permissions
// pass only between turns of one kind, so that a read-only turn gains none by following an edit.
func (s *submission) inherited(backend string) task.Settings {
	var ofKind task.Settings
	for _, turn := range s.record.Turns[:len(s.record.Turns)-1] {
		if turn.ReadOnly == s.turn.ReadOnly {
			ofKind = turn.Settings
		}
	}
	was := s.previous.Settings
	was.AllowCommands, was.AutoApprove = ofKind.AllowCommands, ofKind.AutoApprove
	if ofKind.Confine != nil || was.Confine != nil && !*was.Confine {
		was.Confine = ofKind.Confine
	}
	// The choice of agent passes over --exec turns, and never to another back end.
	agent := s.agent
	if backend != "" && backend != agent.Backend {
		agent = task.Settings{}
	}
	was.Backend, was.Model, was.Effort, was.Mode = agent.Backend, agent.Model, agent.Effort, agent.Mode
	was.Agent, was.Project, was.Fallback = agent.Agent, agent.Project, agent.Fallback
	if s.req.Model != "" {
		was.Effort = ""
	}
	return was
}

// scope returns the patterns relative to cwd, so that they hold in a worktree too.
func (s *submission) scope(patterns []string) ([]string, error) {
	var relative []string
	for _, pattern := range patterns {
		path, excludes := strings.CutPrefix(strings.TrimSpace(pattern), "!")
		path = strings.ReplaceAll(path, `\`, "/")
		if filepath.IsAbs(path) {
			full := s.inCheckout(config.Resolve(path))
			s.relocate("edit_scope", full)
			path, _ = filepath.Rel(s.record.Cwd, full)
		}
		if !s.config.Permits(config.Resolve(filepath.Join(s.record.Cwd, path))) {
			return nil, fmt.Errorf("%q is outside AGY_MCP_ROOT (%s)", pattern, s.config.Root)
		}
		if excludes {
			path = "!" + path
		} else if strings.HasPrefix(path, "!") {
			path = "./" + path
		}
		if _, err := audit.ParseScope(s.record.Subdir, []string{path}); err != nil {
			if path != pattern {
				err = fmt.Errorf("%q: %w", text.Line(pattern, 200), err)
			}
			return nil, err
		}
		relative = append(relative, path)
	}
	return relative, nil
}

// checkVerify refuses a check that would run on the user's files, not on the work.
// It is not rewritten, because it runs in two worktrees: the task's and the merge's.
func (s *submission) checkVerify(command string) error {
	if s.inWorktree(command) != command {
		return errors.New("verify: it names the checkout by its absolute path, so it would not check the task's files; use relative paths")
	}
	return nil
}
