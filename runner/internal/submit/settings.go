package submit

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/coppice/coppice/audit"
	"github.com/coppice/coppice/runner/internal/backend/registry"
	"github.com/coppice/coppice/runner/internal/config"
	"github.com/coppice/coppice/runner/internal/project"
	"github.com/coppice/coppice/runner/param"
	"github.com/coppice/coppice/runner/task"
	"github.com/coppice/coppice/runner/text"
)

// chooseSettings works out the turn's settings from the call, the earlier turns and the config.
func (s *submission) chooseSettings() (err error) {
	set := s.req.Settings
	if set.EditScope, err = s.scope(set.EditScope); err != nil {
		return task.About("edit_scope", err)
	}
	set.AddDirs = slices.Clone(set.AddDirs)
	for i, dir := range set.AddDirs {
		if set.AddDirs[i], err = s.config.LocateDir("add_dirs", s.task.Cwd, dir); err != nil {
			return err
		}
		s.relocate("add_dirs", set.AddDirs[i])
	}
	if s.turn.Exec != "" {
		set.Backend = registry.Exec
		if s.turn.Exec, err = s.relocateCommand(s.turn.Exec); err != nil {
			return err
		}
	}
	set = param.Inherit(set, s.inheritedSettings(set))
	set.Backend = cmp.Or(set.Backend, s.config.DefaultBackend)
	if s.req.VerifyRetries != nil && *s.req.VerifyRetries > 0 && set.Verify == "" {
		return task.Invalid("verify_retries", "it needs a check").Give("verify", "", "")
	}
	// The check is not rewritten as a prompt is, because it runs in two worktrees: the task's and the merge's.
	if s.inWorktree(set.Verify) != set.Verify {
		return task.Invalid("verify", "it names the checkout by its absolute path, so it would not check the "+
			"task's files; use relative paths")
	}
	// Inherited commands are dropped. An inherited check stays, or the work would merge unchecked.
	if s.config.DenyAutoApprove {
		set.AllowCommands = nil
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

// scope returns the patterns relative to cwd, so that they hold in a worktree too.
func (s *submission) scope(patterns []string) ([]string, error) {
	files := os.DirFS(s.task.Cwd)
	if s.task.Repo != nil && s.task.Repo.Root != "" {
		files = os.DirFS(s.task.Repo.Root)
	}
	var relative []string
	for _, pattern := range patterns {
		path, excludes := strings.CutPrefix(strings.TrimSpace(pattern), "!")
		path = strings.ReplaceAll(path, `\`, "/")
		typed := pattern
		if filepath.IsAbs(path) {
			full := s.inCheckout(config.Resolve(path))
			s.relocate("edit_scope", full)
			path, _ = filepath.Rel(s.task.Cwd, full)
			typed = "./" + path
		}
		if !s.config.Permits(config.Resolve(filepath.Join(s.task.Cwd, path))) {
			return nil, fmt.Errorf("%q is outside AGY_MCP_ROOT (%s)", pattern, s.config.Root)
		}
		if excludes {
			path = "!" + path
		} else if strings.HasPrefix(path, "!") {
			path = "./" + path
		}
		if _, err := audit.ParseScope(s.task.Subdir, []string{path}); err != nil {
			if path != pattern {
				err = fmt.Errorf("%q: %w", text.Line(pattern, 200), err)
			}
			return nil, err
		}
		if err := audit.CheckTyping(files, s.task.Subdir, typed); err != nil {
			return nil, err
		}
		relative = append(relative, path)
	}
	return relative, nil
}

// protect gives the turn the repository's protected paths. A turn that may edit is refused if one is mistyped.
func (s *submission) protect(p project.Project) error {
	if s.turn.Protect = p.Protect; s.turn.ReadOnly {
		return nil
	}
	return p.CheckAllProtect()
}
