package snapshot

import (
	"context"
	"maps"
	"slices"
	"strings"

	"github.com/coppice/coppice/worktree"
	"github.com/coppice/coppice/worktree/internal/disk"
	"github.com/coppice/coppice/worktree/internal/pathset"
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

// walkFolders visits all that is in the folders among some ignored paths of a task's worktree.
func (b *Baseline) walkFolders(ctx context.Context, ignored []string, visit func(path string, skipped bool)) {
	rebuildable := b.rebuildable(ctx, nil)
	for _, folder := range ignored {
		if strings.HasSuffix(folder, "/") && b.repo.IsTaskFolder() {
			b.walkIgnored(folder, rebuildable, func(path string, skipped bool) bool {
				visit(path, skipped)
				return true
			})
		}
	}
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

// ExtendSince adds to the baseline the ignored files that have changed since the mark, and had not before it.
func (b *Baseline) ExtendSince(ctx context.Context, m Mark, now Snapshot) error {
	if len(now.Ignored) == 0 {
		return nil
	}
	earlier, stamps := pathset.New(fromRaw(m.Inside)), map[string]disk.Stamp{}
	marked := fromRaw(m.Ignored)
	// A folder may be listed whole now, and only by its entries at the mark.
	for _, path := range marked {
		earlier[strings.TrimSuffix(path, "/")] = true
	}
	skipped := pathset.Set{}
	b.walkFolders(ctx, now.Ignored, func(path string, isSkipped bool) {
		if !earlier[path] {
			stamps[path] = disk.StampOf(b.repo.Abs(path))
		}
		if isSkipped {
			skipped[path] = true
		}
	})
	later := worktree.ApartFrom(now.Ignored, marked)
	if len(stamps) > 0 {
		maps.Copy(skipped, b.inventory.Skipped)
		if err := b.extendInventory(stamps, later, skipped); err != nil {
			return err
		}
	}
	if b.state.Ignored == nil {
		b.state.Ignored = map[rawPath]disk.Stamp{}
	}
	maps.Copy(b.state.Ignored, stampAll(b.repo, later))
	return b.save()
}

func (b *Baseline) extendInventory(stamps map[string]disk.Stamp, listed []string, skipped pathset.Set) error {
	all := inventory{Stamps: map[string]disk.Stamp{}, Listed: pathset.Set{}, Skipped: skipped}
	maps.Copy(all.Stamps, b.inventory.Stamps)
	maps.Copy(all.Stamps, stamps)
	maps.Copy(all.Listed, b.inventory.Listed)
	for _, path := range listed {
		if folder, isFolder := strings.CutSuffix(path, "/"); isFolder {
			all.Listed[folder] = true
		}
	}
	return b.saveInventory(all)
}
