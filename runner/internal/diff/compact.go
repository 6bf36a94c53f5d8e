package diff

import (
	"context"

	"github.com/coppice/coppice/runner/internal/state"
	"github.com/coppice/coppice/runner/internal/workspace"
	"github.com/coppice/coppice/runner/task"
	"github.com/coppice/coppice/worktree"
)

// A folding says why each of some files is folded. Binary files are folded too.
type folding map[string]task.Fold

// treeBefore returns one that has none of a task's pending work.
func treeBefore(t *state.Task) worktree.TreeID {
	if t.Worktree != nil {
		return t.Worktree.PendingBase.Tree
	}
	for _, turn := range t.Turns {
		if before, _ := turn.Ends(); before.Tree != "" {
			return before.Tree
		}
	}
	return ""
}

// foldingOf reads the attributes from a trusted tree, so that a change cannot fold its own files.
func foldingOf(ctx context.Context, repo worktree.Repo, req worktree.PatchRequest, trusted worktree.TreeID) (folding, error) {
	paths, err := repo.ChangedPaths(ctx, req.From, req.To)
	if err != nil {
		return nil, err
	}
	folds := folding{}
	for _, file := range paths {
		if workspace.IsLockFile(file) {
			folds[file] = task.FoldLockFile
		}
	}
	attributes, err := repo.AttributesIn(ctx, trusted, paths, "linguist-generated", "diff")
	for _, a := range attributes {
		switch a.Name + " " + a.Value {
		case "linguist-generated set", "linguist-generated true", "diff unset":
			if folds[a.Path] == "" {
				folds[a.Path] = task.FoldGenerated
			}
		case "linguist-generated unset", "linguist-generated false":
			delete(folds, a.Path)
		}
	}
	return folds, err
}

// of returns "" for a change that is shown. A link or a submodule is, and so is a file that is renamed to a folded name.
func (f folding) of(c worktree.Change) task.Fold {
	switch fold := f[c.Path]; {
	case c.Link() || c.Submodule():
	case fold != "" && (c.OldPath == "" || f[c.OldPath] != ""):
		return fold
	case c.Binary:
		return task.FoldBinary
	}
	return ""
}

// mark says in a diff which of its changes are folded.
func (f folding) mark(changes []worktree.Change, diff *task.Diff) {
	diff.FoldedCount = new(0)
	for i, c := range changes {
		if diff.Changes[i].Folded = f.of(c); f.of(c) != "" {
			*diff.FoldedCount++
		}
	}
}
