package snapshot

import (
	"context"
	"fmt"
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
	// Staged lists what differed between HEAD and the index.
	Staged []string
	// Unmerged lists the files that had unresolved conflicts.
	Unmerged []string
	// Ignored, Oversized and Repos list what Tree leaves out: ignored files and
	// folders (these end in a slash), large untracked files, and untracked
	// repositories.
	Ignored, Oversized, Repos []string
	// Private paths enter no snapshot, now or after a baseline, unless git tracks them.
	Private []string

	index      *index
	submodules []string
}

// ReadFiles snapshots the checkout. Its files and its index stay as they are.
func ReadFiles(ctx context.Context, r worktree.Repo, private ...string) (*Files, error) {
	if r.Root == "" || !disk.Exists(r.Root) {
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
	found, submodules, err := ix.unmaskAndScan(ctx, "dirty")
	if err == nil {
		found, err = ix.complete(ctx, found, submodules)
	}
	if err != nil {
		return nil, err
	}
	f := &Files{
		Head: found.head, Ignored: found.ignored, Repos: found.repos, Private: private, index: ix, submodules: submodules,
		Uncommitted: pathset.Union(found.staged, found.changed, found.untracked), Staged: found.staged, Unmerged: found.unmerged,
	}
	paths, hidden := slices.Clone(found.changed), pathset.New(private)
	for _, path := range found.untracked {
		if hidden.Covers(path) {
			f.Ignored = append(f.Ignored, path)
		} else if info, err := os.Lstat(ix.repo.Abs(path)); err == nil && info.Size() > MaxUntrackedSize {
			f.Oversized = append(f.Oversized, path)
		} else {
			paths = append(paths, path)
		}
	}
	f.Tree, err = ix.stage(ctx, paths, submodules)
	return f, err
}

// Include puts paths in Tree as they are on disk, even ignored or oversized ones.
func (f *Files) Include(ctx context.Context, paths []string) (err error) {
	if missing := pathset.CoveredBy(paths, slices.Concat(f.Ignored, f.Oversized)); len(missing) > 0 {
		f.Tree, err = f.index.stage(ctx, missing, f.submodules)
	}
	return err
}

// ChangedSubmodules lists those that have edits, or another commit than the index has.
func (f *Files) ChangedSubmodules(ctx context.Context) ([]string, error) {
	if len(f.submodules) == 0 {
		return nil, nil
	}
	return f.index.repo.Git().Fields(ctx, append([]string{"diff-files", "-z", "--name-only", "--ignore-submodules=none", "--"}, f.submodules...)...)
}

// Ignores reports whether path is ignored, or lies in an ignored folder.
func (f *Files) Ignores(path string) bool { return pathset.New(f.Ignored).Covers(path) }

// Close frees the snapshot's scratch files. Its tree stays in the repository.
func (f *Files) Close() { f.index.close() }

// Apply turns the working files into tree and leaves the user's index alone. If
// a file that must change was edited since the snapshot, nothing is written.
func (f *Files) Apply(ctx context.Context, tree worktree.TreeID) error {
	// With no index to hold it, a file outside a sparse cone must go to disk too.
	err := f.index.git.Config("core.sparseCheckout=false").CheckOut(ctx, string(f.Tree), string(tree))
	if err == nil {
		f.Tree = tree
	}
	return err
}
