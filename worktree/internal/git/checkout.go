package git

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"
)

// GitlinkMode is the mode of a submodule in a tree or an index.
const GitlinkMode = "160000"

// After one of these errors, git has written nothing.
var (
	ErrEdited = errors.New("a file was edited meanwhile")
	ErrLocked = errors.New("another git process holds a lock")
)

// CheckOut turns the index and the files from one tree into another, and keeps unrelated edits.
func (g Git) CheckOut(ctx context.Context, from, to string) error {
	return whenUnlocked(func() error {
		g.Refresh(ctx)
		_, stderr, err := g.Capture(ctx, "read-tree", "-m", "-u", from, to)
		if err == nil && strings.Contains(stderr, "unable to unlink") {
			return fmt.Errorf("git read-tree: %s", stderr) // to git this is only a warning
		}
		return err
	})
}

// CanCheckOut returns the error with which CheckOut would refuse, and changes only the index's stat data.
func (g Git) CanCheckOut(ctx context.Context, from, to string) error {
	return whenUnlocked(func() error {
		g.Refresh(ctx)
		return g.Run(ctx, "read-tree", "-m", "-u", "--dry-run", from, to)
	})
}

// Refresh renews the index's stat data, without which a file that was only touched counts as edited.
// If it fails, git is only more careful.
func (g Git) Refresh(ctx context.Context) {
	_ = g.Run(ctx, "update-index", "-q", "--ignore-submodules", "--refresh")
}

// RunWhenUnlocked is Run for a command that locks the index.
func (g Git) RunWhenUnlocked(ctx context.Context, args ...string) error {
	return whenUnlocked(func() error { return g.Run(ctx, args...) })
}

// whenUnlocked retries for two seconds while another process, such as an editor, has the index locked.
func whenUnlocked(try func() error) (err error) {
	for range 40 {
		if err = Classify(try()); !errors.Is(err, ErrLocked) {
			break
		}
		time.Sleep(50 * time.Millisecond)
	}
	return err
}

// Export writes files of a tree below a folder, as a checkout would. It overwrites the index, which must be private.
func (g Git) Export(ctx context.Context, tree string, paths []string, folder string) error {
	if len(paths) == 0 {
		return nil
	}
	if err := g.Run(ctx, "read-tree", tree); err != nil {
		return err
	}
	return g.StdinFields(paths).Run(ctx, "checkout-index", "--force", "--prefix="+folder+"/", "-z", "--stdin")
}

// Classify adds ErrLocked or ErrEdited to the failures that git meets before it writes anything.
func Classify(err error) error {
	switch message := fmt.Sprint(err); {
	case strings.Contains(message, ".lock': File exists"):
		return fmt.Errorf("%w: %w", ErrLocked, err)
	case strings.Contains(message, "not uptodate"), strings.Contains(message, "would be overwritten"),
		strings.Contains(message, "would lose untracked"):
		return fmt.Errorf("%w: %w", ErrEdited, err)
	}
	return err
}

// WithIndex makes git use a private index file.
func (g Git) WithIndex(file string) Git {
	return g.Env("GIT_INDEX_FILE="+file).Config("core.splitIndex=false", "index.sparse=false")
}

// WriteTree stores the index as a tree.
func (g Git) WriteTree(ctx context.Context) (string, error) {
	// --missing-ok: a sparse, partial clone lacks the blobs outside its cone.
	return g.Line(ctx, "write-tree", "--missing-ok")
}
