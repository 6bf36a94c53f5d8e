package snapshot

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"github.com/coppice/coppice/worktree"
	"github.com/coppice/coppice/worktree/internal/disk"
	"github.com/coppice/coppice/worktree/internal/pathset"
)

func (b *Baseline) nestedDir(path string) string { return filepath.Join(b.dir, disk.Digest(path)) }

func (b *Baseline) isSubmodule(path string) bool {
	return slices.Contains(b.state.Submodules, rawPath{path})
}

// addNested gives a nested repository a baseline of its own, since a tree shows at most its commit id.
func (b *Baseline) addNested(ctx context.Context, path string) error {
	nested, ok := b.repo.OpenNested(ctx, path)
	if !ok {
		return nil
	}
	files, err := ReadFiles(ctx, nested)
	if err != nil {
		return err
	}
	defer files.Close()
	b.state.Nested = append(b.state.Nested, rawPath{path})
	refs, err := refsDigest(ctx, nested)
	if err != nil {
		return err
	}
	_, err = files.saveBaseline(ctx, b.nestedDir(path), refs)
	return err
}

func refsDigest(ctx context.Context, r worktree.Repo) (string, error) {
	refs, err := r.Git().Line(ctx, "for-each-ref", "--format=%(refname) %(objectname)")
	return disk.Digest(refs), err
}

// nestedChanges is what happened in one nested repository. Its OutsideTree has every file that changed.
type nestedChanges struct {
	Snapshot
	changed, dirty bool
}

func (b *Baseline) addNestedChanges(ctx context.Context, s *Snapshot, untrackedRepos []string) error {
	wasIgnored := b.ignoredSet()
	untrackedRepos = slices.DeleteFunc(untrackedRepos, func(path string) bool {
		return wasIgnored.Covers(path) && b.unchanged(path+"/")
	})
	for _, path := range pathset.Union(fromRaw(b.state.Nested), fromRaw(b.state.Submodules), untrackedRepos) {
		scanRepo := b.scanNewRepo
		if slices.Contains(b.state.Nested, rawPath{path}) {
			scanRepo = b.scanKnownRepo
		}
		inner, err := scanRepo(ctx, path)
		if err != nil {
			return err
		}
		if inner.changed {
			s.Repos = append(s.Repos, path)
		}
		if inner.changed && inner.dirty {
			s.DirtyRepos = append(s.DirtyRepos, path)
		}
		if inner.changed && inner.dirty && len(inner.OutsideTree) == 0 {
			s.OutsideTree = append(s.OutsideTree, path)
		}
		s.OutsideTree = append(s.OutsideTree, below(path, inner.OutsideTree)...)
		s.Ignored = append(s.Ignored, below(path, inner.Ignored)...)
		s.ReadErrors = append(s.ReadErrors, inner.ReadErrors...)
		s.Unreadable = append(s.Unreadable, below(path, inner.Unreadable)...)
	}
	return nil
}

func (b *Baseline) scanKnownRepo(ctx context.Context, path string) (inner nestedChanges, err error) {
	nested, ok := b.repo.OpenNested(ctx, path)
	if !ok {
		entries, _ := os.ReadDir(b.repo.Abs(path))
		return nestedChanges{changed: true, dirty: len(entries) > 0 || !b.isSubmodule(path)}, nil
	}
	baseline, err := OpenBaseline(nested, b.nestedDir(path))
	if err != nil {
		return inner, err
	}
	if nested.Git().Run(ctx, "cat-file", "-e", string(baseline.state.Tree)) != nil {
		return b.scanNewRepo(ctx, path) // another repository has taken its place
	}
	if inner.Snapshot, err = baseline.Snapshot(ctx); err != nil {
		return inner, err
	}
	paths, err := nested.ChangedPaths(ctx, baseline.state.Tree, inner.Tree)
	if err != nil {
		return inner, err
	}
	refs, err := refsDigest(ctx, nested)
	if err != nil {
		return inner, err
	}
	head, err := nested.PointAt(ctx, inner.Head)
	inner.OutsideTree = append(inner.OutsideTree, paths...)
	inner.changed = len(inner.OutsideTree)+len(inner.Repos) > 0 ||
		inner.Head != baseline.state.Head || refs != baseline.state.Refs
	uncommitted := len(inner.OutsideTree) > 0 && head.Tree != inner.Tree
	inner.dirty = uncommitted || len(inner.DirtyRepos) > 0 || !b.isSubmodule(path)
	return inner, err
}

// scanNewRepo is for a path without a baseline of its own. It lists the files in a new repository, or in the
// folder of a submodule that is not checked out, which git does not enter. For a submodule that was checked out
// after the baseline, it lists the uncommitted files.
func (b *Baseline) scanNewRepo(ctx context.Context, path string) (inner nestedChanges, err error) {
	if nested, ok := b.repo.OpenNested(ctx, path); ok && b.isSubmodule(path) {
		inner.OutsideTree, err = b.uncommitted(ctx, nested)
		inner.changed, inner.dirty = true, len(inner.OutsideTree) > 0
		return inner, err
	}
	if info, err := b.repo.Lstat(path); err != nil || !info.IsDir() {
		return inner, nil //nolint:nilerr // the tree shows that it was deleted
	}
	root := b.repo.Abs(path)
	isRepo := disk.Exists(filepath.Join(root, ".git"))
	err = filepath.WalkDir(root, func(file string, entry fs.DirEntry, err error) error {
		switch {
		case errors.Is(err, fs.ErrPermission) && file != root:
			inner.ReadErrors = append(inner.ReadErrors, err.Error())
			inner.Unreadable = append(inner.Unreadable, filepath.ToSlash(file[len(root)+1:]))
			return nil
		case err != nil:
			return err
		case entry.Name() == ".git" && entry.IsDir():
			return fs.SkipDir
		case entry.Name() == ".git", entry.IsDir():
			return nil
		case !isRepo && b.repo.GitDir == b.repo.CommonDir && disk.StampOf(file).Changed < b.state.Since:
			return nil // the user had put it there
		}
		inner.OutsideTree = append(inner.OutsideTree, filepath.ToSlash(file[len(root)+1:]))
		return nil
	})
	inner.changed, inner.dirty = len(inner.OutsideTree) > 0 || isRepo, true
	return inner, err
}

// uncommitted lists a nested repository's uncommitted files. It uses the baseline's settings: the agent may have
// written the repository's own, and a filter there would run unconfined.
func (b *Baseline) uncommitted(ctx context.Context, nested worktree.Repo) ([]string, error) {
	ix, err := b.frozenIndex(ctx, nested, nested.IndexFile())
	if err != nil {
		return nil, err
	}
	defer ix.close()
	found, err := ix.scanInFull(ctx)
	if err != nil {
		return nil, err
	}
	paths := slices.Concat(found.staged, found.changed, found.untracked, found.repos)
	for _, path := range ix.submodules {
		if deeper, ok := nested.OpenNested(ctx, path); ok {
			more, err := b.uncommitted(ctx, deeper)
			if err != nil {
				return nil, err
			}
			paths = append(paths, below(path, more)...)
		}
	}
	return paths, nil
}

func below(dir string, paths []string) []string {
	joined := make([]string, len(paths))
	for i, path := range paths {
		joined[i] = dir + "/" + path
	}
	return joined
}
