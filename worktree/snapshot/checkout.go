package snapshot

import (
	"context"
	"fmt"
	"os"
	"slices"
	"time"

	"github.com/coppice/coppice/worktree"
	"github.com/coppice/coppice/worktree/internal/disk"
	"github.com/coppice/coppice/worktree/internal/pathset"
	"github.com/coppice/coppice/worktree/internal/stamps"
)

// Each of the user's checkouts has a manifest in the state folder, which all processes share. Its file's time is when
// the last look began.

// A checkoutLook is an index that stands for a checkout's own.
type checkoutLook struct {
	*index
	// head and staged make up the index's tree.
	head   worktree.CommitID
	staged []worktree.Change
	// stamp is that of the checkout's index, if it is settled.
	stamp   disk.Stamp
	settled bool
	began   time.Time
}

// openCheckout resumes from the checkout's manifest, if it can. The scratch folder is below parent.
func openCheckout(ctx context.Context, r worktree.Repo, parent string) (*checkoutLook, error) {
	settings, err := r.ContentSettings(ctx)
	if err != nil {
		return nil, err
	}
	c := &checkoutLook{began: time.Now(), stamp: disk.StampOf(r.IndexFile())}
	c.settled = stamps.Time(c.stamp.Changed).Settle()
	if c.head, err = r.Resolve(ctx, "HEAD"); err != nil {
		return nil, err
	}
	if c.index, err = newIndex(r, r.IndexFile(), parent); err != nil {
		return nil, err
	}
	c.useStamps(settings)
	version, _ := indexHeader(r)
	c.maySkipFiles = version > 2
	if m := readManifest(r.ManifestFile()); m != nil && c.settled && c.retrack(ctx, m) {
		c.resume(m)
		c.staged = m.Staged
	}
	return c, nil
}

// retrack brings a manifest's tree in line with the checkout's index and HEAD, and reports whether it could.
func (c *checkoutLook) retrack(ctx context.Context, m *manifest) bool {
	if m.Index != c.stamp || m.Head != c.head {
		var plain bool
		if m.Staged, plain = c.repo.PlainStagedChanges(ctx, c.head); !plain {
			return false
		}
		m.unsaved = true
	}
	// Even the same tree is made again, since nothing keeps its objects.
	tree, err := stagedTree(ctx, c.repo, c.head, m.Staged)
	if err != nil {
		return false
	}
	const quickerThanAScan = 500
	changes, err := c.repo.Changes(ctx, m.Tree, tree)
	m.Tree, m.retracked = tree, worktree.PathsOf(changes)
	return err == nil && len(changes) <= quickerThanAScan && len(worktree.Overlap(m.retracked, m.Ignored)) == 0 &&
		!slices.ContainsFunc(changes, func(c worktree.Change) bool { return c.Submodule() != c.WasSubmodule() })
}

// lookAndSave looks, and leaves the manifest for the next to look.
func (c *checkoutLook) lookAndSave(ctx context.Context) (status, error) {
	found, err := c.lookExactly(ctx)
	if err != nil {
		return found, err
	}
	m, file, sameHead := c.manifest, c.repo.ManifestFile(), found.head == c.head
	if c.fileHoldsTree { // it was a full scan
		c.head, c.staged = found.head, found.stagedChanges
	} else {
		found.staged = worktree.PathsOf(c.staged)
	}
	if m == nil || !c.settled || !sameHead {
		_ = os.Remove(file)
		return found, nil
	}
	if m.Head, m.Staged, m.Index = c.head, c.staged, c.stamp; m.unsaved {
		m.save(file)
	}
	_ = os.Chtimes(file, c.began, c.began)
	return found, nil
}

// lastLook returns the manifest's status, if that is still valid and comes from a look that began after the given time.
func (c *checkoutLook) lastLook(after time.Time) (found status, recent bool) {
	m := c.manifest
	info, err := os.Stat(c.repo.ManifestFile())
	if m == nil || m.unsaved || m.Rules != c.rules || err != nil || !info.ModTime().After(after) {
		return found, false
	}
	return status{changed: m.Changed, untracked: m.Untracked, ignored: m.Ignored}, true
}

// lookExactly is look, but it reads the touched files to see which have changed. It stores none of them.
func (ix *index) lookExactly(ctx context.Context) (status, error) {
	found, err := ix.look(ctx)
	if err != nil || len(found.touched) == 0 {
		return found, err
	}
	changes, err := ix.changesOnDisk(ctx, found.touched, "--info-only")
	found.changed, found.touched = pathset.Union(found.changed, worktree.PathsOf(changes)), nil
	ix.manifest.Changed = slices.Clone(found.changed)
	return found, err
}

// Look is ReadFiles for one of the user's checkouts, with git's work in step with what has changed since the last
// look.
func Look(ctx context.Context, r worktree.Repo, private ...string) (*Files, error) {
	if !disk.Exists(r.Root) {
		return nil, fmt.Errorf("there is no checkout at %q", r.Root)
	}
	c, err := openCheckout(ctx, r, r.StateDir)
	if err != nil {
		return nil, err
	}
	files, err := c.files(ctx, c.lookAndSave, private)
	if err != nil {
		c.close()
	}
	return files, err
}
