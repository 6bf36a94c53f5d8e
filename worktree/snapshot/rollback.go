package snapshot

import (
	"context"
	"os"
	"strings"

	"github.com/coppice/coppice/worktree"
	"github.com/coppice/coppice/worktree/internal/pathset"
)

// A RollBackRequest describes a change of the working files that failed or was killed.
type RollBackRequest struct {
	From, To worktree.TreeID
	// Staged says that the change was to the index too.
	Staged bool
	// Untouched lists files that it changed only in the index.
	Untouched []string
}

// RollBack undoes the part of a change that was written. It leaves alone, and returns, the files that match
// neither tree: somebody has edited them since.
func RollBack(ctx context.Context, r worktree.Repo, req RollBackRequest) (kept []string, err error) {
	reverse, err := r.Changes(ctx, req.To, req.From)
	if err != nil {
		return nil, err
	}
	files, err := ReadFiles(ctx, r)
	if err != nil {
		return nil, err
	}
	defer files.Close()
	if err := files.Include(ctx, worktree.PathsOf(reverse)); err != nil {
		return nil, err
	}
	sinceFrom, err := r.ChangedPaths(ctx, req.From, files.Tree)
	if err != nil {
		return nil, err
	}
	sinceTo, err := r.ChangedPaths(ctx, req.To, files.Tree)
	if err != nil {
		return nil, err
	}
	differsFromOld, differsFromNew := pathset.New(sinceFrom), pathset.New(sinceTo)
	untouched := pathset.New(req.Untouched)
	var written []worktree.Change
	for _, c := range reverse {
		switch {
		case !differsFromOld[c.Path], untouched[c.Path]:
		case !differsFromNew[c.Path] || halfWritten(ctx, r, c):
			written = append(written, c)
		default:
			kept = append(kept, c.Path)
		}
	}
	restored, err := r.EditTree(ctx, files.Tree, written)
	if err != nil {
		return nil, err
	}
	if err := files.Apply(ctx, restored); err != nil || !req.Staged {
		return kept, err
	}
	return kept, r.Unstage(ctx, reverse)
}

// halfWritten reports whether a file is missing or cut short, as when git was killed while writing it. Such a file
// holds nothing that the trees do not.
func halfWritten(ctx context.Context, r worktree.Repo, reverse worktree.Change) bool {
	if info, err := r.Lstat(reverse.Path); err != nil || info.IsDir() {
		return true
	}
	content, err := os.ReadFile(r.Abs(reverse.Path))
	if err != nil {
		return false
	}
	whole, _, err := r.Git().Capture(ctx, "cat-file", "--filters", "--path="+reverse.Path, reverse.OldID)
	return len(content) == 0 || err == nil && strings.HasPrefix(whole, string(content))
}
