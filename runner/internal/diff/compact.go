package diff

import (
	"context"
	"path"
	"slices"

	"github.com/coppice/coppice/runner/task"
	"github.com/coppice/coppice/worktree"
)

var lockFiles = []string{
	".terraform.lock.hcl", "Cargo.lock", "Cartfile.resolved", "Gemfile.lock", "Gopkg.lock", "MODULE.bazel.lock",
	"Package.resolved", "Pipfile.lock", "Podfile.lock", "bun.lock", "bun.lockb", "cabal.project.freeze", "composer.lock",
	"conan.lock", "deno.lock", "flake.lock", "go.sum", "go.work.sum", "gradle.lockfile", "mix.lock",
	"npm-shrinkwrap.json", "package-lock.json", "packages.lock.json", "pdm.lock", "pixi.lock", "pnpm-lock.yaml",
	"poetry.lock", "pubspec.lock", "pylock.toml", "renv.lock", "stack.yaml.lock", "uv.lock", "yarn.lock",
}

// A folding says why each of some files is folded. Binary files are folded too.
type folding map[string]task.Fold

// foldingOf reads the attributes from the old side, so that a change cannot fold its own files.
func foldingOf(ctx context.Context, repo worktree.Repo, from, to worktree.TreeID) (folding, error) {
	paths, err := repo.ChangedPaths(ctx, from, to)
	if err != nil {
		return nil, err
	}
	folds := folding{}
	for _, file := range paths {
		if slices.Contains(lockFiles, path.Base(file)) {
			folds[file] = task.FoldLockFile
		}
	}
	attributes, err := repo.AttributesIn(ctx, from, paths, "linguist-generated", "diff")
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

// of returns "" for a change that is shown. A file that is renamed to a folded name is shown, since it was no such file.
func (f folding) of(c worktree.Change) task.Fold {
	switch fold := f[c.Path]; {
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
