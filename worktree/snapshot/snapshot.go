// Package snapshot reads a checkout's files into git trees, and says what has changed since. It imports only
// worktree and its internal packages.
package snapshot

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/coppice/coppice/worktree"
	"github.com/coppice/coppice/worktree/internal/disk"
	"github.com/coppice/coppice/worktree/internal/pathset"
	"github.com/coppice/coppice/worktree/internal/stamps"
)

// A Snapshot is the state of a checkout, compared with its Baseline.
type Snapshot struct {
	// Tree holds the files as they are on disk, committed or not.
	Tree worktree.TreeID
	// Head is the commit that is checked out; "" if there is none.
	Head worktree.CommitID
	// Untracked lists the files that the caller has left out of Tree, since git no longer tracks them.
	Untracked []string
	// Ignored lists the ignored files and folders that were added, changed or deleted.
	// A folder ends in a slash. Only its own entries are looked at if it is in the user's own checkout, or can be
	// built again.
	Ignored []string
	// OutsideTree lists changed files that Tree cannot show: those inside nested repositories, and Oversized.
	OutsideTree []string
	// Oversized lists the changed files that were too large for the baseline's tree.
	Oversized []string
	// Repos lists the nested repositories and submodules that changed.
	Repos []string
	// DirtyRepos lists those of Repos whose work a merge would leave behind: nested repositories, and submodules
	// with uncommitted changes.
	DirtyRepos []string
	// OutsideDigest changes whenever a file in Ignored or OutsideTree does.
	OutsideDigest string
	// ReadErrors says, in git's words, what could not be read.
	ReadErrors []string
	// Unreadable lists the files and folders that have become unreadable. Tree lacks any change to them.
	Unreadable []string
}

// Snapshot looks at the checkout without disturbing whoever works in it.
func (b *Baseline) Snapshot(ctx context.Context) (Snapshot, error) {
	return b.snapshot(ctx, nil)
}

// Checkpoint is Snapshot, but later snapshots count its files as tracked, so that a new ignore rule cannot make
// them look deleted. They also trust its objects to exist, so it counts only once keep has saved them. Only one
// process at a time may call it.
func (b *Baseline) Checkpoint(ctx context.Context, keep func(Snapshot) error) (Snapshot, error) {
	return b.snapshot(ctx, keep)
}

func (b *Baseline) snapshot(ctx context.Context, keep func(Snapshot) error) (s Snapshot, err error) {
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
	ix, err := b.openIndex(ctx)
	if err != nil {
		return s, err
	}
	defer ix.close()
	found, err := ix.look(ctx)
	if err != nil {
		return s, err
	}
	found.changed = slices.Concat(found.changed, found.touched)
	s = Snapshot{Head: found.head, Ignored: b.changedInside(ctx)}
	forced, err := b.forceAddedIfChanged(ctx, ix.manifest, found.ignored)
	if err != nil {
		s.ReadErrors = append(s.ReadErrors, "ignored files that were added by force may be missed: "+err.Error())
	}
	added := b.classify(&s, slices.Concat(found.untracked, forced), found.ignored, b.movedIn(ctx, ix, found.changed))
	if s.Tree, err = ix.stage(ctx, b.dropUnreadable(&found, slices.Concat(found.changed, added))); err != nil {
		return s, err
	}
	s.ReadErrors, s.Unreadable = append(s.ReadErrors, found.readErrors...), b.newlyUnreadable(found.unreadable)
	if err := b.addNestedChanges(ctx, &s, found.repos); err != nil {
		return s, err
	}
	if info, err := b.repo.Lstat(".git"); err == nil && info.IsDir() && b.repo.GitDir != b.repo.CommonDir {
		s.Repos = append(s.Repos, ".git") // the agent has put a repository in place of the .git file
	}
	s.Ignored, s.OutsideTree, s.Repos = pathset.Union(s.Ignored), pathset.Union(s.OutsideTree), pathset.Union(s.Repos)
	if outside := slices.Concat(s.Ignored, s.OutsideTree); len(outside) > 0 {
		s.OutsideDigest = b.digestOf(ctx, outside)
	}
	if keep == nil {
		return s, nil
	}
	if err := keep(s); err != nil {
		return s, err
	}
	return s, b.saveIndex(ix)
}

// forceAddedIfChanged is forceAdded, but starts no git while the manifest says that there is none.
func (b *Baseline) forceAddedIfChanged(ctx context.Context, m *manifest, ignored []string) ([]string, error) {
	stamp := disk.StampOf(b.repo.IndexFile())
	if m == nil || len(ignored) == 0 || !stamps.Time(stamp.Changed).Settle() {
		return b.forceAdded(ctx, ignored)
	}
	digest := disk.Digest(fmt.Sprint(stamp, pathset.Union(ignored)))
	if m.NoneForced == digest {
		return nil, nil
	}
	forced, err := b.forceAdded(ctx, ignored)
	if err == nil && len(forced) == 0 {
		m.NoneForced, m.unsaved = digest, true
	}
	return forced, err
}

// forceAdded returns the ignored files that the checkout's own index tracks.
func (b *Baseline) forceAdded(ctx context.Context, ignored []string) ([]string, error) {
	if len(ignored) == 0 || !disk.Exists(b.repo.GitDir) {
		return nil, nil
	}
	args := []string{"ls-files", "-z", "--"}
	if len(ignored) <= 50 { // git matches each file against each of them
		args = append(args, ignored...)
	}
	tracked, err := b.repo.Git().Fields(ctx, args...)
	return pathset.CoveredBy(tracked, ignored), err
}

// classify returns the untracked files that belong in the tree, and notes in s the changes to ignored and
// oversized ones. A file that only stopped being ignored is not a change.
func (b *Baseline) classify(s *Snapshot, visible, ignored []string, movedIn func(path string) bool) (added []string) {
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
		if !inTree[p.path] && b.repo.Stamp(p.path) != was {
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
		if b.repo.Stamp(p.path) != was {
			s.OutsideTree, s.Oversized = append(s.OutsideTree, p.path), append(s.Oversized, p.path)
		}
	}
	return added
}

// unchanged reports whether a path that was ignored at the baseline, by itself or through a folder, is as it was.
func (b *Baseline) unchanged(path string) bool {
	now := disk.StampOf(b.repo.Abs(path))
	if was, stamped := b.state.Ignored[rawPath{path}]; stamped {
		return now == was
	}
	if was, listed := b.inventory.Stamps[strings.TrimSuffix(path, "/")]; listed {
		return now == was
	}
	inventoryHasAll := b.inventory.Listed.Covers(path) && !b.inventory.Skipped.Covers(path)
	return !inventoryHasAll && now.Changed < b.state.Since
}

func (b *Baseline) ignoredSet() pathset.Set {
	return pathset.New(fromRaw(slices.Collect(maps.Keys(b.state.Ignored))))
}
