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
	base, ours, theirs := trees.Base, trees.Ours, trees.Theirs
	switch {
	case base == ours:
		return theirs, nil, nil
	case base == theirs, ours == theirs:
		return ours, nil, nil
	}
	// Before 2.40 git takes no explicit base, so throwaway commits spell it out.
	root, err := r.InternalCommit(ctx, base, "base")
	if err != nil {
		return "", nil, err
	}
	args := []string{"merge-tree", "--write-tree", "--name-only", "--no-messages", "-z"}
	for _, side := range []TreeID{ours, theirs} {
		point, err := r.InternalCommit(ctx, side, "side", root.Commit)
		if err != nil {
			return "", nil, err
		}
		args = append(args, string(point.Commit))
	}
	// A guess that a folder was renamed would move a new file out of its scope.
	fields, err := r.Git().Config("merge.directoryRenames=false").Fields(ctx, args...)
	switch {
	case err == nil && len(fields) == 1:
		return TreeID(fields[0]), nil, nil
	case git.ExitCode(err) == 1 && len(fields) > 1:
		for _, path := range fields[1:] {
			conflicts = append(conflicts, sideName.ReplaceAllString(path, ""))
		}
		return TreeID(fields[0]), pathset.Union(conflicts), nil
	case err == nil:
		err = fmt.Errorf("git merge-tree: unexpected output %q", fields)
	}
	return "", nil, err
}

// Overlay is a Merge in which theirs wins each file that conflicts.
func (r Repo) Overlay(ctx context.Context, trees ThreeWay) (tree TreeID, overridden []string, err error) {
	if tree, overridden, err = r.Merge(ctx, trees); err == nil {
		tree, err = r.TakePaths(ctx, TakeRequest{Into: tree, From: trees.Theirs, Paths: overridden})
	}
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
		return !wanted.Covers(sideName.ReplaceAllString(c.Path, ""))
	}))
}

// WithMarkers returns the files that differ between two trees and, in the second,
// hold a conflict marker that Merge wrote. Those are labelled with commit ids.
func (r Repo) WithMarkers(ctx context.Context, from, to TreeID) ([]string, error) {
	changed, err := r.ChangedPaths(ctx, from, to)
	if err != nil {
		return nil, err
	}
	return r.Grep(ctx, to, "^(<{7,}|>{7,}) [0-9a-f]{40}", changed)
}

// sideName is what git adds to the name of a file that is in the way of a folder.
var sideName = regexp.MustCompile(`~[0-9a-f]{40,64}$`)

// EditTree returns the tree onto with each change's new side put in.
func (r Repo) EditTree(ctx context.Context, onto TreeID, changes []Change) (TreeID, error) {
	if len(changes) == 0 {
		return onto, nil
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

// setEntries writes each change's new side to g's index.
func setEntries(ctx context.Context, g git.Git, changes []Change) error {
	var entries []string
	for _, c := range changes {
		entries = append(entries, c.NewMode+" "+c.NewID+"\t"+c.Path)
	}
	return g.Stdin(git.Join(entries)).Run(ctx, "update-index", "-z", "--index-info")
}

// Unstage reverses the index entries that a checkout had already written.
func (r Repo) Unstage(ctx context.Context, reverse []Change) error {
	entries, err := r.Git().Fields(ctx, "ls-files", "-z", "--stage")
	if err != nil {
		return err
	}
	indexed := map[string]string{}
	for _, entry := range entries {
		about, path, _ := strings.Cut(entry, "\t")
		indexed[path] = about
	}
	written := slices.DeleteFunc(reverse, func(c Change) bool {
		about, present := indexed[c.Path]
		if c.Status == 'A' {
			return present
		}
		return about != c.OldMode+" "+c.OldID+" 0"
	})
	if len(written) == 0 {
		return nil
	}
	return setEntries(ctx, r.Git(), written)
}
