package pool

import (
	"cmp"
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/coppice/coppice/worktree"
	"github.com/coppice/coppice/worktree/internal/disk"
	"github.com/coppice/coppice/worktree/internal/git"
	"github.com/coppice/coppice/worktree/internal/pathset"
)

// floor is how many spares are made unasked. The rest come back from finished tasks.
func (p Pool) floor() int { return min(p.capacity(), 2) }

// NeedsMaintenance reports whether Maintain has anything to do.
func (p Pool) NeedsMaintenance() bool {
	trash, _ := os.ReadDir(trashDir(p.Repo.StateDir))
	short := len(p.spares(ready)) < p.floor() && !disk.Exists(p.fullFile())
	return short || len(trash) > 0 || len(p.spares(used)) > 0 || p.hasUnmeasuredCache()
}

// fullFile is there once making another spare has failed, or found no room.
func (p Pool) fullFile() string { return filepath.Join(p.dir(), "full") }

// Maintain cleans the spares that came back, makes up the number and empties the trash.
func (p Pool) Maintain(ctx context.Context) error {
	defer EmptyTrash(p.Repo.StateDir)
	_, err := p.fill(ctx, p.floor())
	room := p.MaxBytes
	for _, spare := range p.spares(ready) {
		n, _ := readNote(spare)
		room -= n.Bytes
	}
	p.cullCaches(max(room, 0))
	return err
}

// Warm fills the pool with n spares, as far as MaxBytes allows, and returns how many
// it has. It keeps room for that many until it expires.
func (p Pool) Warm(ctx context.Context, n int) (int, error) {
	if rules, err := p.rules(ctx); err != nil || rules == "" {
		return 0, cmp.Or(err, errors.New("a sparse checkout has no pool"))
	}
	if err := p.open(n); err != nil {
		return 0, err
	}
	return p.fill(ctx, n)
}

func (p Pool) fill(ctx context.Context, wanted int) (int, error) {
	if p.capacity() == 0 {
		return 0, nil
	}
	unlock, err := p.Repo.LockPool(ctx)
	if err != nil {
		return 0, err
	}
	defer unlock()
	commit, err := p.Repo.Resolve(ctx, "HEAD")
	if err != nil {
		return 0, err
	}
	head, err := p.Repo.PointAt(ctx, commit)
	if err != nil {
		return 0, err
	}
	room := p.MaxBytes - p.cull(ctx, head.Tree)
	_ = os.Remove(p.fullFile())
	for returned := p.spares(used); len(returned) > 0 || len(p.spares(ready)) < wanted; returned = p.spares(used) {
		spare := p.newName(making)
		if len(returned) > 0 {
			if err = os.Rename(returned[0], spare); err == nil && p.clean(ctx, spare, head.Tree) != nil {
				trash(p.Repo.StateDir, spare)
				continue
			}
		} else {
			err = p.make(ctx, spare, head.Tree)
		}
		n, _ := p.fits(ctx, spare, head.Tree)
		fits := err == nil && n.Bytes <= room
		if fits {
			room, err = room-n.Bytes, os.Rename(spare, p.newName(ready))
		}
		if err != nil || !fits {
			trash(p.Repo.StateDir, spare)
			if err != nil || len(returned) == 0 {
				// Trying again after every task would only waste a checkout each time.
				_ = os.WriteFile(p.fullFile(), nil, 0o600)
				break
			}
		}
	}
	return len(p.spares(ready)), err
}

// cull drops what crashes left and the spares that no longer fit tree, and returns
// the size of the rest.
func (p Pool) cull(ctx context.Context, tree worktree.TreeID) (bytes int64) {
	for _, abandoned := range p.spares(making) {
		trash(p.Repo.StateDir, abandoned)
	}
	for _, loan := range p.spares(lent) {
		if disk.Exists(filepath.Join(loan, "files")) && time.Since(time.Unix(0, disk.StampOf(loan).Changed)) > time.Hour {
			trash(p.Repo.StateDir, loan)
		}
	}
	for _, spare := range p.spares(ready) {
		if n, err := p.fits(ctx, spare, tree); err == nil {
			bytes += n.Bytes
		} else if stale := p.newName(making); os.Rename(spare, stale) == nil {
			trash(p.Repo.StateDir, stale)
		}
	}
	return bytes
}

func (p Pool) git(spare string) git.Git {
	r := p.Repo
	r.Root = filepath.Join(spare, "files")
	return r.Git().Env("GIT_INDEX_FILE="+filepath.Join(spare, "index")).Config("core.splitIndex=false", "core.sparseCheckout=false")
}

func (p Pool) make(ctx context.Context, spare string, tree worktree.TreeID) error {
	rules, err := p.rules(ctx)
	if err != nil || rules == "" {
		return errors.Join(errStale, err)
	}
	if err := errors.Join(os.Mkdir(spare, 0o700), os.Mkdir(filepath.Join(spare, "files"), 0o777)); err != nil {
		return err
	}
	return p.checkOut(ctx, spare, note{Tree: tree, Rules: rules})
}

func (p Pool) checkOut(ctx context.Context, spare string, n note) error {
	if err := p.git(spare).Run(ctx, "read-tree", "--reset", "-u", string(n.Tree)); err != nil {
		return err
	}
	// git reads again every file that is as new as its index, until that is a second newer.
	time.Sleep(time.Until(time.Now().Truncate(time.Second).Add(time.Second + 20*time.Millisecond)))
	if err := p.git(spare).Run(ctx, "update-index", "-q", "--refresh", "--force-write-index"); err != nil {
		return err
	}
	n.Bytes = disk.SizeOf(spare, -1)
	return writeNote(spare, n)
}

// clean deletes all that is not a tracked file or was touched in any way since it
// was lent, and has git write those files again. git clean would leave nested .git
// folders, named pipes, permissions, and edits that a filter hides.
func (p Pool) clean(ctx context.Context, spare string, tree worktree.TreeID) error {
	n, err := p.fits(ctx, spare, tree)
	if err != nil {
		return err
	}
	tracked, err := p.git(spare).Fields(ctx, "ls-files", "-z")
	if err != nil {
		return err
	}
	root, probe := filepath.Join(spare, "files"), filepath.Join(spare, "probe")
	if occupied(root) {
		return errStale
	}
	// A new folder shows the mode that git would give one.
	_ = os.Mkdir(probe, 0o777)
	fresh, err := os.Stat(probe)
	if err != nil {
		return err
	}
	if err := errors.Join(os.Remove(probe), os.Chmod(root, fresh.Mode())); err != nil {
		return err
	}
	files, folders := pathset.New(tracked), pathset.Set{}
	for _, path := range tracked {
		for parent := range pathset.Ancestors(path) {
			folders[parent] = true
		}
	}
	err = filepath.WalkDir(root, func(file string, entry fs.DirEntry, err error) error {
		if err != nil || file == root {
			return err
		}
		path, touched := filepath.ToSlash(strings.TrimPrefix(file, root)[1:]), disk.StampOf(file).Changed >= n.Since
		switch {
		case entry.IsDir() && folders[path] && touched:
			return os.Chmod(file, fresh.Mode())
		case entry.IsDir() && folders[path], !entry.IsDir() && files[path] && !touched:
			return nil
		case !entry.IsDir():
			return os.Remove(file)
		}
		return cmp.Or(disk.RemoveAll(file), fs.SkipDir)
	})
	if err != nil {
		return err
	}
	return p.checkOut(ctx, spare, note{Tree: tree, Rules: n.Rules})
}

// occupied reports whether a process, such as the user's shell, is still in a folder
// below root, and would write into the next task. Without /proc it cannot say no.
func occupied(root string) bool {
	links, _ := filepath.Glob("/proc/[0-9]*/cwd")
	return len(links) == 0 || slices.ContainsFunc(links, func(link string) bool {
		cwd, _ := os.Readlink(link)
		return strings.HasPrefix(cwd+"/", root+"/")
	})
}
