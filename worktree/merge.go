package worktree

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/coppice/coppice/worktree/internal/disk"
	"github.com/coppice/coppice/worktree/internal/git"
	"github.com/coppice/coppice/worktree/internal/pathset"
)

// ThreeWay names the trees of a merge: Ours and Theirs are both changes to Base.
type ThreeWay struct{ Base, Ours, Theirs TreeID }

// Merge is a three-way merge of trees that touches no file and no ref. Where
// there are conflicts, the merged tree holds conflict markers.
func (r Repo) Merge(ctx context.Context, trees ThreeWay) (tree TreeID, conflicts []string, err error) {
	switch {
	case trees.Base == trees.Ours:
		return trees.Theirs, nil, nil
	case trees.Base == trees.Theirs, trees.Ours == trees.Theirs:
		return trees.Ours, nil, nil
	}
	// Before 2.40 merge-tree takes no explicit base, so give it two throwaway commits with the base as their
	// parent.
	root, err := r.InternalCommit(ctx, trees.Base, "base")
	if err != nil {
		return "", nil, err
	}
	args := []string{"merge-tree", "--write-tree", "--name-only", "--no-messages", "-z"}
	for _, side := range []TreeID{trees.Ours, trees.Theirs} {
		point, err := r.InternalCommit(ctx, side, "side", root.Commit)
		if err != nil {
			return "", nil, err
		}
		args = append(args, string(point.Commit))
	}
	// If git guessed that a folder was renamed, it could move a new file out of the task's scope.
	fields, err := r.Git().Config("merge.directoryRenames=false").Fields(ctx, args...)
	// git prints the tree and then the conflicts, and exits 1 if there are any.
	conflicted := git.ExitCode(err) == 1 && len(fields) > 1
	if err != nil && !conflicted {
		return "", nil, err
	} else if len(fields) != 1 && !conflicted {
		return "", nil, fmt.Errorf("git merge-tree: unexpected output %q", fields)
	}
	for _, path := range fields[1:] {
		conflicts = append(conflicts, sideSuffix.ReplaceAllString(path, ""))
	}
	return TreeID(fields[0]), pathset.Union(conflicts), nil
}

// Overlay is a Merge in which theirs wins each file that conflicts.
func (r Repo) Overlay(ctx context.Context, trees ThreeWay) (tree TreeID, overridden []string, err error) {
	if tree, overridden, err = r.Merge(ctx, trees); err != nil {
		return "", nil, err
	}
	tree, err = r.TakePaths(ctx, TakeRequest{Into: tree, From: trees.Theirs, Paths: overridden})
	return tree, overridden, err
}

// A TakeRequest names files or folders to take from one tree into another.
type TakeRequest struct {
	Into, From TreeID
	Paths      []string
}

// TakePaths returns the tree Into with Paths as they are in From.
func (r Repo) TakePaths(ctx context.Context, req TakeRequest) (TreeID, error) {
	if len(req.Paths) == 0 {
		return req.Into, nil
	}
	changes, err := r.Changes(ctx, req.Into, req.From)
	if err != nil {
		return "", err
	}
	wanted := pathset.New(req.Paths)
	return r.EditTree(ctx, req.Into, slices.DeleteFunc(changes, func(c Change) bool {
		return !wanted.Covers(sideSuffix.ReplaceAllString(c.Path, ""))
	}))
}

// WithMarkers returns the files that differ between two trees and, in the second, hold a conflict marker that
// Merge wrote. Unlike a person's markers, those are labelled with commit ids.
func (r Repo) WithMarkers(ctx context.Context, from, to TreeID) ([]string, error) {
	changed, err := r.ChangedPaths(ctx, from, to)
	if err != nil {
		return nil, err
	}
	return r.Grep(ctx, to, "^(<{7,}|>{7,}) [0-9a-f]{40}", changed)
}

// Touching returns the set of those conflicted paths that one of files is, lies in, or was moved aside from.
func Touching(conflicted, files []string) map[string]bool {
	touched := pathset.Folders(files)
	for _, file := range files {
		touched[sideSuffix.ReplaceAllString(file, "")] = true
	}
	return pathset.New(slices.DeleteFunc(slices.Clone(conflicted), func(path string) bool { return !touched[path] }))
}

// sideSuffix is what git adds to the name of a file that is in the way of a folder.
var sideSuffix = regexp.MustCompile(`~[0-9a-f]{40,64}$`)

// EditTree returns a tree with the new side of each change put in.
func (r Repo) EditTree(ctx context.Context, onto TreeID, changes []Change) (TreeID, error) {
	if len(changes) == 0 {
		return onto, nil
	}
	// Each tree that is written here is flushed to disk by itself. git flushes them together, but reads all of onto.
	const few = 100
	if len(changes) <= few {
		reader := r.Reader(ctx)
		defer reader.Close()
		if tree, err := reader.edit(onto, changes); err != nil || tree != "" {
			return tree, err
		}
		return reader.writeTree(nil, len(onto))
	}
	dir, err := disk.Scratch(r.StateDir)
	if err != nil {
		return "", err
	}
	defer os.RemoveAll(dir)
	g := r.Git().WithIndex(filepath.Join(dir, "index"))
	if err := g.Run(ctx, "read-tree", string(onto)); err != nil {
		return "", err
	}
	if err := setEntries(ctx, g, changes); err != nil {
		return "", err
	}
	tree, err := g.WriteTree(ctx)
	return TreeID(tree), err
}

// Without returns a tree without some of its files.
func (r Repo) Without(ctx context.Context, tree TreeID, files []string) (TreeID, error) {
	var deletions []Change
	for _, file := range files {
		deletions = append(deletions, Change{Path: file, NewMode: "0", NewID: strings.Repeat("0", len(tree))})
	}
	return r.EditTree(ctx, tree, deletions)
}

// setEntries writes each change's new side to g's index.
func setEntries(ctx context.Context, g git.Git, changes []Change) error {
	var entries []string
	for _, c := range changes {
		entries = append(entries, c.NewMode+" "+c.NewID+"\t"+c.Path)
	}
	return g.StdinFields(entries).Run(ctx, "update-index", "-z", "--index-info")
}
