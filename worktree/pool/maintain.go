package pool

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"time"

	"github.com/coppice/coppice/worktree"
	"github.com/coppice/coppice/worktree/internal/disk"
)

// minSpares is how many spares Maintain makes. The rest come back from finished tasks.
func (p Pool) minSpares() int { return min(p.capacity(), 2) }

// NeedsMaintenance reports whether Maintain has anything to do.
func (p Pool) NeedsMaintenance() bool {
	trash, _ := os.ReadDir(trashDir(p.Repo.StateDir))
	short := len(p.folders(ready)) < p.minSpares() && !disk.Exists(p.fullFile())
	return short || len(trash) > 0 || len(p.folders(used)) > 0 || p.hasUnmeasuredCache()
}

// fullFile exists after making a spare has failed or found no room. Trying again after every task would waste a
// checkout each time.
func (p Pool) fullFile() string { return filepath.Join(p.dir(), "full") }

// Maintain cleans the spares that came back, makes new ones if there are too few, and empties the trash.
func (p Pool) Maintain(ctx context.Context) error {
	defer EmptyTrash(p.Repo.StateDir)
	err := p.fill(ctx, p.minSpares())
	p.dropCaches(max(p.room(), 0))
	return err
}

// Warm fills the pool with n spares, as far as MaxBytes allows, and returns how many
// it has. It keeps room for that many until it expires.
func (p Pool) Warm(ctx context.Context, n int) (int, error) {
	if _, err := p.settingsDigest(ctx); err != nil {
		return 0, err
	}
	if err := p.open(n); err != nil {
		return 0, err
	}
	err := p.fill(ctx, n)
	return len(p.folders(ready)), err
}

var errNoRoom = errors.New("the pool has no room for another spare")

func (p Pool) fill(ctx context.Context, wanted int) error {
	if p.capacity() == 0 {
		return nil
	}
	unlock, err := p.Repo.LockPool(ctx)
	if err != nil {
		return err
	}
	defer unlock()
	commit, err := p.Repo.Resolve(ctx, "HEAD")
	if err != nil {
		return err
	}
	head, err := p.Repo.PointAt(ctx, commit)
	if err != nil {
		return err
	}
	p.dropStale(ctx, head.Tree)
	_ = os.Remove(p.fullFile())
	for len(p.folders(used)) > 0 || len(p.folders(ready)) < wanted {
		if err := p.prepareSpare(ctx, head.Tree); err != nil {
			_ = os.WriteFile(p.fullFile(), nil, 0o600)
			if errors.Is(err, errNoRoom) {
				return nil
			}
			return err
		}
	}
	return nil
}

// prepareSpare cleans a spare that came back, or drops it if that fails. If none came back, it makes a new one.
func (p Pool) prepareSpare(ctx context.Context, tree worktree.TreeID) error {
	spare := p.newName(making)
	defer p.trash(spare)
	if returned := p.folders(used); len(returned) > 0 {
		if err := os.Rename(returned[0], spare); err != nil {
			return err
		}
		if p.clean(ctx, spare, tree) != nil {
			return nil // a new spare can take its place
		}
	} else if err := p.make(ctx, spare, tree); err != nil {
		return err
	}
	return os.Rename(spare, p.newName(ready))
}

// room is what the ready spares leave of MaxBytes.
func (p Pool) room() int64 {
	room := p.MaxBytes
	for _, spare := range p.folders(ready) {
		n, _ := readNote(spare)
		room -= n.Bytes
	}
	return room
}

// dropStale drops what crashes left, and the spares that no longer fit tree.
func (p Pool) dropStale(ctx context.Context, tree worktree.TreeID) {
	for _, abandoned := range p.folders(making) {
		p.trash(abandoned)
	}
	for _, dir := range p.folders(lent) {
		// A lent spare has its files for only a moment, while it is claimed or returned.
		if disk.Exists(filepath.Join(dir, "files")) && time.Since(time.Unix(0, disk.StampOf(dir).Changed)) > time.Hour {
			p.trash(dir)
		}
	}
	for _, spare := range p.folders(ready) {
		if _, err := p.fits(ctx, spare, tree); err != nil {
			p.drop(spare)
		}
	}
}

// drop renames a folder before it deletes it, so that no other process can claim it half deleted.
func (p Pool) drop(dir string) {
	if dropped := p.newName(making); os.Rename(dir, dropped) == nil {
		p.trash(dropped)
	}
}
