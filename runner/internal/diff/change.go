package diff

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/coppice/coppice/runner/internal/config"
	"github.com/coppice/coppice/runner/internal/recipe"
	"github.com/coppice/coppice/runner/internal/state"
	"github.com/coppice/coppice/runner/internal/transcript"
	"github.com/coppice/coppice/runner/internal/workspace"
	"github.com/coppice/coppice/runner/task"
	"github.com/coppice/coppice/worktree"
)

// Change finds what a review is to see, and the folder to see it from. That is a finished
// task's own worktree, unless the reviewer must stay in the user's checkout.
func (r *Differ) Change(ctx context.Context, req task.ReviewRequest, inCheckout bool) (c recipe.Change, cwd string, err error) {
	if given := slices.DeleteFunc([]string{req.TaskID, req.Commit, req.Base}, func(s string) bool { return s == "" }); len(given) > 1 {
		return c, "", errors.New("task_id, commit and base: give at most one")
	}
	if req.TaskID != "" {
		return r.workOf(ctx, req, inCheckout)
	}
	if cwd, err = r.Store.Config.WorkDir(req.Cwd); err != nil {
		return c, "", err
	}
	if c.Repo, err = worktree.Open(ctx, cwd, r.Store.Config.Home); err != nil {
		return c, "", fmt.Errorf("cwd: %w", err)
	}
	if jail, inside := config.Within(c.Repo.Root, r.Store.Config.Root); inside && !r.Store.Config.Permits(c.Repo.Root) {
		c.Paths = []string{filepath.ToSlash(jail)}
	}
	if req.Commit+req.Base != "" {
		err = committed(ctx, req, &c)
		return c, cwd, err
	}
	files, err := new(workspace.SnapshotGroup).Files(ctx, r.Store, c.Repo)
	if err != nil {
		return c, "", err
	}
	head, err := c.Repo.PointAt(ctx, files.Head)
	submodules, submodulesErr := files.ChangedSubmodules(ctx)
	c.Name, c.From, c.To, c.OnDisk = "the working tree", head.Tree, files.Tree, true
	c.Beyond = slices.DeleteFunc(slices.Concat(files.Oversized, files.Repos, submodules), func(path string) bool {
		return !r.Store.Config.Permits(filepath.Join(c.Repo.Root, path))
	})
	return c, cwd, cmp.Or(err, submodulesErr)
}

func committed(ctx context.Context, req task.ReviewRequest, c *recipe.Change) error {
	argument, revision := "commit", req.Commit
	if req.Base != "" {
		argument, revision = "base", req.Base
	}
	to, _ := c.Repo.Resolve(ctx, revision) // git fails in many ways on a bad name
	if to == "" {
		return fmt.Errorf("%s: %q is no commit of this repository", argument, revision)
	}
	from, err := c.Repo.Resolve(ctx, string(to)+"^")
	c.Name = "commit " + revision
	if req.Base != "" {
		if from, err = c.Repo.MergeBase(ctx, to, "HEAD"); from == "" {
			return cmp.Or(err, fmt.Errorf("base: %q shares no history with HEAD", revision))
		}
		c.Name, to = "HEAD since "+revision, "HEAD"
	}
	if shallow, _ := c.Repo.Shallow(ctx); shallow && from == "" {
		return fmt.Errorf("commit: this shallow clone lacks the parent of %q; run git fetch --deepen=1", revision)
	}
	before, beforeErr := c.Repo.PointAt(ctx, from)
	after, afterErr := c.Repo.PointAt(ctx, to)
	c.From, c.To = before.Tree, after.Tree
	return cmp.Or(err, beforeErr, afterErr)
}

func (r *Differ) workOf(ctx context.Context, req task.ReviewRequest, inCheckout bool) (c recipe.Change, cwd string, err error) {
	record, err := r.findDiffable(ctx, req.TaskID, req.Cwd)
	if err != nil {
		return c, "", err
	}
	from, to, err := r.span(ctx, record, 0)
	c = recipe.Change{
		Repo: *record.Repo, From: from, To: to.Tree, Beyond: to.OutsideTree, Name: record.Label(), Task: record.ID,
		Intent: intent(record), OnDisk: record.Worktree == nil,
	}
	if space := workspace.Of(r.Store, record); !inCheckout && record.Finished() && space.Present() && r.Store.Config.Permits(record.Worktree.Path) {
		c.Repo, c.OnDisk = space.Checkout(), true
		return c, c.Repo.Root, err
	}
	return c, record.Cwd, err
}

// intent is what the task was asked in all its turns, without the context files.
func intent(record *state.Task) string {
	prompts := transcript.Prompts(record.TranscriptFile)
	for i := range prompts {
		prompts[i], _, _ = strings.Cut(prompts[i], "\n\n<file path=")
	}
	return cmp.Or(strings.Join(prompts, "\n\nAnd then:\n"), record.Turns[0].Prompt)
}
