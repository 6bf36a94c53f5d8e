package snapshot

import (
	"context"
	"slices"

	"github.com/coppice/coppice/worktree"
	"github.com/coppice/coppice/worktree/internal/disk"
)

// A Mark is what had changed in a checkout at one moment, so that later changes can be told from it.
type Mark struct {
	Tree worktree.TreeID `json:"tree"`
	// Ignored and Repos are those of the Snapshot. Inside has what had changed in the folders of Ignored.
	Ignored []rawPath `json:"ignored"`
	Inside  []rawPath `json:"inside"`
	Repos   []rawPath `json:"repos"`
}

// Mark returns the mark of a checkpoint that has just been taken.
func (b *Baseline) Mark(ctx context.Context, s Snapshot) Mark {
	m := Mark{Tree: s.Tree, Ignored: toRaw(s.Ignored), Repos: toRaw(s.Repos)}
	b.walkFolders(ctx, s.Ignored, func(path string, _ bool) {
		if b.inventory.Stamps[path] != disk.StampOf(b.repo.Abs(path)) {
			m.Inside = append(m.Inside, rawPath{path})
		}
	})
	return m
}

// SnapshotSince is Snapshot, but what was ignored at the mark stays out of the tree, whatever the rules say now.
func (b *Baseline) SnapshotSince(ctx context.Context, m Mark) (Snapshot, error) {
	since := *b
	since.state.Private = slices.Concat(b.state.Private, m.Ignored)
	return since.Snapshot(ctx)
}

// NewRepos returns the nested repositories of a snapshot that were made since the mark.
func (b *Baseline) NewRepos(m Mark, now Snapshot) []string {
	known := slices.Concat(b.state.Nested, b.state.Submodules, m.Repos, m.Ignored, []rawPath{{".git"}})
	return worktree.ApartFrom(now.Repos, fromRaw(known))
}
