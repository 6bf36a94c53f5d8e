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
		if p.NeedsTrust() {
			return warningWithStep(name, file+" is not trusted", task.ActionTrust, "after reading its commands")
		}
		if p.Verify == "" && propose.HasCheck(ctx, p) {
			return warningWithStep(name, file+" has no verify, so no merge is checked", task.ActionInit, "to see the one proposed")
		}
		return fine(name, "%s", file)
	}
	tools, _ := propose.Tools(ctx, p) // the check of git tells of a git that fails
	if len(tools) == 0 {
		return fine(name, "no %s", project.ConfigName)
	}
	return warningWithStep(name, "no "+project.ConfigName+", so no worktree is set up and no merge is checked",
		task.ActionInit, "to see the settings proposed for "+strings.Join(tools, ", "))
}

// warningWithStep leaves the fix for a face to word.
func warningWithStep(name, detail string, action task.Action, purpose string) task.Check {
	check := warning(name, detail, "")
	check.Next = task.NextStep{Action: action, Purpose: purpose}
	return check
}
