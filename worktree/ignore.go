package worktree

import (
	"context"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/coppice/coppice/worktree/internal/disk"
	"github.com/coppice/coppice/worktree/internal/git"
	"github.com/coppice/coppice/worktree/internal/pathset"
)

// IgnoredIn returns those of paths that the ignore rules of a tree hide.
func (r Repo) IgnoredIn(ctx context.Context, tree TreeID, paths []string) ([]string, error) {
	if len(paths) == 0 {
		return nil, nil
	}
	rules, err := r.List(ctx, tree)
	if err != nil {
		return nil, err
	}
	rules = slices.DeleteFunc(rules, func(file string) bool { return path.Base(file) != ".gitignore" })
	scratch, err := disk.Scratch(r.StateDir)
	if err != nil {
		return nil, err
	}
	defer os.RemoveAll(scratch)
	view := filepath.Join(scratch, "view")
	if err := os.Mkdir(view, 0o700); err != nil {
		return nil, err
	}
	g := r.Git().WithIndex(filepath.Join(scratch, "index"))
	if err := g.Export(ctx, string(tree), rules, view); err != nil {
		return nil, err
	}
	return checkIgnore(ctx, g.Env("GIT_WORK_TREE="+view), paths, "--no-index")
}

// Ignored returns those of the checkout's untracked files that git ignores.
func (r Repo) Ignored(ctx context.Context, untracked []string) ([]string, error) {
	ignored, err := r.Git().Fields(ctx, "ls-files", "-z", "--others", "--ignored", "--exclude-standard", "--directory")
	return pathset.CoveredBy(untracked, ignored), err
}

// WouldIgnore returns those of paths that the index lacks and git ignores, whether or not they exist.
func (r Repo) WouldIgnore(ctx context.Context, paths []string) ([]string, error) {
	if len(paths) == 0 {
		return nil, nil
	}
	return checkIgnore(ctx, r.Git(), paths)
}

// checkIgnore returns those of paths that g ignores.
func checkIgnore(ctx context.Context, g git.Git, paths []string, flags ...string) ([]string, error) {
	asked := make([]string, len(paths))
	for i, path := range paths {
		asked[i] = "./" + path // check-ignore refuses literal pathspecs, and a colon would begin magic
	}
	out, err := g.Env("GIT_LITERAL_PATHSPECS=0").StdinFields(asked).
		Lookup(ctx, slices.Concat([]string{"check-ignore"}, flags, []string{"-z", "--stdin"})...)
	ignored := git.Split(out)
	for i, path := range ignored {
		ignored[i] = strings.TrimPrefix(path, "./")
	}
	return ignored, err
}
