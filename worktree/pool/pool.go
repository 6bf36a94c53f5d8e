// Package pool makes and removes worktrees, and keeps spare ones so that making one is quick. It imports only
// worktree, snapshot and their internal packages.
package pool

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/coppice/coppice/worktree"
	"github.com/coppice/coppice/worktree/internal/disk"
	"github.com/coppice/coppice/worktree/mkdir"
)

// A Pool keeps spare checkouts of a repository, so that making a worktree is a rename. git does not know of a
// spare until it is claimed.
//
// Each spare is a folder with its files, its index, its manifest and a note. The start of the folder's name is its
// state. The state changes by rename, so processes need no lock to claim a spare.
type Pool struct {
	Repo worktree.Repo `json:"repo"`
	// Size is the most spares to keep, unless Warm asked for more; 0 is no pool.
	Size     int   `json:"size"`
	MaxBytes int64 `json:"max_bytes"`
}

const (
	ready  = "ready-"
	lent   = "lent-"   // its files are in use as a worktree
	used   = "used-"   // its files have come back, and must be cleaned
	making = "making-" // it is being made, cleaned or dropped
	cached = "cache-"  // no spare, but the cache folders of a removed worktree

	// minTrackedFiles is the size of checkout from which a pool is kept without Warm.
	minTrackedFiles = 2000
)

// A note says how a spare's files were checked out.
type note struct {
	Tree     worktree.TreeID `json:"tree"`
	Settings string          `json:"rules"`
	// Since is when the spare was lent, by the file system's clock.
	Since int64 `json:"since"`
	Bytes int64 `json:"bytes"`
}

func (p Pool) dir() string {
	return filepath.Join(p.Repo.StateDir, "pool", disk.Digest(p.Repo.CommonDir))
}

func (p Pool) folders(state string) (dirs []string) {
	entries, _ := os.ReadDir(p.dir())
	for _, entry := range entries {
		if strings.HasPrefix(entry.Name(), state) {
			dirs = append(dirs, filepath.Join(p.dir(), entry.Name()))
		}
	}
	return dirs
}

func (p Pool) newName(state string) string { return filepath.Join(p.dir(), state+rand.Text()) }

func (p Pool) lentDir(worktree string) string {
	return filepath.Join(p.dir(), lent+filepath.Base(worktree))
}

// capacity is the most spares to keep. It is 0 until a large checkout or Warm has opened the pool.
func (p Pool) capacity() int {
	text, err := os.ReadFile(filepath.Join(p.dir(), "capacity"))
	if err != nil || p.Size == 0 {
		return 0
	}
	warmed, _ := strconv.Atoi(string(text))
	return max(p.Size, warmed)
}

func (p Pool) open(capacity int) error {
	if err := mkdir.All(p.dir(), 0o700); err != nil {
		return err
	}
	return os.WriteFile(filepath.Join(p.dir(), "capacity"), []byte(strconv.Itoa(capacity)), 0o600)
}

// settingsDigest covers the settings that shape a checkout. It fails for a sparse checkout, since a spare has
// all the files.
func (p Pool) settingsDigest(ctx context.Context) (string, error) {
	settings, err := p.Repo.ContentSettings(ctx)
	if err != nil {
		return "", err
	} else if settings["core.sparsecheckout"] != "false" {
		return "", errors.New("a sparse checkout has no pool")
	}
	attributes := []disk.Stamp{
		disk.StampOf(filepath.Join(p.Repo.CommonDir, "info", "attributes")), disk.StampOf(settings["core.attributesfile"]),
	}
	mode, err := p.folderMode()
	return disk.Digest(fmt.Sprint(settings, attributes, mode, os.Getenv("GIT_LFS_SKIP_SMUDGE"))), err
}

// folderMode returns the mode that git would give a new folder, which follows this process's umask.
func (p Pool) folderMode() (fs.FileMode, error) {
	scratch, err := disk.Scratch(p.Repo.StateDir)
	if err != nil {
		return 0, err
	}
	defer os.RemoveAll(scratch)
	probe := filepath.Join(scratch, "probe")
	_ = os.Mkdir(probe, 0o777) // Stat reports it if this fails
	info, err := os.Stat(probe)
	if err != nil {
		return 0, err
	}
	return info.Mode(), nil
}

// take claims any one folder that is in the given state, by renaming it to target.
func (p Pool) take(state, target string) bool {
	return slices.ContainsFunc(p.folders(state), func(dir string) bool { return os.Rename(dir, target) == nil })
}

var errStale = errors.New("the spare does not fit")

// fits returns a spare's note, or an error unless checking tree out in the spare would give the files of a fresh
// checkout. git does not rewrite a file when only its attributes or the settings have changed.
func (p Pool) fits(ctx context.Context, spare string, tree worktree.TreeID) (note, error) {
	n, err := readNote(spare)
	if err != nil {
		return n, err
	}
	if settings, err := p.settingsDigest(ctx); err != nil || settings != n.Settings {
		return n, errStale
	}
	changed, err := p.Repo.ChangedPaths(ctx, n.Tree, tree)
	if slices.ContainsFunc(changed, func(file string) bool { return path.Base(file) == ".gitattributes" }) {
		return n, errStale
	}
	return n, err
}

func indexOf(spare string) string  { return filepath.Join(spare, "index") }
func noteFile(spare string) string { return filepath.Join(spare, "note.json") }

func readNote(spare string) (n note, err error) {
	data, err := os.ReadFile(noteFile(spare))
	if err != nil {
		return n, err
	}
	err = json.Unmarshal(data, &n)
	return n, err
}

func writeNote(spare string, n note) error {
	data, _ := json.Marshal(n) // strings and numbers always encode
	return os.WriteFile(noteFile(spare), data, 0o600)
}

// Usage returns how many spares there are, and their size with that of the caches.
func (p Pool) Usage() (spares int, bytes int64) {
	spares = len(p.folders(ready)) + len(p.folders(used))
	if spares+len(p.folders(cached)) == 0 {
		return 0, 0
	}
	return spares, worktree.SizeOf(p.dir(), -1)
}

// Drain moves the whole pool to the trash.
func (p Pool) Drain() { p.trash(p.dir()) }

// ExpireUnused moves to the trash each pool below stateDir that has gone unused for a while.
func ExpireUnused(stateDir string, unused time.Duration) {
	entries, _ := os.ReadDir(filepath.Join(stateDir, "pool"))
	for _, entry := range entries {
		if info, err := entry.Info(); err == nil && time.Since(info.ModTime()) > unused {
			Pool{Repo: worktree.Repo{StateDir: stateDir}}.trash(filepath.Join(stateDir, "pool", entry.Name()))
		}
	}
}
