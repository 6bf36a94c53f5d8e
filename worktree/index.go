package worktree

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"github.com/coppice/coppice/worktree/internal/git"
)

// An index is a private copy of a git index. Snapshots are staged in one, so
// they neither change nor lock the index that a person or an agent is using.
type index struct {
	repo Repo
	git  git.Git
	dir  string
}

func (r Repo) copyIndex(source string) (*index, error) {
	dir, err := r.scratch()
	if err != nil {
		return nil, err
	}
	ix := &index{repo: r, dir: dir}
	ix.git = r.git().Env("GIT_INDEX_FILE="+ix.file()).Config("core.splitIndex=false", "index.sparse=false")
	if err := copyFile(source, ix.file()); err != nil && exists(source) {
		ix.close()
		return nil, fmt.Errorf("copy the index: %w", err)
	}
	return ix, nil
}

func (ix *index) file() string { return filepath.Join(ix.dir, "index") }

func (ix *index) close() { _ = os.RemoveAll(ix.dir) }

// copyFile keeps the mode and the modification time. git needs an index's time
// to know which entries may have changed within the second that it was written.
func copyFile(source, target string) error {
	in, err := os.Open(source)
	if err != nil {
		return err
	}
	defer in.Close()
	info, err := in.Stat()
	if err != nil {
		return err
	}
	out, err := os.OpenFile(target, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return err
	}
	_, err = io.Copy(out, in)
	return errors.Join(err, out.Chmod(info.Mode().Perm()), out.Close(), os.Chtimes(target, info.ModTime(), info.ModTime()))
}

const gitlinkMode = "160000"

// unmask clears the flags that hide a file's edits from git, and returns the
// submodules. A skipped file that is absent keeps its flag: it is no deletion.
func (ix *index) unmask(ctx context.Context) (submodules []string, cleared bool, err error) {
	entries, err := ix.git.Fields(ctx, "ls-files", "-z", "--stage", "-v")
	if err != nil {
		return nil, false, err
	}
	masked := map[string][]string{}
	for _, entry := range entries {
		about, path, _ := strings.Cut(entry, "\t")
		tag := about[0]
		if strings.HasPrefix(about[2:], gitlinkMode) {
			submodules = append(submodules, path)
		}
		if tag == 'h' || tag == 's' {
			masked["--no-assume-unchanged"] = append(masked["--no-assume-unchanged"], path)
		}
		if (tag == 'S' || tag == 's') && exists(ix.repo.abs(path)) {
			masked["--no-skip-worktree"] = append(masked["--no-skip-worktree"], path)
		}
	}
	for flag, paths := range masked {
		if err := ix.update(ctx, paths, flag); err != nil {
			return nil, false, err
		}
	}
	return slices.Compact(submodules), len(masked) > 0, nil
}

// unmaskAndScan does both side by side, since few indexes have a flag to clear.
func (ix *index) unmaskAndScan(ctx context.Context, ignoreSubmodules string) (found status, submodules []string, err error) {
	var scanning sync.WaitGroup
	var scanErr error
	scanning.Go(func() { found, scanErr = ix.scan(ctx, ignoreSubmodules) })
	submodules, cleared, err := ix.unmask(ctx)
	if scanning.Wait(); cleared {
		found, scanErr = ix.scan(ctx, ignoreSubmodules)
	}
	return found, submodules, cmp.Or(err, scanErr)
}

// A status is what one pass over a directory found.
type status struct {
	head      string
	changed   []string // the disk differs from the index
	staged    []string // the index differs from HEAD
	unmerged  []string
	untracked []string
	ignored   []string // a folder ends in a slash and is not entered
	repos     []string // untracked repositories
	doubts    []string // git's warnings about what it could not read
}

// scan takes git's word for which changes in submodules to pass over.
func (ix *index) scan(ctx context.Context, ignoreSubmodules string) (status, error) {
	out, stderr, err := ix.git.Capture(ctx, "status", "--porcelain=v2", "-z", "--branch", "--no-ahead-behind",
		"--untracked-files=all", "--ignored=matching", "--no-renames", "--ignore-submodules="+ignoreSubmodules)
	if err != nil {
		return status{}, err
	}
	var s status
	for line := range strings.Lines(stderr) {
		if strings.Contains(line, "could not open directory") || strings.Contains(line, "Permission denied") {
			s.doubts = append(s.doubts, strings.TrimSpace(line))
		}
	}
	for _, entry := range git.Split(out) {
		kind, rest, _ := strings.Cut(entry, " ")
		switch kind {
		case "#":
			if head, ok := strings.CutPrefix(rest, "branch.oid "); ok && head != "(initial)" {
				s.head = head
			}
		case "1":
			fields := strings.SplitN(rest, " ", 8)
			states, path := fields[0], fields[7]
			if states[0] != '.' {
				s.staged = append(s.staged, path)
			}
			if states[1] != '.' {
				s.changed = append(s.changed, path)
			}
		case "u":
			path := strings.SplitN(rest, " ", 10)[9]
			s.changed, s.unmerged = append(s.changed, path), append(s.unmerged, path)
		case "?":
			if dir, isRepo := strings.CutSuffix(rest, "/"); isRepo {
				s.repos = append(s.repos, dir)
			} else {
				s.untracked = append(s.untracked, rest)
			}
		case "!":
			s.ignored = append(s.ignored, rest)
		default:
			return status{}, fmt.Errorf("git status: unexpected entry %q", entry)
		}
	}
	return s, nil
}

// complete finishes a scan for a snapshot. git does not look into an ignored folder that
// has taken a tracked file's place, so such files leave the index and it looks again.
func (ix *index) complete(ctx context.Context, found status, submodules []string) (status, error) {
	folders := slices.DeleteFunc(slices.Clone(found.changed), func(path string) bool {
		info, err := os.Lstat(ix.repo.abs(path))
		return err != nil || !info.IsDir() || slices.Contains(submodules, path)
	})
	if len(folders) == 0 {
		return found, nil
	}
	if err := ix.update(ctx, folders, "--force-remove"); err != nil {
		return found, err
	}
	again, err := ix.scan(ctx, "dirty")
	found.untracked, found.ignored, found.repos = again.untracked, again.ignored, again.repos
	return found, err
}

// stage makes the index agree with the disk on paths, and returns its tree.
func (ix *index) stage(ctx context.Context, paths, submodules []string) (string, error) {
	var present, gone []string
	for _, path := range paths {
		info, err := ix.repo.lstat(path)
		switch {
		case errors.Is(err, fs.ErrPermission):
			return "", err
		case err != nil:
			gone = append(gone, path)
		case info.Mode().IsRegular(), info.Mode()&fs.ModeSymlink != 0, info.IsDir() && slices.Contains(submodules, path):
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
	// --missing-ok: a sparse, partial clone lacks the blobs outside its cone.
	return ix.git.Line(ctx, "write-tree", "--missing-ok")
}

func (ix *index) update(ctx context.Context, paths []string, flags ...string) error {
	if len(paths) == 0 {
		return nil
	}
	args := slices.Concat([]string{"update-index"}, flags, []string{"-z", "--stdin"})
	_, stderr, err := ix.git.Stdin(git.Join(paths)).Capture(ctx, args...)
	if err == nil && strings.Contains(stderr, "Ignoring path") {
		return fmt.Errorf("git cannot store a name like this: %s", stderr)
	}
	return err
}

// lstat sees a path as git does: one that leads through a symlink is absent.
func (r Repo) lstat(path string) (fs.FileInfo, error) {
	for parent := range ancestors(path) {
		if info, err := os.Lstat(r.abs(parent)); err == nil && !info.IsDir() {
			return nil, fs.ErrNotExist
		}
	}
	return os.Lstat(r.abs(path))
}
