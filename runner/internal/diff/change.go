package diff

import (
	"cmp"
	"context"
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
func (d Differ) Change(
	ctx context.Context, req task.ReviewRequest, inCheckout bool,
) (c recipe.Change, cwd string, err error) {
	switch {
	case req.Commit != "" && req.Base != "", req.TaskID != "" && req.Commit+req.Base != "":
		return c, "", task.Refuse(task.RefusedInvalid, "give at most one of a task, a commit and a base")
	case req.TaskID != "":
		return d.taskWork(ctx, req, inCheckout)
	}
	settings := d.Store.Config
	if cwd, err = settings.WorkDir(req.Cwd); err != nil {
		return c, "", err
	}
	if c.Repo, err = worktree.Open(ctx, cwd, settings.Home); err != nil {
		return c, "", task.About("cwd", err)
	}
	if permitted, inside := config.Within(c.Repo.Root, settings.Root); inside && !settings.Permits(c.Repo.Root) {
		c.Paths = []string{filepath.ToSlash(permitted)}
	}
	if req.Commit+req.Base != "" {
		err = committed(ctx, req, &c)
	} else {
		err = d.uncommitted(ctx, &c)
	}
	return c, cwd, err
}

func (d Differ) uncommitted(ctx context.Context, c *recipe.Change) error {
	files, err := new(workspace.SnapshotGroup).Files(ctx, d.Store, c.Repo)
	if err != nil {
		return err
	}
	head, err := c.Repo.PointAt(ctx, files.Head)
	if err != nil {
		return err
	}
	submodules, err := files.ChangedSubmodules(ctx)
	if err != nil {
		return err
	}
	c.Name, c.From, c.To, c.OnDisk = "the working tree", head.Tree, files.Tree, true
	c.OutsideTree = slices.DeleteFunc(slices.Concat(files.Oversized, files.Repos, submodules), func(path string) bool {
		return !d.Store.Config.Permits(filepath.Join(c.Repo.Root, path))
	})
	return nil
}

func committed(ctx context.Context, req task.ReviewRequest, c *recipe.Change) error {
	argument, revision := "commit", req.Commit
	if req.Base != "" {
		argument, revision = "base", req.Base
	}
	to, _ := c.Repo.Resolve(ctx, revision) // git fails in many ways on a bad name
	if to == "" {
		return task.Invalid(argument, "%q is no commit of this repository", revision)
	}
	var from worktree.CommitID
	var err error
	if req.Base == "" {
		c.Name = "commit " + revision
		from, err = c.Repo.Resolve(ctx, string(to)+"^")
	} else {
		from, err = c.Repo.MergeBase(ctx, to, "HEAD")
		c.Name, to = "HEAD since "+revision, "HEAD"
	}
	if err != nil {
		return err
	}
	if req.Base != "" && from == "" {
		return task.Invalid("base", "%q shares no history with HEAD", revision)
	}
	if shallow, _ := c.Repo.Shallow(ctx); shallow && from == "" {
		return task.Invalid("commit", "this shallow clone lacks the parent of %q; run git fetch --deepen=1", revision)
	}
	before, err := c.Repo.PointAt(ctx, from)
	if err != nil {
		return err
	}
	after, err := c.Repo.PointAt(ctx, to)
	c.From, c.To = before.Tree, after.Tree
	return err
}

func (d Differ) taskWork(
	ctx context.Context, req task.ReviewRequest, inCheckout bool,
) (c recipe.Change, cwd string, err error) {
	t, err := d.findDiffable(ctx, req.TaskID, req.Cwd)
	if err != nil {
		return c, "", err
	}
	from, to, err := d.ends(ctx, t, 0)
	if err != nil {
		return c, "", err
	}
	c = recipe.Change{
		Repo: *t.Repo, From: from, To: to.Tree, OutsideTree: to.OutsideTree, Name: t.Label(), Task: t.ID,
		Intent: intent(t), OnDisk: t.Worktree == nil,
	}
	space := workspace.Of(d.Store, t)
	if !inCheckout && t.Finished() && space.Present() && d.Store.Config.Permits(t.Worktree.Path) {
		c.Repo, c.OnDisk = space.Checkout(), true
		return c, c.Repo.Root, nil
	}
	return c, t.Cwd, nil
}

// intent is what the task was asked in the turns that lead to its work, without the context files.
func intent(t *state.Task) string {
	asked, prompts := transcript.ByTurn(t.TranscriptFile), slices.Clone(t.Source().Titles)
	for _, number := range t.HistoryTo(len(t.Turns)) {
		prompt, _, _ := strings.Cut(cmp.Or(asked[number].Prompt, t.Turns[number-1].Prompt), "\n\n<file path=")
		prompts = append(prompts, prompt)
	}
	return strings.Join(prompts, "\n\nAnd then:\n")
}
