package snapshot

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"slices"

	"github.com/coppice/coppice/worktree"
	"github.com/coppice/coppice/worktree/internal/disk"
	"github.com/coppice/coppice/worktree/internal/pathset"
)

// MaxUntrackedSize is the size in bytes above which an untracked file of the
// user's stays out of a snapshot, and so out of their object store.
const MaxUntrackedSize = 10 << 20

// Files is a checkout's working files at one moment. It must be closed.
type Files struct {
	// Head is the commit that was checked out; "" if there is none yet.
	Head worktree.CommitID
	// Tree holds the tracked and untracked files as they were on disk.
	Tree worktree.TreeID
	// Uncommitted lists what was staged, modified or untracked.
	Uncommitted []string
	// Untracked lists the files of Tree that the index lacked.
	Untracked []string
	// Staged lists what differed between HEAD and the index.
	Staged []string
	// Unmerged lists the files that had unresolved conflicts.
	Unmerged []string
	// Ignored, Oversized and Repos list what Tree leaves out: ignored files and
	// folders (these end in a slash), large untracked files, and untracked
	// repositories.
	Ignored, Oversized, Repos []string
	// Unreadable lists the files that Tree has as the index does, or lacks, because they could not be read. The
	// untracked ones are in Oversized too. ReadErrors is what git said of such folders.
	Unreadable, ReadErrors []string
	// Private paths stay out of this and every later snapshot, whatever the ignore rules say, unless git tracks
	// them.
	Private []string

	index *index
}

// ReadFiles snapshots a checkout, and leaves its files and its index as they are. See Files.Private for private.
func ReadFiles(ctx context.Context, r worktree.Repo, private ...string) (*Files, error) {
	if !disk.Exists(r.Root) {
		return nil, fmt.Errorf("there is no checkout at %q", r.Root)
	}
	ix, err := copyIndex(r, r.IndexFile())
	if err != nil {
		return nil, err
	}
	files, err := ix.files(ctx, private)
	if err != nil {
		ix.close()
		return nil, fmt.Errorf("snapshot %s: %w", r.Root, err)
	}
	return files, nil
}

func (ix *index) files(ctx context.Context, private []string) (*Files, error) {
	found, err := ix.clearFlagsAndScan(ctx, "dirty")
	if err != nil {
		return nil, err
	}
	if err := ix.scanReplacedFiles(ctx, &found); err != nil {
		return nil, err
	}
	f := &Files{
		Head: found.head, Ignored: found.ignored, Repos: found.repos, Private: private, index: ix,
		Uncommitted: pathset.Union(found.staged, found.changed, found.untracked),
		Staged:      found.staged, Unmerged: found.unmerged, ReadErrors: found.readErrors,
	}
	for _, path := range slices.Concat(found.changed, found.untracked) {
		if isUnreadable(ix.repo.Abs(path)) {
			f.Unreadable = append(f.Unreadable, path)
		}
	}
	hidden, unreadable := pathset.New(private), pathset.New(f.Unreadable)
	for _, path := range found.untracked {
		info, err := os.Lstat(ix.repo.Abs(path))
		switch {
		case hidden.Covers(path):
			f.Ignored = append(f.Ignored, path)
		case unreadable[path], err == nil && info.Size() > MaxUntrackedSize:
			f.Oversized = append(f.Oversized, path)
		default:
			f.Untracked = append(f.Untracked, path)
		}
	}
	changed := slices.DeleteFunc(found.changed, func(path string) bool { return unreadable[path] })
	f.Tree, err = ix.stage(ctx, slices.Concat(changed, f.Untracked))
	return f, err
}

func isUnreadable(file string) bool {
	info, err := os.Lstat(file)
	if err != nil || !info.Mode().IsRegular() {
		return errors.Is(err, fs.ErrPermission)
	}
	opened, err := os.Open(file)
	if err != nil {
		return errors.Is(err, fs.ErrPermission)
	}
	_ = opened.Close()
	return false
}

// Refresh reads the files again. All that Tree had counts as tracked.
func (f *Files) Refresh(ctx context.Context, private ...string) error {
	f.index.submodules = nil
	now, err := f.index.files(ctx, private)
	if err != nil {
		return fmt.Errorf("snapshot %s: %w", f.index.repo.Root, err)
	}
	*f = *now
	return nil
}

// Include puts paths in Tree as they are on disk, even ignored or oversized ones.
func (f *Files) Include(ctx context.Context, paths []string) (err error) {
	if missing := pathset.CoveredBy(paths, slices.Concat(f.Ignored, f.Oversized)); len(missing) > 0 {
		f.Tree, err = f.index.stage(ctx, missing)
	}
	return err
}

// ChangedSubmodules lists the submodules that have edits, or are at another commit than the index has.
func (f *Files) ChangedSubmodules(ctx context.Context) ([]string, error) {
	if len(f.index.submodules) == 0 {
		return nil, nil
	}
	return f.index.repo.Git().Fields(ctx,
		append([]string{"diff-files", "-z", "--name-only", "--ignore-submodules=none", "--"}, f.index.submodules...)...)
}

// Ignores reports whether path is ignored, or lies in an ignored folder.
func (f *Files) Ignores(path string) bool { return pathset.New(f.Ignored).Covers(path) }

// Close frees the snapshot's scratch files. Its tree stays in the repository.
func (f *Files) Close() { f.index.close() }

// Apply turns the working files into tree and leaves the user's index alone. If
// a file that must change was edited since the snapshot, nothing is written.
func (f *Files) Apply(ctx context.Context, tree worktree.TreeID) error {
	// The user's index will not hold the change, so a file outside a sparse checkout must be written too.
	g := f.index.git.Config("core.sparseCheckout=false")
	if err := g.CheckOut(ctx, string(f.Tree), string(tree)); err != nil {
		return err
	}
	f.Tree = tree
	return nil
}

// Overwrite is Apply for a worktree that nobody works in yet, so that a failure may leave it half written.
func (f *Files) Overwrite(ctx context.Context, tree worktree.TreeID) error {
	if err := f.index.git.Run(ctx, "read-tree", "--reset", "-u", string(tree)); err != nil {
		return err
	}
	f.Tree, f.index.submodules = tree, nil
	_, err := f.index.clearFlags(ctx) // to note the tree's submodules
	return err
}
