package worktree

import (
	"context"
	"io/fs"
	"path/filepath"
	"slices"
)

// A tree shows a nested repository as one commit id at best, so the files
// inside are followed by a baseline of their own.

// openNested returns the repository whose top folder is path, if there is one.
func (r Repo) openNested(ctx context.Context, path string) (Repo, bool) {
	if _, err := r.lstat(path + "/.git"); err != nil {
		return Repo{}, false
	}
	nested, err := Open(ctx, r.abs(path), r.StateDir)
	return nested, err == nil && nested.Root == r.abs(path)
}

func (b *Baseline) nestedDir(path string) string { return filepath.Join(b.dir, digest(path)) }

func (b *Baseline) addNested(ctx context.Context, path string) error {
	nested, ok := b.repo.openNested(ctx, path)
	if !ok {
		return nil
	}
	files, err := nested.Files(ctx)
	if err != nil {
		return err
	}
	defer files.Close()
	b.state.Nested = append(b.state.Nested, rawPath{path})
	_, err = files.SaveBaseline(ctx, b.nestedDir(path), nil)
	return err
}

// lookInside adds to s what changed in nested repositories, old and new.
func (b *Baseline) lookInside(ctx context.Context, s *Snapshot, untrackedRepos []string) error {
	wasIgnored := b.ignoredSet()
	untrackedRepos = slices.DeleteFunc(untrackedRepos, func(path string) bool {
		return wasIgnored.covers(path) && b.unchanged(path+"/")
	})
	for _, path := range sortedUnion(fromRaw(b.state.Nested), fromRaw(b.state.Submodules), untrackedRepos) {
		look := b.lookInsideNew
		if slices.Contains(b.state.Nested, rawPath{path}) {
			look = b.lookInsideKnown
		}
		inner, changed, err := look(ctx, path)
		if err != nil {
			return err
		}
		if changed {
			s.Repos = append(s.Repos, path)
		}
		if changed && len(inner.Beyond) == 0 {
			s.Beyond = append(s.Beyond, path)
		}
		s.Beyond = append(s.Beyond, below(path, inner.Beyond)...)
		s.Ignored = append(s.Ignored, below(path, inner.Ignored)...)
		s.Doubts = append(s.Doubts, inner.Doubts...)
	}
	return nil
}

// lookInsideKnown returns a snapshot whose Beyond has every file that changed.
func (b *Baseline) lookInsideKnown(ctx context.Context, path string) (inner Snapshot, changed bool, err error) {
	nested, ok := b.repo.openNested(ctx, path)
	if !ok {
		return inner, true, nil
	}
	baseline, err := nested.OpenBaseline(b.nestedDir(path))
	if err != nil {
		return inner, false, err
	}
	if nested.git().Run(ctx, "cat-file", "-e", baseline.state.Tree) != nil {
		return b.lookInsideNew(ctx, path) // another repository has taken its place
	}
	if inner, err = baseline.Snapshot(ctx); err != nil {
		return inner, false, err
	}
	paths, err := nested.ChangedPaths(ctx, baseline.state.Tree, inner.Tree)
	inner.Beyond = append(inner.Beyond, paths...)
	return inner, len(inner.Beyond) > 0 || inner.Head != baseline.state.Head, err
}

// lookInsideNew lists the files written to a new repository, or to the empty
// folder of a submodule that was never checked out, which git does not enter.
func (b *Baseline) lookInsideNew(_ context.Context, path string) (inner Snapshot, changed bool, err error) {
	if info, err := b.repo.lstat(path); err != nil || !info.IsDir() {
		return inner, false, nil //nolint:nilerr // the tree shows that it went
	}
	root := b.repo.abs(path)
	isSubmodule := slices.Contains(b.state.Submodules, rawPath{path})
	err = filepath.WalkDir(root, func(file string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil:
			return err
		case entry.Name() == ".git" && entry.IsDir():
			return fs.SkipDir
		case entry.Name() == ".git", entry.IsDir(), isSubmodule && stampOf(file).Changed < b.state.Since:
			return nil
		}
		inner.Beyond = append(inner.Beyond, filepath.ToSlash(file[len(root)+1:]))
		return nil
	})
	return inner, len(inner.Beyond) > 0 || !isSubmodule, err
}

func below(dir string, paths []string) []string {
	joined := make([]string, len(paths))
	for i, path := range paths {
		joined[i] = dir + "/" + path
	}
	return joined
}
