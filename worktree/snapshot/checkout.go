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

// Each of the user's checkouts has a manifest in the state folder, which all processes share. It holds for as long
// as the checkout's index and HEAD stay as they are, and its file's time is when the last look began.

// A checkoutLook is an index that stands for a checkout's own.
type checkoutLook struct {
	*index
	head worktree.CommitID
	// state names the checkout's index and HEAD. It is "" if the index could change and keep that name.
	state string
	began time.Time
}

// openCheckout resumes from the checkout's manifest, if that holds. The scratch folder is below parent.
func openCheckout(ctx context.Context, r worktree.Repo, parent string) (*checkoutLook, error) {
	settings, err := r.ContentSettings(ctx)
	if err != nil {
		return nil, err
	}
	c := &checkoutLook{began: time.Now()}
	if c.head, err = r.Resolve(ctx, "HEAD"); err != nil {
		return nil, err
	}
	if c.index, err = newIndex(r, r.IndexFile(), parent); err != nil {
		return nil, err
	}
	c.useStamps(settings)
	if stamp := disk.StampOf(r.IndexFile()); stamps.Time(stamp.Changed).Settle() {
		c.state = fmt.Sprint(stamp, c.head)
	}
	if m := readManifest(r.ManifestFile()); m != nil && m.Index == c.state {
		// The tree is made again, since nothing keeps its objects.
		if tree, err := stagedTree(ctx, r, c.head, m.Staged); err == nil && tree == m.Tree {
			c.resume(m)
		}
	}
	return c, nil
}

// lookAndSave looks, and leaves the manifest for the next to look.
func (c *checkoutLook) lookAndSave(ctx context.Context) (status, error) {
	resumed := c.manifest
	found, err := c.lookExactly(ctx)
	if err != nil {
		return found, err
	}
	m, file := c.manifest, c.repo.ManifestFile()
	switch {
	case m == nil || c.state == "" || found.head != c.head:
		_ = os.Remove(file)
		return found, nil
	case resumed != nil:
		m.Staged = resumed.Staged
	default:
		m.Staged = found.stagedChanges
	}
	if m.Index = c.state; m.unsaved {
		m.save(file)
	}
	_ = os.Chtimes(file, c.began, c.began)
	return found, nil
}

// lastLook returns what the manifest says, if it holds and a look that began after a time has borne it out.
func (c *checkoutLook) lastLook(after time.Time) (found status, recent bool) {
	m := c.manifest
	info, err := os.Stat(c.repo.ManifestFile())
	if m == nil || m.Rules != c.rules || err != nil || !info.ModTime().After(after) {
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
// look. Its Uncommitted and Staged are not filled in.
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
		return nil, err
	}
	files.Uncommitted, files.Staged = nil, nil
	return files, nil
}
