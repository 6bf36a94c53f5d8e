package pool

import (
	"context"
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
	"github.com/coppice/coppice/worktree/snapshot"
)

func (p Pool) checkoutOf(spare string) worktree.Repo {
	r := p.Repo
	r.Root = filepath.Join(spare, "files")
	return r
}

func (p Pool) git(spare string) git.Git {
	return p.checkoutOf(spare).Git().WithIndex(indexOf(spare)).Config("core.sparseCheckout=false")
}

func (p Pool) make(ctx context.Context, spare string, tree worktree.TreeID) error {
	settings, err := p.settingsDigest(ctx)
	if err != nil {
		return err
	}
	if err := os.Mkdir(spare, 0o700); err != nil {
		return err
	}
	if err := os.Mkdir(filepath.Join(spare, "files"), 0o777); err != nil {
		return err
	}
	return p.checkOut(ctx, spare, note{Tree: tree, Settings: settings})
}

// checkOut writes a spare's files and note. It fails with errNoRoom if they are too large for the pool.
func (p Pool) checkOut(ctx context.Context, spare string, n note) error {
	if err := p.git(spare).Run(ctx, "read-tree", "--reset", "-u", string(n.Tree)); err != nil {
		return err
	}
	// git rereads every file that was written in the same second as the index, so write the index in the next one.
	time.Sleep(time.Until(time.Now().Truncate(time.Second).Add(time.Second + 20*time.Millisecond)))
	if err := p.git(spare).Run(ctx, "update-index", "-q", "--refresh", "--force-write-index"); err != nil {
		return err
	}
	if err := snapshot.StampSpare(ctx, p.checkoutOf(spare), indexOf(spare), n.Tree); err != nil {
		return err
	}
	if n.Bytes = worktree.SizeOf(spare, -1); n.Bytes > p.room() {
		return errNoRoom
	}
	return writeNote(spare, n)
}

// clean deletes from a spare all that is untracked or was touched in any way since it was lent, and has git write
// the missing files again. git clean would leave nested .git folders, named pipes, changed permissions, and edits
// that a filter hides.
func (p Pool) clean(ctx context.Context, spare string, tree worktree.TreeID) error {
	n, err := p.fits(ctx, spare, tree)
	if err != nil {
		return err
	}
	tracked, err := p.git(spare).Fields(ctx, "ls-files", "-z")
	if err != nil {
		return err
	}
	root := filepath.Join(spare, "files")
	if inUse(root) {
		return errStale
	}
	mode, err := p.folderMode()
	if err != nil {
		return err
	}
	if err := os.Chmod(root, mode); err != nil {
		return err
	}
	files, folders := pathset.New(tracked), pathset.Folders(tracked)
	err = filepath.WalkDir(root, func(file string, entry fs.DirEntry, err error) error {
		if err != nil || file == root {
			return err
		}
		path, touched := filepath.ToSlash(strings.TrimPrefix(file, root)[1:]), disk.StampOf(file).Changed >= n.Since
		switch {
		case entry.IsDir() && folders[path] && touched:
			return os.Chmod(file, mode)
		case entry.IsDir() && folders[path], !entry.IsDir() && files[path] && !touched:
			return nil
		case !entry.IsDir():
			return os.Remove(file)
		}
		if err := worktree.RemoveAll(file); err != nil {
			return err
		}
		return fs.SkipDir
	})
	if err != nil {
		return err
	}
	return p.checkOut(ctx, spare, note{Tree: tree, Settings: n.Settings})
}

// inUse reports whether a process, such as the user's shell, is still in a folder below root, from where it could
// write into the next task's files. Without /proc there is no telling, so the answer is yes.
func inUse(root string) bool {
	links, _ := filepath.Glob("/proc/[0-9]*/cwd")
	return len(links) == 0 || slices.ContainsFunc(links, func(link string) bool {
		cwd, _ := os.Readlink(link)
		return strings.HasPrefix(cwd+"/", root+"/")
	})
}
