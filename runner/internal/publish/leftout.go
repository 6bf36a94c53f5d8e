package publish

import (
	"context"
	"fmt"

	"github.com/coppice/coppice/runner/internal/landing"
	"github.com/coppice/coppice/runner/text"
	"github.com/coppice/coppice/worktree"
)

// warnOfLeftOut names the user's commits and changes that the work was built on, and that the branch lacks.
func (c *call) warnOfLeftOut(ctx context.Context) error {
	if err := c.warnOfEarlierLandings(ctx); err != nil {
		return err
	}
	wt := c.tasks[0].Worktree
	commits, err := c.repo.Ancestry(ctx, []worktree.CommitID{wt.Upstream().Commit}, c.target.Commit)
	if err != nil {
		return err
	}
	if len(commits) > 0 {
		c.warn(fmt.Sprintf("the work was built on commits of yours that %s lacks, and the branch leaves them out: %d, up to %.12s (%s)",
			c.pub.Destination().Target, len(commits), commits[0].Commit, text.Line(commits[0].Subject, 50)))
	}
	carried, err := c.repo.ChangedPaths(ctx, wt.Origin.Tree, wt.Start.Tree)
	if len(carried) > 0 && c.pub.Tip.Commit == "" {
		c.warn("the work was built on your uncommitted changes, and the branch leaves them out: " + text.Some(carried))
	}
	return err
}

func (c *call) warnOfEarlierLandings(ctx context.Context) error {
	for _, t := range c.tasks {
		for _, l := range t.Worktree.ActiveLandings() {
			has, err := landing.HasChange(ctx, c.repo, c.target.Tree, landing.Change{From: l.BaseBefore.Tree, To: l.BaseAfter.Tree})
			if err != nil {
				return err
			} else if !has && l.Published == nil {
				c.warn(fmt.Sprintf("earlier work of %s was merged here and not into %s, and the branch leaves it out",
					t.Label(), c.pub.Destination().Target))
				break
			}
		}
	}
	return nil
}
