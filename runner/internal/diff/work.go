package diff

import (
	"context"
	"slices"

	"github.com/coppice/coppice/runner/internal/state"
	"github.com/coppice/coppice/runner/internal/workspace"
	"github.com/coppice/coppice/runner/task"
	"github.com/coppice/coppice/worktree"
)

// Work is a task's pending change at one moment, whose files and lines a reviewer can name.
type Work struct {
	// Base and Tree are the two sides.
	Base, Tree worktree.TreeID

	space workspace.Workspace
	repo  worktree.Repo
	// changed has the changes between two trees, and hunks those of one file, once they have been needed.
	changed map[treePair][]worktree.Change
	hunks   map[filePair][]worktree.Hunk
}

type treePair struct{ from, to worktree.TreeID }

type filePair struct {
	treePair
	path string
}

// Pending returns a task's work as it is now.
func (d Differ) Pending(ctx context.Context, t *state.Task) (*Work, error) {
	if err := checkDiffable(t); err != nil {
		return nil, err
	}
	base, found, err := d.ends(ctx, t, 0)
	if err != nil {
		return nil, task.About("task_id", err)
	}
	return d.work(t, base, found.Tree), nil
}

func (d Differ) work(t *state.Task, base, tree worktree.TreeID) *Work {
	return &Work{
		Base: base, Tree: tree, space: workspace.Of(d.Store, t), repo: *t.Repo,
		changed: map[treePair][]worktree.Change{}, hunks: map[filePair][]worktree.Hunk{},
	}
}

func (w *Work) pending() treePair { return treePair{w.Base, w.Tree} }

func (w *Work) side(s task.Side) worktree.TreeID {
	if s == task.OldSide {
		return w.Base
	}
	return w.Tree
}

func (w *Work) changes(ctx context.Context, between treePair) ([]worktree.Change, error) {
	if changes, known := w.changed[between]; known || between.from == between.to {
		return changes, nil
	}
	changes, err := w.repo.Renames(ctx, between.from, between.to)
	if err == nil {
		w.changed[between] = changes
	}
	return changes, err
}

func (w *Work) hunksOf(ctx context.Context, between treePair, c worktree.Change) ([]worktree.Hunk, error) {
	key := filePair{between, c.Path}
	if hunks, known := w.hunks[key]; known {
		return hunks, nil
	}
	hunks, err := w.repo.Hunks(ctx, between.from, between.to, c)
	if err == nil {
		w.hunks[key] = hunks
	}
	return hunks, err
}

// repoPath reads a path as a caller gave it.
func (w *Work) repoPath(given string) (string, error) {
	paths, err := w.space.RepoPaths([]string{given})
	if err != nil {
		return "", task.About("", err)
	}
	if paths == nil {
		return ".", nil
	}
	return paths[0], nil
}

// changeAt returns the change to a file, by either of its names.
func (w *Work) changeAt(ctx context.Context, path string) (worktree.Change, error) {
	changes, err := w.changes(ctx, w.pending())
	if err != nil {
		return worktree.Change{}, err
	}
	if i := slices.IndexFunc(changes, func(c worktree.Change) bool { return c.Path == path || c.OldPath == path }); i >= 0 {
		return changes[i], nil
	}
	return worktree.Change{}, w.notInDiff(path)
}

// Touches reports whether the work changes a file.
func (w *Work) Touches(ctx context.Context, path string) bool {
	_, err := w.changeAt(ctx, path)
	return err == nil
}

func (w *Work) notInDiff(path string) error {
	return task.Invalid("", "%s is no file of the diff, whose paths are from the repository's root", task.Path(path)).
		Do(task.ActionDiff, w.space.Task().ID, "to see them")
}

// usualSide is the one that a line is on unless the caller says otherwise.
func usualSide(c worktree.Change) task.Side {
	if c.Status == 'D' {
		return task.OldSide
	}
	return task.NewSide
}
