package submit

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"github.com/coppice/coppice/runner/internal/state"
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
	if remote := repo.RemoteBranch(ctx, s.req.Base); remote != "" {
		wt.Destination = state.Destination{Target: remote, RemoteTarget: true}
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
	if wt == nil || len(s.earlier) > 0 {
		return nil
	}
	if wt.BaseNamed {
		wt.Start = wt.Origin
		return wt.SetBase(wt.Start, wt.Start, nil)
	}
	return s.startFromWorkingFiles(ctx)
}

// startFromWorkingFiles gives the agent the caller's HEAD, with a commit on top for their uncommitted changes to
// tracked files. Their untracked files are in no commit that the agent could push.
func (s *submission) startFromWorkingFiles(ctx context.Context) error {
	repo, wt := *s.task.Repo, s.task.Worktree
	files, err := s.callersFiles(ctx, repo)
	if err != nil {
		return err
	}
	if wt.Origin, err = repo.PointAt(ctx, files.Head); err != nil {
		return err
	}
	all := cmp.Or(files.Tree, wt.Origin.Tree)
	tracked, err := repo.Without(ctx, all, files.Untracked)
	if err != nil {
		return err
	}
	head, err := repo.CommitIfChanged(ctx, wt.Origin, tracked, "Uncommitted work that the task started from")
	if err != nil {
		return err
	}
	if wt.Start, err = repo.CommitIfChanged(ctx, head, all, "Untracked files that the task started from"); err != nil {
		return err
	}
	return wt.SetBase(wt.Start, head, nil)
}

// callersFiles returns the working files, or only HEAD if the repository is bare.
func (s *submission) callersFiles(ctx context.Context, repo worktree.Repo) (*snapshot.Files, error) {
	if repo.Root == "" {
		head, err := repo.Resolve(ctx, "HEAD")
		return &snapshot.Files{Head: head}, err
	}
	files, err := s.snapshots.Files(ctx, s.store, repo)
	if err != nil {
		return nil, err
	}
	if files.Ignores(s.task.Subdir) {
		return nil, task.Invalid("cwd", "git ignores %s, so a worktree would not have it", s.task.Cwd)
	}
	if unread := slices.Concat(files.Unreadable, files.ReadErrors); len(unread) > 0 {
		s.warn("what cannot be read in the checkout is left out of the worktree: %s", text.Some(unread))
	}
	large := slices.DeleteFunc(slices.Clone(files.Oversized), func(path string) bool {
		return slices.Contains(files.Unreadable, path)
	})
	if len(large) > 0 {
		s.warn("untracked files over %d MiB are left out of the worktree: %s; git add those that the task needs",
			snapshot.MaxUntrackedSize>>20, text.Some(large))
	}
	if len(files.Unmerged) > 0 {
		s.warn("the checkout has unresolved conflicts, which the worktree has as they are on disk: %s",
			text.Some(files.Unmerged))
	}
	if len(files.Repos) > 0 {
		s.warn("untracked repositories are left out of the worktree: %s", text.Some(files.Repos))
	}
	return files, nil
}
