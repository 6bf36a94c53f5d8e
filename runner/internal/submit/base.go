package submit

import (
	"cmp"
	"context"
	"strings"

	"github.com/coppice/coppice/runner/task"
	"github.com/coppice/coppice/runner/text"
	"github.com/coppice/coppice/worktree"
	"github.com/coppice/coppice/worktree/snapshot"
)

// resolveNames checks base and branch against the repository.
func (s *submission) resolveNames(ctx context.Context) (err error) {
	repo, wt := *s.task.Repo, s.task.Worktree
	if wt.Target, err = repo.Branch(ctx); err != nil {
		return err
	}
	if wt.Branch != "" {
		if err := repo.CheckNewBranch(ctx, wt.Branch); err != nil {
			return task.Invalid("branch", "%w", err).Advise("choose another name")
		}
	}
	wt.BaseNamed = s.req.Base != ""
	if !wt.BaseNamed {
		return nil
	}
	local := strings.TrimPrefix(s.req.Base, "refs/heads/")
	if wt.Origin, err = repo.Tip(ctx, local); err != nil || wt.Origin.Commit != "" {
		wt.Target = local
		return err
	}
	commit, _ := repo.Resolve(ctx, s.req.Base) // git fails in many ways on a bad name
	if commit == "" {
		return task.Invalid("base", "%q is no commit of this repository", s.req.Base)
	}
	wt.Origin, err = repo.PointAt(ctx, commit)
	return err
}

// chooseBase fixes where a new worktree starts. That happens now, not when the
// task leaves the queue, because the caller goes on editing.
func (s *submission) chooseBase(ctx context.Context) error {
	wt := s.task.Worktree
	if wt == nil || s.continues {
		return nil
	}
	wt.Start = wt.Origin
	if !wt.BaseNamed {
		if err := s.carry(ctx); err != nil {
			return err
		}
	}
	return wt.SetBase(wt.Start, nil)
}

// carry starts from the caller's HEAD, with a commit on top for what is uncommitted.
func (s *submission) carry(ctx context.Context) error {
	repo, wt := *s.task.Repo, s.task.Worktree
	head, tree, err := s.callersState(ctx, repo)
	if err != nil {
		return err
	}
	if wt.Origin, err = repo.PointAt(ctx, head); err != nil {
		return err
	}
	wt.Start = wt.Origin
	if head == "" || tree != "" && tree != wt.Origin.Tree {
		const message = "Uncommitted work that the task started from"
		wt.Start, err = repo.InternalCommit(ctx, cmp.Or(tree, wt.Origin.Tree), message, head)
	}
	return err
}

// callersState returns HEAD, and the working files' tree unless the repository is bare.
func (s *submission) callersState(ctx context.Context, repo worktree.Repo) (worktree.CommitID, worktree.TreeID, error) {
	if repo.Root == "" {
		head, err := repo.Resolve(ctx, "HEAD")
		return head, "", err
	}
	files, err := s.snapshots.Files(ctx, s.store, repo)
	if err != nil {
		return "", "", err
	}
	if files.Ignores(s.task.Subdir) {
		return "", "", task.Invalid("cwd", "git ignores %s, so a worktree would not have it", s.task.Cwd)
	}
	if len(files.Oversized) > 0 {
		s.warn("untracked files over %d MiB are left out of the worktree: %s; git add those that the task needs",
			snapshot.MaxUntrackedSize>>20, text.Some(files.Oversized))
	}
	if len(files.Unmerged) > 0 {
		s.warn("the checkout has unresolved conflicts, which the worktree has as they are on disk: %s",
			text.Some(files.Unmerged))
	}
	if len(files.Repos) > 0 {
		s.warn("untracked repositories are left out of the worktree: %s", text.Some(files.Repos))
	}
	return files.Head, files.Tree, nil
}
