package snapshot

import (
	"context"
	"path"
	"sync"

	"github.com/coppice/coppice/worktree/internal/disk"
	"github.com/coppice/coppice/worktree/internal/pathset"
)

// movedIn returns a test for whether a file was moved into an ignored place along with its folder. Such a file
// keeps its timestamps, so it looks as if it had always been there.
//
// It was moved if one of its folders was an ignored file at the baseline, or if one of its folders has changed and
// holds it at the same relative path that a tracked file had in a folder that has moved away. Comparing content
// would not work, since filters depend on the path.
func (b *Baseline) movedIn(ctx context.Context, ix *index, changed []string) func(file string) bool {
	movedAway := sync.OnceValue(func() pathset.Set { return b.movedAway(ctx, ix, changed) })
	wasIgnored := func(name string) bool {
		_, was := b.state.Ignored[rawPath{name}]
		return was
	}
	return func(file string) bool {
		if wasIgnored(file) {
			return false
		}
		for dir := path.Dir(file); dir != "."; dir = path.Dir(dir) {
			if wasIgnored(dir) || !b.undisturbed(dir) && movedAway()[file[len(dir):]] {
				return true
			} else if wasIgnored(dir + "/") {
				break
			}
		}
		return false
	}
}

// movedAway returns the tracked files that may have moved with a folder, each by its path below that folder. A
// folder that still holds an untouched file has not moved.
func (b *Baseline) movedAway(ctx context.Context, ix *index, changed []string) pathset.Set {
	var tracked []string
	var err error
	if ix.tree != "" {
		tracked, err = b.repo.List(ctx, ix.tree)
	} else {
		tracked, err = ix.git.Fields(ctx, "ls-files", "-z")
	}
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
