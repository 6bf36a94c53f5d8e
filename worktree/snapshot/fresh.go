package snapshot

import (
	"context"
	"encoding/binary"
	"io"
	"math"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/coppice/coppice/worktree"
)

// ReadFresh is ReadFiles for a worktree in which git has just checked out at, and which nobody else knows of yet.
// git would read every file again, since they are as new as its index. That is needless where it can only find
// what it wrote.
func ReadFresh(ctx context.Context, r worktree.Repo, at worktree.Point) (*Files, error) {
	ix, err := newStampedIndex(ctx, r, r.IndexFile(), at.Tree)
	if err != nil {
		return nil, err
	}
	if err := ix.copyFile(); err != nil {
		ix.close()
		return nil, err
	}
	const noOtherWriter = math.MaxInt64
	written := ix.takeManifest(status{}, noOtherWriter)
	attributes := r.RuleFiles(ix.settings)
	for _, file := range written {
		if path.Base(file) == ".gitattributes" {
			attributes = append(attributes, r.Abs(file))
		}
	}
	// The counts differ with submodules, and with names that the file system takes for the same.
	if ix.manifest != nil && len(written) == TrackedFiles(r) && !slices.ContainsFunc(attributes, convertsFiles) {
		ix.fileHoldsTree, ix.mayHideEdits = false, false
		return &Files{Head: at.Commit, Tree: at.Tree, index: ix}, nil
	}
	ix.manifest = nil
	return ix.filesOrClose(ctx, nil)
}

// newStampedIndex returns the index of a file that holds tree. Each of its looks leaves a manifest.
func newStampedIndex(ctx context.Context, r worktree.Repo, file string, tree worktree.TreeID) (*index, error) {
	settings, err := r.ContentSettings(ctx)
	if err != nil {
		return nil, err
	}
	ix, err := newIndex(r, file, r.StateDir)
	if err != nil {
		return nil, err
	}
	ix.useStamps(settings)
	ix.tree = tree
	return ix, nil
}

// convertsFiles reports whether a file of attributes may make git store a file otherwise than it was committed.
// text=auto cannot, since it leaves alone what was committed with CRLF.
func convertsFiles(attributes string) bool {
	content, _ := os.ReadFile(attributes)
	for line := range strings.Lines(string(content)) {
		words := strings.Fields(line)
		if len(words) == 0 || strings.HasPrefix(words[0], "#") {
			continue
		}
		for _, word := range words[1:] {
			name, _, _ := strings.Cut(word, "=")
			converts := []string{"text", "eol", "crlf", "filter", "ident", "working-tree-encoding"}
			if word != "text=auto" && slices.Contains(converts, name) {
				return true
			}
		}
	}
	return false
}

// TrackedFiles counts the entries of a checkout's index.
func TrackedFiles(r worktree.Repo) int {
	_, entries := indexHeader(r)
	return entries
}

func indexHeader(r worktree.Repo) (version, entries int) {
	var header [12]byte
	if f, err := os.Open(r.IndexFile()); err == nil {
		_, _ = io.ReadFull(f, header[:])
		_ = f.Close()
	}
	return int(binary.BigEndian.Uint32(header[4:])), int(binary.BigEndian.Uint32(header[8:]))
}

// StampSpare scans a spare checkout of tree, and leaves a manifest beside its index, which is a private file.
func StampSpare(ctx context.Context, r worktree.Repo, indexFile string, tree worktree.TreeID) error {
	ix, err := newStampedIndex(ctx, r, indexFile, tree)
	if err != nil {
		return err
	}
	defer ix.close()
	if _, err := ix.look(ctx); err != nil {
		return err
	}
	ix.manifest.save(filepath.Join(filepath.Dir(indexFile), manifestName))
	return nil
}

// ReadSpare is ReadFiles for a worktree whose files were a spare's, in which git has checked out at. The spare's
// index is never written in place.
func ReadSpare(ctx context.Context, r worktree.Repo, indexFile string, at worktree.Point) (*Files, error) {
	ix, err := newStampedIndex(ctx, r, indexFile, at.Tree)
	if err != nil {
		return nil, err
	}
	ix.manifest = readManifest(filepath.Join(filepath.Dir(indexFile), manifestName))
	if ix.followCheckOut(ctx); ix.manifest == nil {
		return ix.filesOrClose(ctx, nil)
	}
	ix.resume(ix.manifest)
	tree, err := ix.stage(ctx, slices.Concat(ix.manifest.Changed, ix.submodules))
	if err != nil {
		ix.close()
		return nil, err
	}
	return &Files{Head: at.Commit, Tree: tree, index: ix}, nil
}
