package snapshot

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/coppice/coppice/worktree/internal/disk"
	"github.com/coppice/coppice/worktree/internal/pathset"
)

// changedInside returns the baseline's ignored folders in which anything has changed, at any depth.
func (b *Baseline) changedInside(ctx context.Context) (folders []string) {
	if !b.repo.IsTaskFolder() {
		return nil
	}
	rebuildable := b.rebuildable(ctx, nil)
	for folder := range b.state.Ignored {
		if strings.HasSuffix(folder.path, "/") {
			b.walkIgnored(folder.path, rebuildable, func(path string, _ bool) bool {
				if path+"/" == folder.path || b.unchanged(path) { // the folder itself has a stamp in the baseline
					return true
				}
				folders = append(folders, folder.path)
				return false
			})
		}
	}
	return folders
}

// digestOf returns a hash of the stamps of some paths. In a task's worktree it covers what ignored folders hold.
func (b *Baseline) digestOf(ctx context.Context, paths []string) string {
	hash, rebuildable := sha256.New(), b.rebuildable(ctx, nil)
	add := func(path string, _ bool) bool {
		_, _ = fmt.Fprintln(hash, path, disk.StampOf(b.repo.Abs(path)))
		return true
	}
	for _, path := range paths {
		if strings.HasSuffix(path, "/") && b.repo.IsTaskFolder() {
			b.walkIgnored(path, rebuildable, add)
		} else {
			add(path, false)
		}
	}
	return hex.EncodeToString(hash.Sum(nil))
}

// IgnoredFiles tells the work among ignored files from what can be built again. Neither list has what the
// baseline had and nobody has changed.
type IgnoredFiles struct {
	// Work lists new and changed files. A folder stands for all that it holds.
	Work        []string
	Rebuildable []string
}

// SortIgnored looks into the paths of Snapshot.Ignored. caches names more folders that can be built again.
// What cannot be read counts as work.
func (b *Baseline) SortIgnored(ctx context.Context, ignored, caches []string) (sorted IgnoredFiles) {
	rebuildable := b.rebuildable(ctx, caches)
	for _, path := range pathset.Outermost(ignored) {
		switch _, err := b.repo.Lstat(path); {
		case disk.IsGone(err):
		case rebuildable.surrounds(path):
			sorted.Rebuildable = append(sorted.Rebuildable, path)
		default:
			b.sortPath(&sorted, path, rebuildable)
		}
	}
	return sorted
}

// sortPath adds what is at path to sorted, and reports whether all of it is work.
func (b *Baseline) sortPath(sorted *IgnoredFiles, path string, rebuildable *rebuildable) (allWork bool) {
	file := b.repo.Abs(path)
	info, err := os.Lstat(file)
	changed := err != nil || b.inventory.Stamps[path] != disk.StampOf(file)
	if err != nil || !info.IsDir() {
		if changed {
			sorted.Work = append(sorted.Work, path)
		}
		return changed
	}
	if rebuildable.is(path) {
		sorted.Rebuildable = append(sorted.Rebuildable, path+"/")
		return false
	}
	work, built := len(sorted.Work), len(sorted.Rebuildable)
	entries, err := os.ReadDir(file)
	allWork = changed || len(entries) > 0
	for _, entry := range entries {
		allWork = b.sortPath(sorted, path+"/"+entry.Name(), rebuildable) && allWork
	}
	// Part of a repository is of no use without the rest.
	changedRepo := (changed || len(sorted.Work) > work) && disk.Exists(filepath.Join(file, ".git"))
	if !allWork && !changedRepo && err == nil {
		return false
	}
	sorted.Work, sorted.Rebuildable = append(sorted.Work[:work], path+"/"), sorted.Rebuildable[:built]
	return true
}

// Rebuildable lists all the ignored files that can be built again. It writes nothing, so it works on a full disk.
func (b *Baseline) Rebuildable(ctx context.Context, caches []string) ([]string, error) {
	frozen, err := b.frozenSettings(ctx, b.repo)
	if err != nil {
		return nil, err
	}
	ignored, err := b.repo.Git().WithIndex(b.indexFile()).Config(frozen...).
		Fields(ctx, "ls-files", "-z", "--others", "--ignored", "--exclude-standard", "--directory")
	if err != nil {
		return nil, err
	}
	forced, err := b.forceAdded(ctx, ignored)
	if err != nil {
		return nil, err
	}
	return slices.DeleteFunc(b.SortIgnored(ctx, ignored, caches).Rebuildable, func(path string) bool {
		return len(pathset.CoveredBy(forced, []string{path})) > 0 || b.tracksSinceIndex(ctx, path)
	}), nil
}
