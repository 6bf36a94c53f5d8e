package snapshot

import (
	"context"
	"path"
	"sync"

	"github.com/coppice/coppice/worktree/internal/disk"
	"github.com/coppice/coppice/worktree/internal/pathset"
)

// movedIn returns a test for a file that came into an ignored place with its folder, which
// leaves its own times as they were. Either the place was a file, or a folder on the way has
// changed and holds the file just where a vacated folder held a tracked one. Content is no
// guide, as filters go by path.
func (b *Baseline) movedIn(ctx context.Context, ix *index, changed []string) func(file string) bool {
	carriedOff := sync.OnceValue(func() pathset.Set { return b.carriedOff(ctx, ix, changed) })
	wasIgnored := func(name string) bool {
		_, was := b.state.Ignored[rawPath{name}]
		return was
	}
	return func(file string) bool {
		if wasIgnored(file) {
			return false
		}
		for dir := path.Dir(file); dir != "."; dir = path.Dir(dir) {
			if wasIgnored(dir) || !b.undisturbed(dir) && carriedOff()[file[len(dir):]] {
				return true
			} else if wasIgnored(dir + "/") {
				break
			}
		}
		return false
	}
}

// carriedOff returns the tracked files that may have left with a folder, each by its path
// below that folder. A folder that still holds an untouched file has not moved.
func (b *Baseline) carriedOff(ctx context.Context, ix *index, changed []string) pathset.Set {
	tracked, err := ix.git.Fields(ctx, "ls-files", "-z")
	if err != nil {
		tracked = changed
	}
	var touched []string
	isChanged, stayed := pathset.New(changed), pathset.Set{}
	for _, file := range tracked {
		if !isChanged[file] && b.undisturbed(file) {
			stayed[path.Dir(file)] = true
		} else {
			touched = append(touched, file)
		}
	}
	below := pathset.Set{}
	for _, file := range touched {
		for dir := path.Dir(file); dir != "." && !stayed[dir]; dir = path.Dir(dir) {
			below[file[len(dir):]] = true
		}
	}
	return below
}

// undisturbed reports whether path is there, and has not changed since the baseline.
func (b *Baseline) undisturbed(path string) bool {
	_, err := b.repo.Lstat(path)
	return err == nil && disk.StampOf(b.repo.Abs(path)).Changed < b.state.Since
}
