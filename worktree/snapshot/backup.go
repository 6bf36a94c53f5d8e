package snapshot

import (
	"bytes"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/coppice/coppice/worktree"
	"github.com/coppice/coppice/worktree/internal/disk"
	"github.com/coppice/coppice/worktree/mkdir"
)

// A Backup holds the ignored files that had changed at a Mark, since no tree has them. A small file that is ignored
// by itself is copied. Any other is only linked, which costs no room, and saves it from a deletion but not an edit.
type Backup struct {
	baseline *Baseline
	mark     Mark
	dir      string
}

// Backup returns a mark's backup in a folder, which need not have been saved.
func (b *Baseline) Backup(m Mark, dir string) Backup { return Backup{b, m, dir} }

func (k Backup) paths() []string { return fromRaw(slices.Concat(k.mark.Ignored, k.mark.Inside)) }

func (k Backup) file(i int) string { return filepath.Join(k.dir, strconv.Itoa(i)) }

// Save replaces what the folder held. It passes over a file that cannot be read or linked.
func (k Backup) Save() error {
	if err := worktree.RemoveAll(k.dir); err != nil || len(k.mark.Ignored) == 0 {
		return err
	}
	if err := mkdir.All(k.dir, 0o700); err != nil {
		return err
	}
	repo := k.baseline.repo
	for i, path := range k.paths() {
		switch info, err := os.Lstat(repo.Abs(path)); {
		case err != nil, !info.Mode().IsRegular(), strings.HasSuffix(path, "/"):
		case i >= len(k.mark.Ignored), info.Size() > MaxUntrackedSize, isUnreadable(repo.Abs(path)):
			_ = os.Link(repo.Abs(path), k.file(i))
		default:
			if err := disk.CopyFile(repo.Abs(path), k.file(i)); err != nil {
				return err
			}
		}
	}
	return nil
}

// Restore puts back the files that have been deleted, and the copied ones that have been edited. It first has
// moveAway take each of the latter out of the checkout.
func (k Backup) Restore(moveAway func(path string) error) (restored []string, err error) {
	repo := k.baseline.repo
	for i, path := range k.paths() {
		saved, err := os.Lstat(k.file(i))
		if err != nil {
			continue
		}
		if now, err := repo.Lstat(path); err == nil {
			if i >= len(k.mark.Ignored) || os.SameFile(saved, now) || sameContent(k.file(i), repo.Abs(path), saved, now) {
				continue
			}
			if err := moveAway(path); err != nil {
				return restored, err
			}
		}
		if err := k.baseline.moveIn(k.file(i), path); err != nil {
			return restored, err
		}
		restored = append(restored, path)
	}
	return restored, worktree.RemoveAll(k.dir)
}

func sameContent(a, b string, infoA, infoB os.FileInfo) bool {
	if infoA.Size() != infoB.Size() || infoA.Size() > MaxUntrackedSize || !infoB.Mode().IsRegular() {
		return false
	}
	first, errA := os.ReadFile(a)
	second, errB := os.ReadFile(b)
	return errA == nil && errB == nil && bytes.Equal(first, second)
}
