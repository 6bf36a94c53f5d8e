package runner

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"

	"github.com/coppice/coppice/runner/internal/project"
	"github.com/coppice/coppice/runner/task"
	"github.com/coppice/coppice/runner/text"
	"github.com/coppice/coppice/worktree"
)

// Trust lets a repository's .coppice.toml, and the hooks and MCP servers that it gives agents,
// run as they are now. It is the user's decision, so it is no MCP tool and no task may make it.
func (r *Runner) Trust(ctx context.Context, req task.TrustRequest) (*task.Trust, error) {
	s := r.finder.Store
	if s.Config.Depth > 0 {
		return nil, errors.New("only the user can trust a repository, and this call comes from inside a task")
	}
	dir, err := s.Config.WorkDir(req.Cwd)
	if err != nil {
		return nil, err
	}
	checkout, err := checkoutAt(ctx, dir, s.Config.Home)
	if err != nil {
		return nil, err
	}
	p, trust := project.Outside(s, dir), &task.Trust{Trusted: !req.Revoke, AgentFiles: []string{}}
	if checkout != nil {
		if p, err = project.Load(s, *checkout); err != nil {
			return nil, err
		}
		trust.File = filepath.Join(p.Checkout.Root, project.ConfigName)
	}
	trust.Setup, trust.Verify, trust.AllowCommands = p.Setup, p.Verify, text.List(p.AllowCommands)
	trust.Teardown = p.Teardown
	files := project.AgentFiles(s, checkout, dir).Files
	for _, f := range files {
		trust.AgentFiles = append(trust.AgentFiles, f.Path)
	}
	if req.Revoke {
		return trust, p.Distrust()
	}
	if err := p.CheckAllProtect(); err != nil {
		return nil, err
	}
	switch {
	case p.RemovedCheck() != "": // the user confirms that the check has gone
	case p.Setup == "" && p.Teardown == "" && p.Verify == "" && len(p.AllowCommands) == 0 && len(files) == 0:
		return nil, fmt.Errorf("%s has nothing to trust: no command in a %s, and no hook or MCP server for an agent",
			dir, project.ConfigName)
	}
	if err := s.Init(); err != nil {
		return nil, err
	}
	return trust, p.Trust(files)
}

// checkoutAt returns nil for a folder outside git.
func checkoutAt(ctx context.Context, dir, stateDir string) (*worktree.Repo, error) {
	repo, err := worktree.Open(ctx, dir, stateDir)
	if errors.Is(err, worktree.ErrNotRepository) {
		return nil, nil
	} else if err != nil {
		return nil, task.About("cwd", err)
	}
	return &repo, nil
}
