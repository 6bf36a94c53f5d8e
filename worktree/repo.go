// Package worktree runs git for Coppice: it reads refs and trees, diffs, merges, commits and moves branches. It
// imports only its own internal packages. The packages snapshot and pool build on it, and no other code runs git.
//
// Paths in a repository are slash-separated, relative to its root, and hold whatever bytes git does. Until
// something is landed, these packages add to the user's repository only worktree entries, and the refs and objects
// that they are asked for.
package worktree

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"sync"

	"github.com/coppice/coppice/worktree/internal/disk"
	"github.com/coppice/coppice/worktree/internal/git"
	"github.com/coppice/coppice/worktree/internal/pathset"
)

// ErrNotRepository is Open's error for a directory that is outside git.
var ErrNotRepository = errors.New("not in a git repository")

// A Repo is a repository as seen from one of its checkouts.
type Repo struct {
	// Root is the checkout's top folder, and empty in a bare repository.
	Root string `json:"root"`
	// GitDir holds this checkout's HEAD and index.
	GitDir string `json:"git_dir"`
	// CommonDir holds what all checkouts share, and so identifies the repository.
	CommonDir string `json:"common_dir"`
	// StateDir is where this package keeps its locks and scratch files.
	StateDir string `json:"-"`
	// Env is added to the environment of every git command.
	Env []string `json:"-"`

	// nested marks a repository inside a checkout. It goes wherever the checkout's files go, so it has no archive.
	nested bool
}

// Open finds the repository that holds dir.
func Open(ctx context.Context, dir, stateDir string) (Repo, error) {
	out, stderr, err := git.In(dir).Capture(ctx,
		"rev-parse", "--path-format=absolute", "--git-dir", "--git-common-dir", "--show-toplevel")
	switch {
	case strings.Contains(stderr, "not a git repository (or any"):
		return Repo{}, ErrNotRepository
	case strings.Contains(stderr, "must be run in a work tree"):
		out += "\n" // a bare repository: the line for Root is empty
	case err != nil:
		return Repo{}, err
	}
	if err := checkVersion(); err != nil {
		return Repo{}, err
	}
	lines := strings.Split(strings.TrimSuffix(out, "\n"), "\n")
	if len(lines) != 3 {
		return Repo{}, fmt.Errorf("the repository's path holds a line break, which is not supported: %q", dir)
	}
	r := Repo{GitDir: lines[0], CommonDir: lines[1], Root: lines[2], StateDir: stateDir}
	if entries := filepath.Dir(r.GitDir); r.GitDir != r.CommonDir && filepath.Base(entries) == "worktrees" {
		r.CommonDir = filepath.Dir(entries) // in a task's worktree, git names the private git folder
	}
	return r, nil
}

var checkVersion = sync.OnceValue(func() error {
	_, err := GitVersion(context.Background())
	return err
})

// GitVersion returns what git calls itself, and an error if it is too old.
func GitVersion(ctx context.Context) (string, error) {
	version, err := git.In("").Line(ctx, "version")
	var major, minor int
	if _, err := fmt.Sscanf(version, "git version %d.%d", &major, &minor); err == nil && major == 2 && minor < 38 {
		return version, fmt.Errorf("%s is too old: install git 2.38 or newer", version)
	}
	return version, err
}

// Environ returns this process's environment without variables such as GIT_DIR, which would point a child's git
// commands at another checkout.
func Environ() []string { return git.Environ() }

// Exists reports whether the checkout is on disk, with its link to the repository.
func (r Repo) Exists() bool {
	return r.Root != "" && disk.Exists(filepath.Join(r.Root, ".git")) && disk.Exists(r.GitDir)
}

// Git is for the packages snapshot and pool. It writes objects to the archive, and reads the user's too.
func (r Repo) Git() git.Git {
	if r.nested {
		return r.Direct()
	}
	return r.archive().redirect(r.Direct(), r.CommonDir)
}

// Direct is Git without the archive, for writing refs, HEADs and indexes that the user's git will read. It sets
// GIT_DIR and GIT_WORK_TREE, so that neither a deleted .git file nor a core.worktree setting can send a command
// elsewhere. Objects and refs can still be used when the checkout has gone.
func (r Repo) Direct() git.Git {
	if !disk.Exists(r.Root) {
		return git.In(r.CommonDir).Env(r.Env...).Env("GIT_DIR=" + r.CommonDir)
	}
	return git.In(r.Root).Env(r.Env...).Env("GIT_DIR="+r.gitDirInUse(), "GIT_WORK_TREE="+r.Root)
}

// gitDirInUse is the checkout's own git folder, unless that or the checkout has gone.
func (r Repo) gitDirInUse() string {
	if disk.Exists(r.Root) && disk.Exists(r.GitDir) {
		return r.GitDir
	}
	return r.CommonDir
}

// Abs returns where a path of the repository is in this checkout.
func (r Repo) Abs(path string) string {
	return filepath.Join(r.Root, filepath.FromSlash(path))
}

// IndexFile is where the checkout has its index.
func (r Repo) IndexFile() string { return filepath.Join(r.GitDir, "index") }

// ManifestFile is where the package snapshot notes how one of the user's checkouts was when it last looked.
func (r Repo) ManifestFile() string {
	return filepath.Join(r.StateDir, "manifests", disk.Digest(r.Root+"\x00"+r.GitDir))
}

// Stamp is the stamp of what Lstat sees.
func (r Repo) Stamp(path string) disk.Stamp {
	if _, err := r.Lstat(path); err != nil {
		return disk.Stamp{}
	}
	return disk.StampOf(r.Abs(path))
}

// Lstat sees a path as git does: one that leads through a symlink is absent.
func (r Repo) Lstat(path string) (fs.FileInfo, error) {
	for parent := range pathset.Ancestors(path) {
		if info, err := os.Lstat(r.Abs(parent)); err == nil && !info.IsDir() {
			return nil, fs.ErrNotExist
		}
	}
	return os.Lstat(r.Abs(path))
}
