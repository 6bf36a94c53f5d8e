package snapshot

import (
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
	head       worktree.CommitID
	changed    []string // the disk differs from the index
	touched    []string // the disk may differ from the index; only a look by stamps has any
	staged     []string // the index differs from HEAD
	unmerged   []string
	untracked  []string
	ignored    []string // a folder ends in a slash and is not entered
	repos      []string // untracked repositories
	readErrors []string // git's warnings about what it could not read
	unreadable []string // the paths that those warnings name

	stagedChanges []worktree.Change
	// unusual says that no tree can stand for the index, which has a conflict or a file that is only to be added.
	unusual bool
}

// scan runs git status, which writes no index, since optional locks are off.
func scan(ctx context.Context, g git.Git, ignoreSubmodules string) (status, error) {
	out, stderr, err := g.Capture(ctx, "status", "--porcelain=v2", "-z", "--branch", "--no-ahead-behind",
		"--untracked-files=all", "--ignored=matching", "--no-renames", "--ignore-submodules="+ignoreSubmodules)
	if err != nil {
		return status{}, err
	}
	var s status
	for line := range strings.Lines(stderr) {
		line = strings.TrimSpace(line)
		if path, found := unreadableIn(line); found {
			s.readErrors, s.unreadable = append(s.readErrors, line), append(s.unreadable, path)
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
				s.stagedChanges = append(s.stagedChanges, worktree.Change{Path: path, NewMode: fields[3], NewID: fields[6]})
			}
			s.unusual = s.unusual || states[1] == 'A' || states[0] == '.' && strings.Trim(fields[5], "0") == ""
			if states[1] != '.' {
				s.changed = append(s.changed, path)
			}
		case "u":
			path := strings.SplitN(rest, " ", 10)[9]
			s.changed, s.unmerged, s.unusual = append(s.changed, path), append(s.unmerged, path), true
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

// scanInFull has git look at every file. To save time it does so while the index is searched for what could hide an
// edit, and again in the rare case that there was any.
func (ix *index) scanInFull(ctx context.Context) (found status, scanErr error) {
	if err := ix.catchUp(ctx); err != nil {
		return found, err
	}
	var scanning sync.WaitGroup
	scanning.Go(func() { found, scanErr = scan(ctx, ix.git, "dirty") })
	uncovered, err := ix.uncoverEdits(ctx)
	scanning.Wait()
	if err != nil {
		return status{}, err
	} else if uncovered {
		return scan(ctx, ix.git, "dirty")
	}
	return found, scanErr
}

// scanReplacedFiles adds to found what is in folders that have taken the place of tracked files. git does not look
// into such a folder if it is ignored, so the files are dropped from the index for a second scan.
func (ix *index) scanReplacedFiles(ctx context.Context, found *status) error {
	folders := slices.DeleteFunc(slices.Clone(found.changed), func(path string) bool {
		info, err := os.Lstat(ix.repo.Abs(path))
		return err != nil || !info.IsDir() || slices.Contains(ix.submodules, path)
	})
	if len(folders) == 0 {
		return nil
	}
	if err := updateIndex(ctx, ix.git, folders, "--force-remove"); err != nil {
		return err
	}
	again, err := scan(ctx, ix.git, "dirty")
	found.untracked, found.ignored, found.repos = again.untracked, again.ignored, again.repos
	return err
}
