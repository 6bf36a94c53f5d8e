// Package snapshot reads a checkout's files into trees, and says what has changed since.
package snapshot

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/coppice/coppice/worktree"
	"github.com/coppice/coppice/worktree/internal/disk"
	"github.com/coppice/coppice/worktree/internal/pathset"
)

// A Snapshot is a checkout some time after its Baseline.
type Snapshot struct {
	// Tree holds the files as they are on disk, committed or not.
	Tree worktree.TreeID
	// Head is the commit that is checked out; "" if there is none.
	Head worktree.CommitID
	// Ignored lists the ignored files and folders that appeared, changed or went.
	// A folder ends in a slash, and only its own entries are looked at.
	Ignored []string
	// OutsideTree lists changed files that Tree cannot show: those inside nested
	// repositories, and the oversized ones.
	OutsideTree []string
	// Oversized lists the latter.
	Oversized []string
	// Repos lists the nested repositories and submodules that changed.
	Repos []string
	// DirtyRepos lists those of Repos with work that no submodule's commit stands for.
	DirtyRepos []string
	// OutsideDigest changes whenever a file in Ignored or OutsideTree does.
	OutsideDigest string
	// ReadErrors says, in git's words, what could not be read.
	ReadErrors []string
}

// Snapshot looks at the checkout without disturbing whoever works in it.
func (b *Baseline) Snapshot(ctx context.Context) (Snapshot, error) {
	return b.snapshot(ctx, func(*index) error { return nil })
}

// Checkpoint is Snapshot, and from then on counts its files as tracked: a later
// ignore rule cannot make them look deleted. One process at a time may call it.
func (b *Baseline) Checkpoint(ctx context.Context) (Snapshot, error) {
	return b.snapshot(ctx, b.keep)
}

func (b *Baseline) snapshot(ctx context.Context, then func(*index) error) (s Snapshot, err error) {
	defer func() {
		if err != nil {
			err = fmt.Errorf("snapshot %s: %w", b.repo.Root, err)
		}
	}()
	for _, needed := range []string{b.repo.Root, b.indexFile()} {
		if !disk.Exists(needed) {
			return s, fmt.Errorf("%s is gone", needed)
		}
	}
	ix, err := b.frozenIndex(ctx, b.repo, b.indexFile())
	if err != nil {
		return s, err
	}
	defer ix.close()
	found, err := ix.scan(ctx, "dirty")
	if err == nil {
		found, err = ix.complete(ctx, found, fromRaw(b.state.Submodules))
	}
	if err != nil {
		return s, err
	}
	s = Snapshot{Head: found.head, ReadErrors: found.doubts}
	forced, err := b.forceAdded(ctx, found.ignored)
	if err != nil {
		s.ReadErrors = append(s.ReadErrors, "ignored files that were added by force may be missed: "+err.Error())
	}
	added := b.sortOut(&s, slices.Concat(found.untracked, forced), found.ignored, b.movedIn(ctx, ix, found.changed))
	if s.Tree, err = ix.stage(ctx, slices.Concat(found.changed, added), fromRaw(b.state.Submodules)); err != nil {
		return s, err
	}
	if err := b.lookInside(ctx, &s, found.repos); err != nil {
		return s, err
	}
	if info, err := b.repo.Lstat(".git"); err == nil && info.IsDir() && b.repo.GitDir != b.repo.CommonDir {
		s.Repos = append(s.Repos, ".git") // the agent has put a repository in place of the link
	}
	s.Ignored, s.OutsideTree, s.Repos = pathset.Union(s.Ignored), pathset.Union(s.OutsideTree), pathset.Union(s.Repos)
	if untreed := slices.Concat(s.Ignored, s.OutsideTree); len(untreed) > 0 {
		s.OutsideDigest = disk.Digest(fmt.Sprint(stampAll(b.repo, untreed)))
	}
	return s, then(ix)
}

// forceAdded returns the ignored files that the checkout's own index tracks.
func (b *Baseline) forceAdded(ctx context.Context, ignored []string) ([]string, error) {
	if len(ignored) == 0 || !disk.Exists(b.repo.GitDir) {
		return nil, nil
	}
	tracked, err := b.repo.Git().Fields(ctx, "ls-files", "-z")
	return pathset.CoveredBy(tracked, ignored), err
}

// sortOut returns the visible files that belong in the tree, and notes in s what
// changed among the rest. A file that merely stopped being ignored is nobody's work.
func (b *Baseline) sortOut(s *Snapshot, visible, ignored []string, movedIn func(path string) bool) (added []string) {
	wasIgnored, private := b.ignoredSet(), pathset.New(fromRaw(b.state.Private))
	for _, path := range visible {
		_, oversized := b.state.Oversized[rawPath{path}]
		switch {
		case oversized, wasIgnored.Covers(path) && b.unchanged(path) && !movedIn(path):
		case private.Covers(path):
			s.Ignored = append(s.Ignored, path)
		default:
			added = append(added, path)
		}
	}
	inTree := pathset.New(added)
	for p, was := range b.state.Ignored {
		if !inTree[p.path] && disk.StampOf(b.repo.Abs(p.path)) != was {
			s.Ignored = append(s.Ignored, p.path)
		}
	}
	for _, path := range ignored {
		_, oversized := b.state.Oversized[rawPath{path}]
		seenBefore := oversized || wasIgnored.Covers(path) && b.unchanged(path)
		if !inTree[path] && !seenBefore {
			s.Ignored = append(s.Ignored, path)
		}
	}
	for p, was := range b.state.Oversized {
		if disk.StampOf(b.repo.Abs(p.path)) != was {
			s.OutsideTree, s.Oversized = append(s.OutsideTree, p.path), append(s.Oversized, p.path)
		}
	}
	return added
}

// unchanged judges a path that was ignored, by itself or through its folder.
func (b *Baseline) unchanged(path string) bool {
	now := disk.StampOf(b.repo.Abs(path))
	if was, stamped := b.state.Ignored[rawPath{path}]; stamped {
		return now == was
	}
	return now.Changed < b.state.Since
}

func (b *Baseline) ignoredSet() pathset.Set {
	return pathset.New(fromRaw(slices.Collect(maps.Keys(b.state.Ignored))))
}
