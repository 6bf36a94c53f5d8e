package worktree

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"strings"
	"time"

	"github.com/coppice/coppice/worktree/internal/git"
)

// After one of these errors, a landing has written nothing.
var (
	ErrMoved  = errors.New("the branch has moved")
	ErrEdited = errors.New("a file was edited meanwhile")
	ErrLocked = errors.New("another git process holds a lock")
)

// Obstacles returns what is on disk where changes would add a file. git would
// overwrite an ignored file there without a word.
func (r Repo) Obstacles(changes []Change) (obstacles []string) {
	leaving := pathSet{}
	for _, c := range changes {
		leaving[c.Path] = c.Status == 'D'
	}
	note := func(path string) {
		if !leaving[path] {
			obstacles = append(obstacles, path)
		}
	}
	for _, c := range changes {
		// A file that replaces a submodule would wipe the submodule's folder.
		if c.Status != 'A' && (c.Status != 'T' || !c.WasSubmodule()) {
			continue
		}
		for parent := range ancestors(c.Path) {
			if info, err := r.lstat(parent); err == nil && !info.IsDir() {
				note(parent)
			}
		}
		if info, err := r.lstat(c.Path); err != nil || c.Submodule() && info.IsDir() {
			continue
		}
		_ = filepath.WalkDir(r.abs(c.Path), func(file string, entry fs.DirEntry, err error) error {
			if err != nil || !entry.IsDir() {
				note(filepath.ToSlash(file[len(r.Root)+1:]))
			}
			return nil
		})
	}
	return sortedUnion(obstacles)
}

// Apply turns the working files into tree and leaves the user's index alone. If
// a file that must change was edited since the snapshot, nothing is written.
func (f *Files) Apply(ctx context.Context, tree string) error {
	// With no index to hold it, a file outside a sparse cone must go to disk too.
	err := checkOut(ctx, f.index.git.Config("core.sparseCheckout=false"), f.Tree, tree)
	if err == nil {
		f.Tree = tree
	}
	return err
}

// Apply turns the checkout, whose last Checkpoint was the tree from, into another.
func (b *Baseline) Apply(ctx context.Context, from, to string) error {
	ix, err := b.frozenIndex(ctx, b.repo, b.indexFile())
	if err != nil {
		return err
	}
	defer ix.close()
	if err := checkOut(ctx, ix.git, from, to); err != nil {
		return err
	}
	return b.keep(ix)
}

// Advance moves branch from one commit to another, and with it the files and
// index of r, which must be the branch's Holder. Unrelated edits stay as they are.
func (r Repo) Advance(ctx context.Context, branch string, from, to Point, reason string) error {
	session, err := r.patient().Start(ctx, "update-ref", "-m", reason, "--stdin")
	if err != nil {
		return err
	}
	defer func() { _ = session.Close() }()
	// To git, all zeros is a branch that does not exist.
	none := strings.Repeat("0", len(to.Tree))
	// A prepared transaction holds the branch's lock while the files change, and
	// is dropped if this process dies.
	if _, err := session.Ask(fmt.Sprintf("start\nupdate refs/heads/%s %s %s\nprepare\n", branch, cmp.Or(to.Commit, none), cmp.Or(from.Commit, none))); err != nil {
		return err
	}
	if _, err := session.Ask(""); err != nil {
		if tip, _ := r.Tip(ctx, branch); tip != from.Commit {
			return ErrMoved
		}
		return classify(err)
	}
	if r.Root != "" {
		if own, err := r.Branch(ctx); err != nil || own != branch {
			return errors.Join(ErrMoved, err)
		}
		if err := checkOut(ctx, r.git(), from.Tree, to.Tree); err != nil {
			return err
		}
	}
	_, err = session.Ask("commit\n")
	return err
}

// checkOut waits out an editor or a shell prompt that has the index locked.
func checkOut(ctx context.Context, g git.Git, from, to string) (err error) {
	for range 40 {
		// Without fresh stat data, a file that was only touched counts as edited.
		// A refresh that fails only makes read-tree more careful.
		_ = g.Run(ctx, "update-index", "-q", "--ignore-submodules", "--refresh")
		var stderr string
		_, stderr, err = g.Capture(ctx, "read-tree", "-m", "-u", from, to)
		if err == nil && strings.Contains(stderr, "unable to unlink") {
			return fmt.Errorf("git read-tree: %s", stderr) // to git this is only a warning
		}
		if err = classify(err); !errors.Is(err, ErrLocked) {
			break
		}
		time.Sleep(50 * time.Millisecond)
	}
	return err
}

// classify spots the failures that git meets before it writes anything.
func classify(err error) error {
	switch message := fmt.Sprint(err); {
	case strings.Contains(message, ".lock': File exists"):
		return fmt.Errorf("%w: %w", ErrLocked, err)
	case strings.Contains(message, "not uptodate"), strings.Contains(message, "would be overwritten"), strings.Contains(message, "would lose untracked"):
		return fmt.Errorf("%w: %w", ErrEdited, err)
	}
	return err
}
