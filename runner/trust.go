package runner

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"

	"github.com/coppice/coppice/runner/internal/project"
	"github.com/coppice/coppice/runner/task"
)

// Trust lets the commands in a repository's .coppice.toml run, as they are now.
// It is the user's decision, so it is no MCP tool and no task may make it.
func (r *Runner) Trust(ctx context.Context, req task.TrustRequest) (*task.Trust, error) {
	s := r.finder.Store
	if s.Config.Depth > 0 {
		return nil, errors.New("only the user can trust a repository, and this call comes from inside a task")
	}
	p, err := project.At(ctx, s, req.Cwd)
	if err != nil {
		return nil, err
	}
	trust := &task.Trust{File: filepath.Join(p.Checkout.Root, project.ConfigName), Setup: p.Setup, Verify: p.Verify, Trusted: !req.Revoke}
	switch {
	case req.Revoke:
		return trust, p.Distrust()
	case p.Setup == "" && p.Verify == "":
		return nil, fmt.Errorf("%s has no setup or verify command to trust", trust.File)
	}
	return trust, errors.Join(s.Init(), p.Trust())
}
