package snapshot

import (
	"bytes"
	"context"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/go-git/go-git/v5/plumbing"
	"github.com/go-git/go-git/v5/plumbing/filemode"
	gitindex "github.com/go-git/go-git/v5/plumbing/format/index"

	"github.com/coppice/coppice/worktree"
	"github.com/coppice/coppice/worktree/internal/disk"
	"github.com/coppice/coppice/worktree/internal/git"
	"github.com/coppice/coppice/worktree/internal/pathset"
)

// stage makes the index agree with the disk on paths, and returns its tree.
func (ix *index) stage(ctx context.Context, paths []string) (tree worktree.TreeID, err error) {
	if len(paths) == 0 && ix.manifest != nil {
		return ix.tree, nil
	}
	if ix.fileHoldsTree {
		tree, err = ix.stageInFile(ctx, paths)
	} else {
		var changes []worktree.Change
		if changes, err = ix.changesOnDisk(ctx, paths); err == nil {
			tree, err = ix.repo.EditTree(ctx, ix.tree, changes)
		}
	}
	if err != nil {
		return "", err
	}
	ix.tree, ix.manifest = tree, ix.manifest.staged(paths, tree)
	return tree, nil
}

func (ix *index) stageInFile(ctx context.Context, paths []string) (worktree.TreeID, error) {
	present, gone, err := ix.sortByPresence(paths)
	if err != nil {
		return "", err
	}
	if err := ix.load(ctx); err != nil {
		return "", err
	}
	if err := updateIndex(ctx, ix.git, gone, "--force-remove"); err != nil {
		return "", err
	}
	if err := ix.store(ctx, ix.git, present); err != nil {
		return "", err
	}
	tree, err := ix.git.WriteTree(ctx)
	return worktree.TreeID(tree), err
}

// store puts files in g's index as they are on disk. The large ones go by themselves, since git loses the pack that
// it writes them to if it is flushing small ones in a batch.
func (ix *index) store(ctx context.Context, g git.Git, files []string, flags ...string) error {
	var small, large []string
	for _, file := range files {
		if disk.StampOf(ix.repo.Abs(file)).Size > git.LargeFile {
			large = append(large, file)
		} else {
			small = append(small, file)
		}
	}
	flags = append(flags, "--add", "--replace", "--remove")
	if err := updateIndex(ctx, g, small, flags...); err != nil {
		return err
	}
	return updateIndex(ctx, g.Config("core.fsyncMethod=fsync"), large, flags...)
}

func (ix *index) sortByPresence(paths []string) (present, gone []string, err error) {
	for _, path := range paths {
		info, err := ix.repo.Lstat(path)
		switch {
		case disk.IsGone(err):
			gone = append(gone, path)
		case err != nil:
			return nil, nil, err
		case info.Mode().IsRegular(), info.Mode()&fs.ModeSymlink != 0, info.IsDir() && slices.Contains(ix.submodules, path):
			present = append(present, path)
		default:
			gone = append(gone, path)
		}
	}
	return present, gone, nil
}

// entriesAt returns what the tree has at those of paths that are no folders, with nothing known of the files on disk.
func (ix *index) entriesAt(ctx context.Context, paths []string) (map[string]*gitindex.Entry, error) {
	objects := ix.repo.Reader(ctx)
	defer objects.Close()
	entries := map[string]*gitindex.Entry{}
	for _, path := range paths {
		entry, err := objects.Entry(ix.tree, path)
		if err != nil {
			return nil, err
		}
		if entry.Mode != filemode.Empty && entry.Mode != filemode.Dir {
			entries[path] = &gitindex.Entry{Name: path, Mode: entry.Mode, Hash: plumbing.NewHash(entry.ID)}
		}
	}
	return entries, nil
}

// changesOnDisk has git store some files, and returns how they differ from the tree. git gets an index of those
// paths alone, since it takes modes and line endings from their old entries.
func (ix *index) changesOnDisk(ctx context.Context, paths []string, flags ...string) ([]worktree.Change, error) {
	present, _, err := ix.sortByPresence(paths)
	if err != nil {
		return nil, err
	}
	before, err := ix.entriesAt(ctx, paths)
	if err != nil {
		return nil, err
	}
	small := &gitindex.Index{Version: 2}
	for _, path := range pathset.Union(present) {
		if entry := before[path]; entry != nil {
			small.Entries = append(small.Entries, entry)
		}
	}
	if len(present) > 0 {
		if small, err = ix.updateSmall(ctx, small, present, flags); err != nil {
			return nil, err
		}
	}
	var changes []worktree.Change
	for _, now := range small.Entries {
		if was := before[now.Name]; was == nil || was.Mode != now.Mode || was.Hash != now.Hash {
			changes = append(changes, changeTo(now))
		}
		delete(before, now.Name)
	}
	var deletions []worktree.Change
	for path := range before {
		deletions = append(deletions, changeTo(&gitindex.Entry{Name: path}))
	}
	return append(deletions, changes...), nil
}

func changeTo(entry *gitindex.Entry) worktree.Change {
	return worktree.Change{Path: entry.Name, NewMode: fmt.Sprintf("%06o", entry.Mode), NewID: entry.Hash.String()}
}

func (ix *index) updateSmall(ctx context.Context, small *gitindex.Index, paths, flags []string) (*gitindex.Index, error) {
	var encoded bytes.Buffer
	if err := gitindex.NewEncoder(&encoded).Encode(small); err != nil {
		return nil, err
	}
	file := filepath.Join(ix.dir, "small")
	if err := os.WriteFile(file, encoded.Bytes(), 0o600); err != nil {
		return nil, err
	}
	// With any other time, git would read back a new link's object, and die if another process had just stored that.
	if err := os.Chtimes(file, time.Time{}, time.Unix(0, 0)); err != nil {
		return nil, err
	}
	g := ix.git.WithIndex(file).Config("index.skipHash=false")
	if err := ix.store(ctx, g, paths, flags...); err != nil {
		return nil, err
	}
	written, err := os.ReadFile(file)
	if err != nil {
		return nil, err
	}
	small = &gitindex.Index{}
	return small, gitindex.NewDecoder(bytes.NewReader(written)).Decode(small)
}
