package worktree

import (
	"bytes"
	"context"
	"strings"

	"github.com/coppice/coppice/worktree/internal/git"
)

// streaming makes git keep only a little of a pack in memory.
func streaming(g git.Git) git.Git {
	return g.Config("core.packedGitWindowSize=4m", "core.packedGitLimit=16m", "core.deltaBaseCacheLimit=16m")
}

// Small returns a file's content, unless it has more than limit bytes.
func (r *Reader) Small(id string, limit int64) (content []byte, fits bool, err error) {
	if size, err := r.Size(id); err != nil || size > limit {
		return nil, false, err
	}
	var buffer bytes.Buffer
	err = r.Copy(&buffer, id)
	return buffer.Bytes(), true, err
}

// FileIDs returns the id of every file in a tree.
func (r Repo) FileIDs(ctx context.Context, tree TreeID) (map[string]bool, error) {
	listed, err := r.Git().Fields(ctx, "ls-tree", "-r", "-z", "--object-only", "--full-tree", string(tree))
	ids := make(map[string]bool, len(listed))
	for _, id := range listed {
		ids[id] = true
	}
	return ids, err
}

// Link reports whether the change leaves a symbolic link.
func (c Change) Link() bool { return c.NewMode == "120000" }

// WritesFile reports whether the change gives a plain file new content, or a new name.
func (c Change) WritesFile() bool {
	return strings.HasPrefix(c.NewMode, "100") && (c.NewID != c.OldID || c.Status != 'M')
}

// WasFile reports whether there was a plain file before the change.
func (c Change) WasFile() bool { return strings.HasPrefix(c.OldMode, "100") }
