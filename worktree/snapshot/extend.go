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

// Extend adds to the baseline the ignored files as they are now, as if they had been so from the start. Any that are
// work must be out of the checkout meanwhile. private lists more paths that may enter no tree.
func (b *Baseline) Extend(ctx context.Context, private []string) error {
	b.state.Private = toRaw(pathset.Union(fromRaw(b.state.Private), private))
	now, err := b.Snapshot(ctx)
	if err != nil {
		return err
	}
	b.addIgnored(now.Ignored)
	if err := b.addToInventory(ctx, now.Ignored); err != nil {
		return err
	}
	return b.save()
}

// ExtendSince adds to the baseline the ignored files that have changed since the mark, and had not before it.
func (b *Baseline) ExtendSince(ctx context.Context, m Mark, now Snapshot) error {
	if len(now.Ignored) == 0 {
		return nil
	}
	stamps, skipped := b.stampInside(ctx, now.Ignored)
	// A folder may be listed whole now, and only by its entries at the mark.
	for _, earlier := range fromRaw(slices.Concat(m.Inside, m.Ignored)) {
		delete(stamps, strings.TrimSuffix(earlier, "/"))
	}
	later := worktree.ApartFrom(now.Ignored, fromRaw(m.Ignored))
	if err := b.extendInventory(stamps, later, skipped); err != nil {
		return err
	}
	b.addIgnored(later)
	return b.save()
}

// addIgnored stamps ignored paths as they are now.
func (b *Baseline) addIgnored(paths []string) {
	if b.state.Ignored == nil {
		b.state.Ignored = map[rawPath]disk.Stamp{}
	}
	maps.Copy(b.state.Ignored, stampAll(b.repo, paths))
}
