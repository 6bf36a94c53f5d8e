package worktree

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
)

// A Pool keeps spare checkouts of a repository, so that making a worktree is a
// rename. git does not know of a spare until it is claimed.
//
// Each spare is a folder with its files, its index and a note. The start of its name
// is its state, and changes by rename, so processes need no lock to claim one.
type Pool struct {
	Repo Repo `json:"repo"`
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
	Tree string `json:"tree"`
	// Rules is a digest of the settings that shape a checkout.
	Rules string `json:"rules"`
	// Since is when it was lent, by the file system's clock.
	Since int64 `json:"since"`
	Bytes int64 `json:"bytes"`
}

func (p Pool) dir() string { return filepath.Join(p.Repo.StateDir, "pool", digest(p.Repo.CommonDir)) }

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
	settings, err := p.Repo.contentSettings(ctx)
	if err != nil || settings["core.sparsecheckout"] != "false" {
		return "", err
	}
	attributes := []stamp{stampOf(filepath.Join(p.Repo.CommonDir, "info", "attributes")), stampOf(settings["core.attributesfile"])}
	return digest(fmt.Sprint(settings, attributes, os.Getenv("GIT_LFS_SKIP_SMUDGE"))), nil
}

// Add checks a commit out in a new worktree at path, on a detached HEAD. It is safe to
// call from several processes. Where it takes a spare it checks every file, and returns
// that snapshot for the caller to close; otherwise files is nil.
func (p Pool) Add(ctx context.Context, path string, at Point) (added Repo, files *Files, err error) {
	_ = RemoveAll(p.loan(path))
	for _, spare := range p.spares(ready) {
		if p.Size > 0 && os.Rename(spare, p.loan(path)) == nil {
			if added, files, err = p.claim(ctx, path, at); err == nil {
				return added, files, nil
			}
			// A spare that is stale or was tampered with costs time, and no more.
			p.Repo.trash(p.loan(path))
			if err := p.Repo.Linked(path).abandon(ctx); err != nil {
				return Repo{}, nil, err
			}
			break
		}
	}
	if added, err = p.Repo.add(ctx, path, at.Commit); err != nil {
		return Repo{}, nil, err
	}
	if p.Size > 0 && (p.capacity() > 0 || added.trackedFiles() >= poolPaysFrom) {
		if rules, _ := p.rules(ctx); rules != "" && (p.capacity() > 0 || p.open(0) == nil) {
			_ = p.lend(added, note{Tree: at.Tree, Rules: rules})
		}
	}
	return added, nil, nil
}

var errStale = errors.New("the spare does not fit")

func (p Pool) claim(ctx context.Context, path string, at Point) (added Repo, files *Files, err error) {
	loan := p.loan(path)
	was, err := p.fits(ctx, loan, at.Tree)
	if err != nil {
		return added, nil, err
	}
	if added, err = p.Repo.register(ctx, path, at.Commit); err != nil {
		return added, nil, err
	}
	for _, step := range []func() error{
		func() error { return copyFile(added.abs(".git"), filepath.Join(loan, "files", ".git")) },
		func() error { return os.RemoveAll(path) },
		func() error { return os.Rename(filepath.Join(loan, "files"), path) },
		func() error { return copyFile(filepath.Join(loan, "index"), added.indexFile()) },
	} {
		if err := step(); err != nil {
			return added, nil, err
		}
	}
	if was.Tree != at.Tree {
		if err := added.checkOutHead(ctx); err != nil {
			return added, nil, err
		}
	}
	if files, err = added.Files(ctx); err != nil {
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
func (p Pool) fits(ctx context.Context, spare, tree string) (n note, err error) {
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
func (p Pool) lend(worktree Repo, n note) error {
	loan := p.loan(worktree.Root)
	index := filepath.Join(loan, "index")
	if err := errors.Join(os.MkdirAll(loan, 0o700), os.RemoveAll(index), copyFile(worktree.indexFile(), index)); err != nil {
		return err
	}
	n.Since = stampOf(index).Changed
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

// Remove takes away a worktree that Add made, and its entry. The caller snapshots
// it first. The paths to keep, which no tree can hold, move to the folder attic for
// PutBack, along with the repositories of its submodules. The cache folders and the
// rest go back to the pool if it has room, or else to the trash.
func (p Pool) Remove(ctx context.Context, worktree Repo, keep []string, attic string, caches ...string) error {
	loan := p.loan(worktree.Root)
	defer p.Repo.trash(loan)
	return worktree.remove(ctx, keep, attic, func(files string) {
		p.shelve(files, caches)
		room := len(p.spares(ready))+len(p.spares(used)) < p.capacity()
		if !room || os.Rename(files, filepath.Join(loan, "files")) != nil || os.Rename(loan, p.newName(used)) != nil {
			p.Repo.trash(files)
		}
	})
}

// Stock returns how many spares there are, and their size with that of the caches.
func (p Pool) Stock() (spares int, bytes int64) {
	spares = len(p.spares(ready)) + len(p.spares(used))
	if spares+len(p.spares(shelved)) == 0 {
		return 0, 0
	}
	return spares, SizeOf(p.dir(), -1)
}

// Drain moves the whole pool to the trash.
func (p Pool) Drain() { p.Repo.trash(p.dir()) }

// ExpirePools moves to the trash each pool below stateDir that has gone unused for a while.
func ExpirePools(stateDir string, unused time.Duration) {
	entries, _ := os.ReadDir(filepath.Join(stateDir, "pool"))
	for _, entry := range entries {
		if info, err := entry.Info(); err == nil && time.Since(info.ModTime()) > unused {
			Repo{StateDir: stateDir}.trash(filepath.Join(stateDir, "pool", entry.Name()))
		}
	}
}

// trackedFiles reads the count in the index's header.
func (r Repo) trackedFiles() int {
	var header [12]byte
	if f, err := os.Open(r.indexFile()); err == nil {
		_, _ = io.ReadFull(f, header[:])
		_ = f.Close()
	}
	return int(binary.BigEndian.Uint32(header[8:]))
}
