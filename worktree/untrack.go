package worktree

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/coppice/coppice/worktree/internal/disk"
	"github.com/coppice/coppice/worktree/internal/git"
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

// Ignored returns those of the checkout's untracked files that git ignores.
func (r Repo) Ignored(ctx context.Context, untracked []string) ([]string, error) {
	ignored, err := r.Git().Fields(ctx, "ls-files", "-z", "--others", "--ignored", "--exclude-standard", "--directory")
	return pathset.CoveredBy(untracked, ignored), err
}

// WouldIgnore returns those of paths that the index lacks and git ignores, whether or not they exist.
func (r Repo) WouldIgnore(ctx context.Context, paths []string) (ignored []string, err error) {
	if len(paths) == 0 {
		return nil, nil
	}
	var plain []string
	for _, path := range paths {
		plain = append(plain, "./"+path) // check-ignore refuses literal pathspecs, and a colon would begin magic
	}
	found, err := r.Git().Env("GIT_LITERAL_PATHSPECS=0").StdinFields(plain).Fields(ctx, "check-ignore", "-z", "--stdin")
	if git.ExitCode(err) == 1 {
		return nil, nil
	}
	for _, path := range found {
		ignored = append(ignored, strings.TrimPrefix(path, "./"))
	}
	return ignored, err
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
