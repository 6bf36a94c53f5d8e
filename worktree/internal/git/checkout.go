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

// CheckOut turns the index and the files from one tree into another, and keeps unrelated edits. It retries for two
// seconds while another process, such as an editor, has the index locked.
func (g Git) CheckOut(ctx context.Context, from, to string) (err error) {
	for range 40 {
		// Without fresh stat data, a file that was only touched counts as edited.
		// A refresh that fails only makes read-tree more careful.
		_ = g.Run(ctx, "update-index", "-q", "--ignore-submodules", "--refresh")
		var stderr string
		_, stderr, err = g.Capture(ctx, "read-tree", "-m", "-u", from, to)
		if err == nil && strings.Contains(stderr, "unable to unlink") {
			return fmt.Errorf("git read-tree: %s", stderr) // to git this is only a warning
		}
		if err = Classify(err); !errors.Is(err, ErrLocked) {
			break
		}
		time.Sleep(50 * time.Millisecond)
	}
	return err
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
