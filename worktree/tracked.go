package worktree

import (
	"bytes"
	"context"
	"os"
	"strings"
	"time"
)

// TrackedLinks lists the symbolic links in the checkout's index. It starts no git where there is plainly none.
func (r Repo) TrackedLinks(ctx context.Context) (links []string, err error) {
	if index, err := os.ReadFile(r.IndexFile()); err == nil && !mayHaveLink(index) {
		return nil, nil
	}
	entries, err := r.Git().Fields(ctx, "ls-files", "-z", "--stage")
	for _, entry := range entries {
		if about, path, _ := strings.Cut(entry, "\t"); strings.HasPrefix(about, "120000") {
			links = append(links, path)
		}
	}
	return links, err
}

// mayHaveLink looks for a link's mode in an index file. Before version 4, a mode is always at the same place in a row
// of eight bytes.
func mayHaveLink(index []byte) bool {
	const linkMode, place = "\x00\x00\xa0\x00", 4
	if bytes.HasPrefix(index, []byte("DIRC\x00\x00\x00\x04")) {
		return bytes.Contains(index, []byte(linkMode))
	}
	for at := place; at+len(linkMode) <= len(index); at += 8 {
		if string(index[at:at+len(linkMode)]) == linkMode {
			return true
		}
	}
	return false
}

// Touch gives the present time to each tracked file that is older than limit, so that a build tool takes nothing
// that was built before for up to date.
func (r Repo) Touch(ctx context.Context, limit time.Time) error {
	tracked, err := r.Git().Fields(ctx, "ls-files", "-z", "--recurse-submodules")
	if err != nil {
		return err
	}
	now, touched := time.Now(), false
	for _, path := range tracked {
		if info, err := os.Lstat(r.Abs(path)); err != nil || !info.Mode().IsRegular() || !info.ModTime().Before(limit) {
			continue
		}
		if err := os.Chtimes(r.Abs(path), now, now); err != nil {
			return err
		}
		touched = true
	}
	if !touched {
		return nil
	}
	// Otherwise git's plumbing would call the files changed.
	return r.Git().Run(ctx, "update-index", "-q", "--unmerged", "--refresh")
}
