package snapshot

import (
	"context"
	"fmt"
	"os"
	"slices"

	"github.com/coppice/coppice/worktree"
	"github.com/coppice/coppice/worktree/internal/disk"
	"github.com/coppice/coppice/worktree/internal/git"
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

// ReadFiles snapshots a checkout by a full scan, and leaves its files and its index as they are. See Files.Private
// for private.
func ReadFiles(ctx context.Context, r worktree.Repo, private ...string) (*Files, error) {
	if !disk.Exists(r.Root) {
		return nil, fmt.Errorf("there is no checkout at %q", r.Root)
	}
	ix, err := newIndex(r, r.IndexFile(), r.StateDir)
	if err != nil {
		return nil, err
	}
	return ix.filesOrClose(ctx, private)
}

func (ix *index) filesOrClose(ctx context.Context, private []string) (*Files, error) {
	files, err := ix.files(ctx, ix.look, private)
	if err != nil {
		ix.close()
	}
	return files, err
}

// files stages what look finds.
func (ix *index) files(ctx context.Context, look func(context.Context) (status, error), private []string) (*Files, error) {
	found, err := look(ctx)
	if err != nil {
		return nil, fmt.Errorf("snapshot %s: %w", ix.repo.Root, err)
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
	if f.Tree, err = ix.stage(ctx, slices.Concat(changed, found.touched, f.Untracked)); err != nil {
		return nil, fmt.Errorf("snapshot %s: %w", ix.repo.Root, err)
	}
	return f, nil
}

// Refresh reads the files again. All that Tree had counts as tracked.
func (f *Files) Refresh(ctx context.Context, private ...string) error {
	now, err := f.index.files(ctx, f.index.look, private)
	if err != nil {
		return err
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
	return f.index.changedSubmodules(ctx)
}

func (ix *index) changedSubmodules(ctx context.Context) ([]string, error) {
	if len(ix.submodules) == 0 {
		return nil, nil
	}
	return ix.repo.Git().Fields(ctx,
		append([]string{"diff-files", "-z", "--name-only", "--ignore-submodules=none", "--"}, ix.submodules...)...)
}

// Ignores reports whether path is ignored, or lies in an ignored folder.
func (f *Files) Ignores(path string) bool { return pathset.New(f.Ignored).Covers(path) }

// Close frees the snapshot's scratch files. Its tree stays in the repository.
func (f *Files) Close() { f.index.close() }

// Apply turns the working files into tree and leaves the user's index alone. If
// a file that must change was edited since the snapshot, nothing is written.
func (f *Files) Apply(ctx context.Context, tree worktree.TreeID) error {
	g := f.gitForWriting()
	if err := f.index.checkOut(ctx, tree, func() error { return g.CheckOut(ctx, string(f.Tree), string(tree)) }); err != nil {
		return err
	}
	f.Tree = tree
	return nil
}

// Land is Apply for a checkout of the user's. It writes through the checkout's stage, which the caller settles.
func (f *Files) Land(ctx context.Context, tree worktree.TreeID) error {
	r := f.index.repo
	if err := f.index.load(ctx); err != nil {
		return err
	}
	return r.Stage(r.StageName()).Write(ctx, worktree.WriteRequest{From: f.Tree, To: tree, Index: f.gitForWriting()})
}

// gitForWriting also writes the files outside a sparse checkout, since the user's index will not hold the change.
func (f *Files) gitForWriting() git.Git { return f.index.git.Config("core.sparseCheckout=false") }

// Overwrite is Apply for a worktree that nobody works in yet, so that a failure may leave it half written.
func (f *Files) Overwrite(ctx context.Context, tree worktree.TreeID) error {
	ix := f.index
	err := ix.checkOut(ctx, tree, func() error { return ix.git.Run(ctx, "read-tree", "--reset", "-u", string(tree)) })
	if err != nil {
		return err
	}
	f.Tree = tree
	_, err = ix.uncoverEdits(ctx) // to note the tree's submodules
	return err
}
