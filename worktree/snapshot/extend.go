package snapshot

import (
	"context"
	"encoding/json"
	"path/filepath"

	"github.com/moby/sys/atomicwriter"

	"github.com/coppice/coppice/worktree"
	"github.com/coppice/coppice/worktree/internal/disk"
	"github.com/coppice/coppice/worktree/internal/pathset"
)

// Extend runs a step, and adds to the baseline the ignored files that it makes or changes, as if they had been there
// from the start. Those that had changed before stay changed. The step returns more private paths.
func (b *Baseline) Extend(ctx context.Context, step func() (private []string)) error {
	before, err := b.Snapshot(ctx)
	if err != nil {
		return err
	}
	b.state.Private = toRaw(pathset.Union(fromRaw(b.state.Private), step()))
	after, err := b.Snapshot(ctx)
	if err != nil {
		return err
	}
	for _, path := range after.Ignored {
		if len(worktree.Overlap([]string{path}, before.Ignored)) == 0 {
			b.state.Ignored[rawPath{path}] = disk.StampOf(b.repo.Abs(path))
		}
	}
	data, err := json.Marshal(b.state)
	if err != nil {
		return err
	}
	return atomicwriter.WriteFile(filepath.Join(b.dir, "baseline.json"), data, 0o600)
}
