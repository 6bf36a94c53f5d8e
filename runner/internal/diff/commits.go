package diff

import (
	"cmp"
	"context"
	"strings"

	"github.com/coppice/coppice/runner/internal/state"
	"github.com/coppice/coppice/runner/internal/workspace"
	"github.com/coppice/coppice/runner/task"
	"github.com/coppice/coppice/runner/text"
	"github.com/coppice/coppice/worktree"
)

// addCommits adds the agent's commits that have not landed. With whole, each has its message and files.
func (d Differ) addCommits(ctx context.Context, t *state.Task, head worktree.CommitID, whole bool, diff *task.Diff) error {
	wt := t.Worktree
	if head = cmp.Or(head, wt.Head); head == "" || head == wt.FirstHead().Commit {
		return nil
	}
	commits, err := workspace.Of(d.Store, t).OwnCommits(ctx, head, wt.PendingBase.Commit, wt.Upstream().Commit)
	if err != nil {
		warn(diff, "the agent's commits cannot be listed: %s", text.Line(err.Error(), 200))
		return ctx.Err()
	}
	for _, c := range commits {
		subject, _, _ := strings.Cut(c.Message, "\n")
		commit := task.Commit{Commit: string(c.Commit), Subject: text.Line(subject, 200)}
		if whole {
			commit.Message = c.Message
			if commit.Files, err = filesOf(ctx, *t.Repo, c); err != nil {
				return err
			}
		}
		diff.Commits = append(diff.Commits, commit)
	}
	diff.CommitsCount = len(commits)
	return nil
}

func filesOf(ctx context.Context, repo worktree.Repo, c worktree.Commit) ([]task.Path, error) {
	parent, err := repo.PointAt(ctx, cmp.Or(c.Parents[:min(1, len(c.Parents))]...))
	if err != nil {
		return nil, err
	}
	paths, err := repo.ChangedPaths(ctx, parent.Tree, c.Tree)
	return task.Paths(paths), err
}
