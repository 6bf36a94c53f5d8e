// Package pool makes and removes worktrees, and keeps spare ones so that this is quick.
package pool

import (
	"context"
	"crypto/rand"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/coppice/coppice/worktree"
	"github.com/coppice/coppice/worktree/internal/disk"
	"github.com/coppice/coppice/worktree/snapshot"
)

// A Pool keeps spare checkouts of a repository, so that making a worktree is a
// rename. git does not know of a spare until it is claimed.
//
// Each spare is a folder with its files, its index and a note. The start of its name
// is its state, and changes by rename, so processes need no lock to claim one.
type Pool struct {
	Repo worktree.Repo `json:"repo"`
	// Size is the most spares to keep, unless Warm asked for more; 0 is no pool.
	Size     int   `json:"size"`
	MaxBytes int64 `json:"max_bytes"`
}

const (
	ready  = "ready-"
	lent   = "lent-" // its files are a worktree now
	used   = "used-" // they are back, and must be cleaned
	making = "making-"

	// poolPaysFrom is the number of tracked files from which a pool is kept unasked.
	poolPaysFrom = 2000
)

// A note says how a spare's files were checked out.
type note struct {
	Tree worktree.TreeID `json:"tree"`
	// Rules is a digest of the settings that shape a checkout.
	Rules string `json:"rules"`
	// Since is when it was lent, by the file system's clock.
	Since int64 `json:"since"`
	Bytes int64 `json:"bytes"`
}

func (p Pool) dir() string {
	return filepath.Join(p.Repo.StateDir, "pool", disk.Digest(p.Repo.CommonDir))
}

func (p Pool) spares(state string) (dirs []string) {
	entries, _ := os.ReadDir(p.dir())
	for _, entry := range entries {
		if strings.HasPrefix(entry.Name(), state) {
			dirs = append(dirs, filepath.Join(p.dir(), entry.Name()))
		}
	}
	return dirs
}

func (p Pool) newName(state string) string { return filepath.Join(p.dir(), state+rand.Text()) }

func (p Pool) loan(worktree string) string {
	return filepath.Join(p.dir(), lent+filepath.Base(worktree))
}

// capacity is 0 until the pool has been opened, by a large checkout or by Warm.
func (p Pool) capacity() int {
	text, err := os.ReadFile(filepath.Join(p.dir(), "capacity"))
	if err != nil || p.Size == 0 {
		return 0
	}
	warmed, _ := strconv.Atoi(string(text))
	return max(p.Size, warmed)
}

func (p Pool) open(capacity int) error {
	if err := os.MkdirAll(p.dir(), 0o700); err != nil {
		return err
	}
	return os.WriteFile(filepath.Join(p.dir(), "capacity"), []byte(strconv.Itoa(capacity)), 0o600)
}

// rules returns "" for a sparse checkout, whose cone a spare would not have.
func (p Pool) rules(ctx context.Context) (string, error) {
	settings, err := p.Repo.Git().ContentSettings(ctx)
	if err != nil || settings["core.sparsecheckout"] != "false" {
		return "", err
	}
	attributes := []disk.Stamp{disk.StampOf(filepath.Join(p.Repo.CommonDir, "info", "attributes")), disk.StampOf(settings["core.attributesfile"])}
	return disk.Digest(fmt.Sprint(settings, attributes, os.Getenv("GIT_LFS_SKIP_SMUDGE"))), nil
}

// Add checks a commit out in a new worktree at path, on a detached HEAD. It is safe to
// call from several processes. Where it takes a spare it checks every file, and returns
// that snapshot for the caller to close; otherwise files is nil.
func (p Pool) Add(ctx context.Context, path string, at worktree.Point) (added worktree.Repo, files *snapshot.Files, err error) {
	_ = disk.RemoveAll(p.loan(path))
	for _, spare := range p.spares(ready) {
		if p.Size > 0 && os.Rename(spare, p.loan(path)) == nil {
			if added, files, err = p.claim(ctx, path, at); err == nil {
				return added, files, nil
			}
			// A spare that is stale or was tampered with costs time, and no more.
			trash(p.Repo.StateDir, p.loan(path))
			if err := abandon(ctx, p.Repo.Linked(path)); err != nil {
				return worktree.Repo{}, nil, err
			}
			break
		}
	}
	if added, err = add(ctx, p.Repo, path, at.Commit); err != nil {
		return worktree.Repo{}, nil, err
	}
	if p.Size > 0 && (p.capacity() > 0 || trackedFiles(added) >= poolPaysFrom) {
		if rules, _ := p.rules(ctx); rules != "" && (p.capacity() > 0 || p.open(0) == nil) {
			_ = p.lend(added, note{Tree: at.Tree, Rules: rules})
		}
	}
	return added, nil, nil
}

var errStale = errors.New("the spare does not fit")

func (p Pool) claim(ctx context.Context, path string, at worktree.Point) (added worktree.Repo, files *snapshot.Files, err error) {
	loan := p.loan(path)
	was, err := p.fits(ctx, loan, at.Tree)
	if err != nil {
		return added, nil, err
	}
	if added, err = p.Repo.Register(ctx, path, at.Commit); err != nil {
		return added, nil, err
	}
	for _, step := range []func() error{
		func() error { return disk.CopyFile(added.Abs(".git"), filepath.Join(loan, "files", ".git")) },
		func() error { return os.RemoveAll(path) },
		func() error { return os.Rename(filepath.Join(loan, "files"), path) },
		func() error { return disk.CopyFile(filepath.Join(loan, "index"), added.IndexFile()) },
	} {
		if err := step(); err != nil {
			return added, nil, err
		}
	}
	if was.Tree != at.Tree {
		if err := checkOutHead(ctx, added); err != nil {
			return added, nil, err
		}
	}
	if files, err = snapshot.ReadFiles(ctx, added); err != nil {
		return added, nil, err
	}
	if files.Tree != at.Tree || len(files.Ignored)+len(files.Oversized)+len(files.Repos) > 0 {
		err = errStale
	} else {
		err = p.lend(added, note{Tree: at.Tree, Rules: was.Rules})
	}
	if err != nil {
		files.Close()
		return added, nil, err
	}
	return added, files, nil
}

// fits returns a spare's note if moving it to tree gives the files that a fresh
// checkout would. git leaves a file alone when only the rules for it have changed.
func (p Pool) fits(ctx context.Context, spare string, tree worktree.TreeID) (n note, err error) {
	if n, err = readNote(spare); err != nil {
		return n, err
	}
	if rules, err := p.rules(ctx); err != nil || rules == "" || rules != n.Rules {
		return n, errors.Join(errStale, err)
	}
	if n.Tree == tree {
		return n, nil
	}
	changed, err := p.Repo.ChangedPaths(ctx, n.Tree, tree)
	if slices.ContainsFunc(changed, func(file string) bool { return path.Base(file) == ".gitattributes" }) {
		return n, errStale
	}
	return n, err
}

// lend keeps what cleaning will need where the agent cannot change it.
func (p Pool) lend(checkout worktree.Repo, n note) error {
	loan := p.loan(checkout.Root)
	index := filepath.Join(loan, "index")
	if err := errors.Join(os.MkdirAll(loan, 0o700), os.RemoveAll(index), disk.CopyFile(checkout.IndexFile(), index)); err != nil {
		return err
	}
	n.Since = disk.StampOf(index).Changed
	return writeNote(loan, n)
}

func readNote(spare string) (n note, err error) {
	data, err := os.ReadFile(filepath.Join(spare, "note.json"))
	if err != nil {
		return n, err
	}
	err = json.Unmarshal(data, &n)
	return n, err
}

func writeNote(spare string, n note) error {
	data, err := json.Marshal(n)
	return errors.Join(err, os.WriteFile(filepath.Join(spare, "note.json"), data, 0o600))
}

// A Removal says which worktree to remove, and what to save from it.
type Removal struct {
	Worktree worktree.Repo
	// Keep lists the paths that no tree can hold. They move to the folder KeepDir.
	Keep    []string
	KeepDir string
	// Caches lists the folders that a later worktree may reuse.
	Caches []string
}

// Remove takes away a worktree that Add made, and its entry. The caller snapshots
// it first. The paths to keep, which no tree can hold, move to the folder keepDir for
// RestoreKept, along with the repositories of its submodules. The cache folders and the
// rest go back to the pool if it has room, or else to the trash.
func (p Pool) Remove(ctx context.Context, req Removal) error {
	loan := p.loan(req.Worktree.Root)
	defer trash(p.Repo.StateDir, loan)
	return remove(ctx, req.Worktree, req.Keep, req.KeepDir, func(files string) {
		p.shelve(files, req.Caches)
		room := len(p.spares(ready))+len(p.spares(used)) < p.capacity()
		if !room || os.Rename(files, filepath.Join(loan, "files")) != nil || os.Rename(loan, p.newName(used)) != nil {
			trash(p.Repo.StateDir, files)
		}
	})
}

// Usage returns how many spares there are, and their size with that of the caches.
func (p Pool) Usage() (spares int, bytes int64) {
	spares = len(p.spares(ready)) + len(p.spares(used))
	if spares+len(p.spares(shelved)) == 0 {
		return 0, 0
	}
	return spares, disk.SizeOf(p.dir(), -1)
}

// Drain moves the whole pool to the trash.
func (p Pool) Drain() { trash(p.Repo.StateDir, p.dir()) }

// ExpireUnused moves to the trash each pool below stateDir that has gone unused for a while.
func ExpireUnused(stateDir string, unused time.Duration) {
	entries, _ := os.ReadDir(filepath.Join(stateDir, "pool"))
	for _, entry := range entries {
		if info, err := entry.Info(); err == nil && time.Since(info.ModTime()) > unused {
			trash(stateDir, filepath.Join(stateDir, "pool", entry.Name()))
		}
	}
}

// trackedFiles reads the count in the index's header.
func trackedFiles(r worktree.Repo) int {
	var header [12]byte
	if f, err := os.Open(r.IndexFile()); err == nil {
		_, _ = io.ReadFull(f, header[:])
		_ = f.Close()
	}
	return int(binary.BigEndian.Uint32(header[8:]))
}
