package snapshot

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"slices"
	"strings"
	"sync"

	"github.com/coppice/coppice/worktree"
	"github.com/coppice/coppice/worktree/internal/git"
)

// A status is what one pass over a directory found.
type status struct {
	head      worktree.CommitID
	changed   []string // the disk differs from the index
	staged    []string // the index differs from HEAD
	unmerged  []string
	untracked []string
	ignored   []string // a folder ends in a slash and is not entered
	repos     []string // untracked repositories
	doubts    []string // git's warnings about what it could not read
}

// scan takes git's word for which changes in submodules to pass over.
func (ix *index) scan(ctx context.Context, ignoreSubmodules string) (status, error) {
	out, stderr, err := ix.git.Capture(ctx, "status", "--porcelain=v2", "-z", "--branch", "--no-ahead-behind",
		"--untracked-files=all", "--ignored=matching", "--no-renames", "--ignore-submodules="+ignoreSubmodules)
	if err != nil {
		return status{}, err
	}
	var s status
	for line := range strings.Lines(stderr) {
		if strings.Contains(line, "could not open directory") || strings.Contains(line, "Permission denied") {
			s.doubts = append(s.doubts, strings.TrimSpace(line))
		}
	}
	for _, entry := range git.Split(out) {
		kind, rest, _ := strings.Cut(entry, " ")
		switch kind {
		case "#":
			if head, ok := strings.CutPrefix(rest, "branch.oid "); ok && head != "(initial)" {
				s.head = worktree.CommitID(head)
			}
		case "1":
			fields := strings.SplitN(rest, " ", 8)
			states, path := fields[0], fields[7]
			if states[0] != '.' {
				s.staged = append(s.staged, path)
			}
			if states[1] != '.' {
				s.changed = append(s.changed, path)
			}
		case "u":
			path := strings.SplitN(rest, " ", 10)[9]
			s.changed, s.unmerged = append(s.changed, path), append(s.unmerged, path)
		case "?":
			if dir, isRepo := strings.CutSuffix(rest, "/"); isRepo {
				s.repos = append(s.repos, dir)
			} else {
				s.untracked = append(s.untracked, rest)
			}
		case "!":
			s.ignored = append(s.ignored, rest)
		default:
			return status{}, fmt.Errorf("git status: unexpected entry %q", entry)
		}
	}
	return s, nil
}

// unmaskAndScan does both side by side, since few indexes have a flag to clear.
func (ix *index) unmaskAndScan(ctx context.Context, ignoreSubmodules string) (found status, submodules []string, err error) {
	var scanning sync.WaitGroup
	var scanErr error
	scanning.Go(func() { found, scanErr = ix.scan(ctx, ignoreSubmodules) })
	submodules, cleared, err := ix.unmask(ctx)
	scanning.Wait()
	if cleared {
		found, scanErr = ix.scan(ctx, ignoreSubmodules)
	}
	return found, submodules, cmp.Or(err, scanErr)
}

// complete finishes a scan for a snapshot. git does not look into an ignored folder that
// has taken a tracked file's place, so such files leave the index and it looks again.
func (ix *index) complete(ctx context.Context, found status, submodules []string) (status, error) {
	folders := slices.DeleteFunc(slices.Clone(found.changed), func(path string) bool {
		info, err := os.Lstat(ix.repo.Abs(path))
		return err != nil || !info.IsDir() || slices.Contains(submodules, path)
	})
	if len(folders) == 0 {
		return found, nil
	}
	if err := ix.update(ctx, folders, "--force-remove"); err != nil {
		return found, err
	}
	again, err := ix.scan(ctx, "dirty")
	found.untracked, found.ignored, found.repos = again.untracked, again.ignored, again.repos
	return found, err
}
