package health

import (
	"context"
	"os"
	"strings"

	"github.com/coppice/coppice/runner/internal/project"
	"github.com/coppice/coppice/runner/internal/propose"
	"github.com/coppice/coppice/runner/internal/store"
	"github.com/coppice/coppice/runner/task"
	"github.com/coppice/coppice/worktree"
)

// checkProject checks the settings of the present repository. Outside a checkout there is nothing to check.
func checkProject(ctx context.Context, s *store.Store) []task.Check {
	_, repo, _ := project.CheckoutAt(ctx, s.Config, "")
	if repo == nil || repo.Root == "" {
		return nil
	}
	return []task.Check{checkSettings(ctx, s, *repo)}
}

// checkSettings only warns, since the installation is sound whatever one repository has.
func checkSettings(ctx context.Context, s *store.Store, repo worktree.Repo) task.Check {
	const name = "project"
	p, err := project.Load(s, repo)
	if err != nil {
		return warning(name, err.Error(), "mend that file; until then no task can start here")
	}
	file := p.Checkout.Abs(project.ConfigName)
	if _, err := os.Lstat(file); err == nil {
		if err := p.Untrusted(); err != nil {
			return warning(name, file+" is not trusted", err.Error())
		}
		if p.Verify == "" && propose.HasCheck(ctx, p) {
			check := warning(name, file+" has no verify, so no merge is checked", "")
			check.Next = task.NextStep{Action: task.ActionInit, Purpose: "to see the one proposed"}
			return check
		}
		return fine(name, "%s", file)
	}
	tools, _ := propose.Tools(ctx, p) // the check of git tells of a git that fails
	if len(tools) == 0 {
		return fine(name, "no %s", project.ConfigName)
	}
	check := warning(name, "no "+project.ConfigName+", so no worktree is set up and no merge is checked", "")
	check.Next = task.NextStep{Action: task.ActionInit, Purpose: "to see the settings proposed for " + strings.Join(tools, ", ")}
	return check
}
