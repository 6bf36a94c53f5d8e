package snapshot

import (
	"context"
	"encoding/json"
	"maps"
	"path/filepath"

	"github.com/moby/sys/atomicwriter"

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
	if b.state.Ignored == nil {
		b.state.Ignored = map[rawPath]disk.Stamp{}
	}
	maps.Copy(b.state.Ignored, stampAll(b.repo, now.Ignored))
	if err := b.addToInventory(ctx, now.Ignored); err != nil {
		return err
	}
	return b.save()
}

func (b *Baseline) save() error {
	data, err := json.Marshal(b.state)
	if err != nil {
		return err
	}
	return atomicwriter.WriteFile(filepath.Join(b.dir, "baseline.json"), data, 0o600)
}
