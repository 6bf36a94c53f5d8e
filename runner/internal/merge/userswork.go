package merge

import (
	"context"
	"maps"
	"slices"
	"strings"

	"github.com/coppice/coppice/runner/internal/workspace"
	"github.com/coppice/coppice/runner/task"
	"github.com/coppice/coppice/runner/text"
	"github.com/coppice/coppice/worktree"
)

// A push leaves out the user's uncommitted work and unpushed commits. But an agent may have moved or copied that text,
// or kept it when it settled a conflict, and then it is part of the task's diff.

// noteUsersWork records what a task was built on that the branch lacks, as changes to the branch.
func (s *pushStack) noteUsersWork(ctx context.Context, m *merge) error {
	wt := m.worktree()
	starts := []worktree.Point{{Commit: wt.Origin.Commit, Tree: wt.Start.Tree}, wt.Upstream()}
	for _, turn := range m.task().Turns {
		if end := turn.Lineage.End; end != nil && end.Synced.Tip.Commit != "" {
			starts = append(starts, end.Synced.Tip)
		}
	}
	for _, start := range starts {
		if slices.Contains(s.starts, start) {
			continue
		}
		s.starts = append(s.starts, start)
		public, err := s.pushedPart(ctx, m.repo, start.Commit)
		if err != nil {
			return err
		}
		paths, err := m.repo.ChangedPaths(ctx, public.Tree, start.Tree)
		if err != nil {
			return err
		}
		changes, err := m.repo.Changes(ctx, s.base.Tree, start.Tree)
		if err != nil {
			return err
		}
		s.usersWork = append(s.usersWork, slices.DeleteFunc(changes, func(c worktree.Change) bool {
			return !worktree.Among(paths, c.Path)
		})...)
	}
	return nil
}

// pushedPart returns a commit if the remote has it on some branch, and otherwise what it shares with the target.
func (s *pushStack) pushedPart(ctx context.Context, repo worktree.Repo, commit worktree.CommitID) (_ worktree.Point, err error) {
	refs, _ := repo.RefsWith(ctx, commit) // one that only the state folder keeps has none
	if !slices.ContainsFunc(refs, func(ref string) bool { return strings.HasPrefix(ref, "refs/remotes/"+s.base.Remote+"/") }) {
		if commit, err = repo.MergeBase(ctx, commit, s.base.Target.Commit); err != nil {
			return worktree.Point{}, err
		}
	}
	return repo.PointAt(ctx, commit)
}

// refuseConflict asks for no sync where that would make the user's own lines the task's.
func (s *pushStack) refuseConflict(ctx context.Context, m *merge, p *Plan, conflicts []string) error {
	moved, err := m.repo.Borrowed(ctx, s.base.Tree, m.changes, s.usersWork)
	if err != nil {
		return err
	}
	users := slices.AppendSeq(worktree.PathsOf(s.usersWork), maps.Keys(moved))
	slices.Sort(users)
	if users = worktree.Intersect(conflicts, users); len(users) == 0 {
		return m.refuseConflict(ctx, p, conflicts)
	}
	return task.Refuse(task.RefusedConflict, "the work builds on changes of yours that %s lacks, in %s", p.Place, text.Some(users)).
		At(conflicts).Advise("commit and push those first")
}

// checkUsersWork refuses files that would gain the user's text, unless allow_files names them.
func (s *pushStack) checkUsersWork(ctx context.Context) error {
	m, from := s.merges[0], s.base.Tree
	if s.base.Tip.Commit != "" {
		from = s.base.Tip.Tree
	}
	news, err := m.repo.Changes(ctx, from, s.tree)
	if err != nil {
		return err
	}
	borrowed, err := m.repo.Borrowed(ctx, s.base.Tree, news, s.usersWork)
	if err != nil {
		return err
	}
	var files []task.UnsafeFile
	for _, path := range slices.Sorted(maps.Keys(borrowed)) {
		files = append(files, task.UnsafeFile{Path: task.Path(path), Reason: "from " + text.Line(task.Path(borrowed[path]).String(), 200)})
	}
	if files, err = m.notAllowed(files); err != nil || len(files) == 0 {
		return err
	}
	return task.Refuse(task.RefusedUnsafeFile, "the work has text of yours that you have not pushed to %s: %s",
		s.base.Destination.Target, workspace.DescribeUnsafe(files)).At(unsafePaths(files)).
		Advise("commit and push that first").Give("allow_files", "", "to name those to publish all the same")
}
