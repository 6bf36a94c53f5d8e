package snapshot

import (
	"context"
	"encoding/gob"
	"errors"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"strings"

	"github.com/moby/sys/atomicwriter"

	"github.com/coppice/coppice/worktree/internal/disk"
	"github.com/coppice/coppice/worktree/internal/pathset"
)

// An inventory lists what was in the ignored folders of a task's worktree at its baseline. The user's own checkout
// gets none: its ignored folders can be of any size, and Coppice never removes them.
type inventory struct {
	Stamps map[string]disk.Stamp
	// Listed holds the ignored folders, and Skipped those in them that can be built again and were not entered.
	Listed, Skipped pathset.Set
}

func (b *Baseline) inventoryFile() string { return filepath.Join(b.dir, "inventory") }

// addToInventory lists what is now in the folders among some ignored paths.
func (b *Baseline) addToInventory(ctx context.Context, ignored []string) error {
	stamps, skipped := b.stampInside(ctx, ignored)
	return b.extendInventory(stamps, ignored, skipped)
}

// stampInside stamps all that is in the folders among some ignored paths. skipped has those that it did not enter.
func (b *Baseline) stampInside(ctx context.Context, ignored []string) (stamps map[string]disk.Stamp, skipped pathset.Set) {
	stamps, skipped = map[string]disk.Stamp{}, pathset.Set{}
	b.walkFolders(ctx, ignored, func(path string, isSkipped bool) {
		if stamps[path] = disk.StampOf(b.repo.Abs(path)); isSkipped {
			skipped[path] = true
		}
	})
	return stamps, skipped
}

// extendInventory adds the stamps, if there are any, and notes that the folders among listed were walked.
func (b *Baseline) extendInventory(stamps map[string]disk.Stamp, listed []string, skipped pathset.Set) error {
	if len(stamps) == 0 {
		return nil
	}
	all := inventory{Stamps: map[string]disk.Stamp{}, Listed: pathset.Set{}, Skipped: skipped}
	maps.Copy(all.Stamps, b.inventory.Stamps)
	maps.Copy(all.Stamps, stamps)
	maps.Copy(all.Listed, b.inventory.Listed)
	maps.Copy(all.Skipped, b.inventory.Skipped)
	for _, path := range listed {
		if folder, isFolder := strings.CutSuffix(path, "/"); isFolder {
			all.Listed[folder] = true
		}
	}
	b.inventory = all
	file, err := atomicwriter.New(b.inventoryFile(), 0o600)
	if err != nil {
		return err
	}
	return errors.Join(gob.NewEncoder(file).Encode(all), file.Close())
}

// loadInventory leaves the inventory empty if the baseline has none.
func (b *Baseline) loadInventory() error {
	file, err := os.Open(b.inventoryFile())
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	} else if err != nil {
		return err
	}
	defer file.Close()
	return gob.NewDecoder(file).Decode(&b.inventory)
}

// walkIgnored visits an ignored folder and all that it holds, until visit returns false. It does not enter a
// folder that can be built again.
func (b *Baseline) walkIgnored(folder string, rebuildable *rebuildable, visit func(path string, skipped bool) bool) {
	folder = strings.TrimSuffix(folder, "/")
	if rebuildable.surrounds(folder) {
		visit(folder, true)
		return
	}
	root := b.repo.Abs(folder)
	_ = filepath.WalkDir(root, func(file string, entry fs.DirEntry, _ error) error {
		path := folder + filepath.ToSlash(file[len(root):])
		skipped := entry != nil && entry.IsDir() && rebuildable.is(path)
		if !visit(path, skipped) {
			return fs.SkipAll
		} else if skipped {
			return fs.SkipDir
		}
		return nil
	})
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
