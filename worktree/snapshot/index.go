package snapshot

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/coppice/coppice/worktree"
	"github.com/coppice/coppice/worktree/internal/disk"
	"github.com/coppice/coppice/worktree/internal/git"
)

// An index says which files of a checkout count as tracked, and how they were. It stands for a private copy of a git
// index, so that snapshots neither change nor lock the one that a person or an agent is using. That file is as large
// as the checkout, so it is copied and brought up to date only when git must see all of it.
type index struct {
	repo worktree.Repo
	// git names the private file, which must be loaded before a command reads it.
	git git.Git
	// settings are git's content settings. rules is their digest for a manifest, or "" if there is to be none.
	settings map[string]string
	rules    string

	// tree is what the index holds; "" while only the file knows.
	tree       worktree.TreeID
	submodules []string
	manifest   *manifest

	// source is the file to copy, and dir the scratch folder that has the copy.
	source, dir string
	// fileHoldsTree is false while the file is behind. mayHideEdits says that it may still have a person's flags.
	fileHoldsTree, mayHideEdits bool
	// skipsFiles says that it has files which git is told not to look for on disk.
	// maySkipFiles says that the checkout's own index is of a version that can have those.
	skipsFiles, maySkipFiles bool
}

// newIndex returns the index that a file holds. Its scratch folder is below parent.
func newIndex(r worktree.Repo, source, parent string) (*index, error) {
	dir, err := disk.Scratch(parent)
	if err != nil {
		return nil, err
	}
	ix := &index{repo: r, source: source, dir: dir, fileHoldsTree: true, mayHideEdits: source == r.IndexFile()}
	ix.git = r.Git().WithIndex(ix.file())
	return ix, nil
}

// useStamps makes each look leave a manifest for the next.
func (ix *index) useStamps(settings map[string]string) {
	ix.settings, ix.rules = settings, rulesDigest(ix.repo, settings)
}

// resume takes the index to hold a manifest's tree, whatever its file has.
func (ix *index) resume(m *manifest) {
	ix.manifest, ix.tree, ix.submodules, ix.fileHoldsTree = m, m.Tree, m.Submodules, false
}

// leaveFileBehind marks the private file as out of date. catchUp rewrites it from the tree when it is next needed.
func (ix *index) leaveFileBehind() { ix.fileHoldsTree = false }

func (ix *index) file() string { return filepath.Join(ix.dir, "index") }

func (ix *index) close() { _ = os.RemoveAll(ix.dir) }

// copyFile makes the private file, if it has not been made.
func (ix *index) copyFile() error {
	if ix.source == "" {
		return nil
	}
	if err := disk.CopyFile(ix.source, ix.file()); err != nil && disk.Exists(ix.source) {
		return fmt.Errorf("copy the index: %w", err)
	}
	ix.source = ""
	return nil
}

// catchUp makes the private file hold the tree.
func (ix *index) catchUp(ctx context.Context) error {
	if err := ix.copyFile(); err != nil || ix.fileHoldsTree {
		return err
	}
	// This keeps what git knows of the files that are the same in both.
	err := ix.git.Run(ctx, "read-tree", "--reset", "-i", string(ix.tree))
	ix.fileHoldsTree = err == nil
	return err
}

// load readies the private file for git.
func (ix *index) load(ctx context.Context) error {
	if err := ix.catchUp(ctx); err != nil || !ix.mayHideEdits {
		return err
	}
	_, err := ix.uncoverEdits(ctx)
	return err
}

// checkOut has git write a tree's files, by a command that also puts the tree in the file.
func (ix *index) checkOut(ctx context.Context, tree worktree.TreeID, write func() error) error {
	if err := ix.load(ctx); err != nil {
		return err
	}
	if err := write(); err != nil {
		return err
	}
	ix.tree = tree
	ix.followCheckOut(ctx)
	return nil
}

func updateIndex(ctx context.Context, g git.Git, paths []string, flags ...string) error {
	if len(paths) == 0 {
		return nil
	}
	args := slices.Concat([]string{"update-index"}, flags, []string{"-z", "--stdin"})
	_, stderr, err := g.StdinFields(paths).Capture(ctx, args...)
	if err == nil && strings.Contains(stderr, "Ignoring path") {
		return fmt.Errorf("git cannot store a name like this: %s", stderr)
	}
	return err
}
