package snapshot

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"github.com/coppice/coppice/worktree"
	"github.com/coppice/coppice/worktree/internal/disk"
	"github.com/coppice/coppice/worktree/internal/git"
)

// An index is a private copy of a git index. Snapshots are staged in one, so
// they neither change nor lock the index that a person or an agent is using.
type index struct {
	repo       worktree.Repo
	git        git.Git
	dir        string
	submodules []string
}

func copyIndex(r worktree.Repo, source string) (*index, error) {
	return copyIndexBelow(r, source, r.StateDir)
}

func copyIndexBelow(r worktree.Repo, source, parent string) (*index, error) {
	dir, err := disk.Scratch(parent)
	if err != nil {
		return nil, err
	}
	ix := &index{repo: r, dir: dir}
	ix.git = r.Git().WithIndex(ix.file())
	if err := disk.CopyFile(source, ix.file()); err != nil && disk.Exists(source) {
		ix.close()
		return nil, fmt.Errorf("copy the index: %w", err)
	}
	return ix, nil
}

func (ix *index) file() string { return filepath.Join(ix.dir, "index") }

func (ix *index) close() { _ = os.RemoveAll(ix.dir) }

// clearFlags clears the assume-unchanged and skip-worktree flags, which hide a file's edits from git, and notes
// the submodules. A skipped file that is absent keeps its flag, since it was not deleted.
func (ix *index) clearFlags(ctx context.Context) (cleared bool, err error) {
	entries, err := ix.git.Fields(ctx, "ls-files", "-z", "--stage", "-v")
	if err != nil {
		return false, err
	}
	flagged := map[string][]string{}
	for _, entry := range entries {
		about, path, _ := strings.Cut(entry, "\t")
		tag := about[0]
		if strings.HasPrefix(about[2:], git.GitlinkMode) {
			ix.submodules = append(ix.submodules, path)
		}
		if tag == 'h' || tag == 's' {
			flagged["--no-assume-unchanged"] = append(flagged["--no-assume-unchanged"], path)
		}
		if (tag == 'S' || tag == 's') && disk.Exists(ix.repo.Abs(path)) {
			flagged["--no-skip-worktree"] = append(flagged["--no-skip-worktree"], path)
		}
	}
	for flag, paths := range flagged {
		if err := ix.update(ctx, paths, flag); err != nil {
			return false, err
		}
	}
	ix.submodules = slices.Compact(ix.submodules) // one with a conflict has several entries
	return len(flagged) > 0, nil
}

// stage makes the index agree with the disk on paths, and returns its tree.
func (ix *index) stage(ctx context.Context, paths []string) (worktree.TreeID, error) {
	var present, gone []string
	for _, path := range paths {
		info, err := ix.repo.Lstat(path)
		switch {
		case errors.Is(err, fs.ErrNotExist), errors.Is(err, syscall.ENOTDIR):
			gone = append(gone, path)
		case err != nil:
			return "", err
		case info.Mode().IsRegular(), info.Mode()&fs.ModeSymlink != 0,
			info.IsDir() && slices.Contains(ix.submodules, path):
			present = append(present, path)
		default:
			gone = append(gone, path)
		}
	}
	if err := ix.update(ctx, gone, "--force-remove"); err != nil {
		return "", err
	}
	if err := ix.update(ctx, present, "--add", "--replace", "--remove"); err != nil {
		return "", err
	}
	tree, err := ix.git.WriteTree(ctx)
	return worktree.TreeID(tree), err
}

func (ix *index) update(ctx context.Context, paths []string, flags ...string) error {
	if len(paths) == 0 {
		return nil
	}
	args := slices.Concat([]string{"update-index"}, flags, []string{"-z", "--stdin"})
	_, stderr, err := ix.git.StdinFields(paths).Capture(ctx, args...)
	if err == nil && strings.Contains(stderr, "Ignoring path") {
		return fmt.Errorf("git cannot store a name like this: %s", stderr)
	}
	return err
}
