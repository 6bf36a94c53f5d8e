package worktree

import (
	"context"
	"fmt"
	"slices"

	"github.com/go-git/go-git/v5/plumbing"

	"github.com/coppice/coppice/worktree/internal/disk"
	"github.com/coppice/coppice/worktree/internal/objects"
	"github.com/coppice/coppice/worktree/internal/pathset"
)

// IndexStamp changes whenever the checkout's index does. It is "" if there is no index.
func (r Repo) IndexStamp() string {
	stamp := disk.StampOf(r.IndexFile())
	if stamp == (disk.Stamp{}) {
		return ""
	}
	return fmt.Sprintf("%d %d", stamp.Changed, stamp.Size)
}

// NotIndexed lists the files of a tree that are on disk, and not in the checkout's index. The list is sorted.
func (r Repo) NotIndexed(ctx context.Context, tree TreeID) ([]string, error) {
	dropped, err := r.MissingFromIndex(ctx, tree)
	return r.OnDisk(dropped), err
}

// MissingFromIndex is NotIndexed with the files that are not on disk either.
func (r Repo) MissingFromIndex(ctx context.Context, tree TreeID) ([]string, error) {
	dropped, err := r.Git().Fields(ctx, "diff-index", "--cached", "-z", "--name-only", "--diff-filter=D",
		"--ignore-submodules=all", string(tree), "--")
	return pathset.Union(dropped), err
}

// OnDisk returns those of paths that are files or links in the checkout.
func (r Repo) OnDisk(paths []string) []string {
	return slices.DeleteFunc(slices.Clone(paths), func(path string) bool {
		info, err := r.Lstat(path)
		return err != nil || info.IsDir()
	})
}

// TracksNothing reports whether the checkout's index is empty.
func (r Repo) TracksNothing(ctx context.Context) (bool, error) {
	tracked, err := r.Git().Fields(ctx, "ls-files", "-z")
	return len(tracked) == 0, err
}

// Untrack takes files out of the checkout's index, and leaves them on disk.
func (r Repo) Untrack(ctx context.Context, files []string) error {
	if len(files) == 0 {
		return nil
	}
	return r.Direct().StdinFields(files).RunWhenUnlocked(ctx, "update-index", "--force-remove", "-z", "--stdin")
}

// PlainStagedChanges returns how the checkout's index differs from a commit. They are not plain if it has a conflict,
// or may have a file that is only to be added.
func (r Repo) PlainStagedChanges(ctx context.Context, head CommitID) (changes []Change, plain bool) {
	fields, err := r.Git().Fields(ctx, "diff-index", "--cached", "-z", "--raw", "--no-abbrev", "--ignore-submodules=none",
		string(head), "--")
	if err != nil {
		return nil, false
	}
	empty := objects.Object{Kind: plumbing.BlobObject}.ID(len(head))
	changes, err = parseRaw(fields)
	return changes, err == nil && !slices.ContainsFunc(changes, func(c Change) bool {
		return c.Status == 'U' || c.NewID == empty
	})
}
