package workspace

import (
	"cmp"
	"context"
	"path"
	"slices"

	"github.com/coppice/coppice/runner/internal/landing"
	"github.com/coppice/coppice/runner/internal/state"
	"github.com/coppice/coppice/worktree"
)

var lockFiles = []string{
	".terraform.lock.hcl", "Cargo.lock", "Cartfile.resolved", "Gemfile.lock", "Gopkg.lock", "MODULE.bazel.lock",
	"Package.resolved", "Pipfile.lock", "Podfile.lock", "bun.lock", "bun.lockb", "cabal.project.freeze", "composer.lock",
	"conan.lock", "deno.lock", "flake.lock", "go.sum", "go.work.sum", "gradle.lockfile", "mix.lock",
	"npm-shrinkwrap.json", "package-lock.json", "packages.lock.json", "pdm.lock", "pixi.lock", "pnpm-lock.yaml",
	"poetry.lock", "pubspec.lock", "pylock.toml", "renv.lock", "stack.yaml.lock", "uv.lock", "yarn.lock",
}

// IsLockFile reports whether a file has the name of a package manager's lock file.
func IsLockFile(file string) bool { return slices.Contains(lockFiles, path.Base(file)) }

// ChangedBySetup returns those of paths that a pending base has changed since the user's commit upstream, and that
// neither the user's uncommitted work, a dependency nor an earlier landing explains.
func (w Workspace) ChangedBySetup(ctx context.Context, upstream, base worktree.TreeID, paths []string) ([]string, error) {
	wt := w.worktree()
	if !wt.HasSetup {
		return nil, nil
	}
	inBase, err := w.repo.ChangedPaths(ctx, upstream, base)
	if err != nil {
		return nil, err
	}
	paths = worktree.Intersect(paths, inBase)
	others := []landing.Change{{From: wt.Origin.Tree, To: wt.Start.Tree}}
	for _, d := range wt.Dependencies {
		others = append(others, landing.Change{From: d.Base, To: d.Revision})
	}
	for _, l := range wt.ActiveLandings() {
		others = append(others, landing.Change{From: l.BaseBefore.Tree, To: l.BaseAfter.Tree})
	}
	for _, other := range others {
		changed, err := w.repo.ChangedPaths(ctx, other.From, other.To)
		if err != nil {
			return nil, err
		}
		explained := worktree.Touching(paths, changed)
		paths = slices.DeleteFunc(paths, func(path string) bool { return explained[path] })
	}
	return paths, nil
}

// withoutSetupLocks takes out of a position the lock files that setup made and the work has changed. The user has no
// such file for the change to apply to, so the whole file is the task's work.
func (w Workspace) withoutSetupLocks(ctx context.Context, f state.BasePosition, work worktree.TreeID) (state.BasePosition, error) {
	upstream, base := cmp.Or(f.Tip, w.worktree().Origin).Tree, f.PendingBase.Tree
	if !w.worktree().HasSetup || base == upstream || base == work {
		return f, nil
	}
	changed, err := w.repo.ChangedPaths(ctx, base, work)
	if err != nil {
		return f, err
	}
	locks := slices.DeleteFunc(changed, func(file string) bool {
		return !IsLockFile(file) || w.repo.Root != "" && exists(w.repo.Abs(file))
	})
	if len(locks) == 0 {
		return f, nil
	}
	added, err := w.repo.Added(ctx, upstream, base)
	if err != nil {
		return f, err
	}
	if locks, err = w.ChangedBySetup(ctx, upstream, base, worktree.Intersect(locks, added)); err != nil || len(locks) == 0 {
		return f, err
	}
	if base, err = w.repo.Without(ctx, base, locks); err != nil {
		return f, err
	}
	f.PendingBase, err = w.repo.InternalCommit(ctx, base, "Without the lock files that setup made", f.PendingBase.Commit)
	return f, err
}
