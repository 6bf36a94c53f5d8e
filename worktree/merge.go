package worktree

import (
	"context"
	"fmt"
	"regexp"
	"slices"

	"github.com/coppice/coppice/worktree/internal/git"
)

// Merge is a three-way merge of trees that touches no file and no ref. Where
// there are conflicts, the merged tree holds conflict markers.
func (r Repo) Merge(ctx context.Context, base, ours, theirs string) (tree string, conflicts []string, err error) {
	switch {
	case base == ours:
		return theirs, nil, nil
	case base == theirs, ours == theirs:
		return ours, nil, nil
	}
	// Before 2.40 git takes no explicit base, so throwaway commits spell it out.
	root, err := r.Record(ctx, base, "base")
	if err != nil {
		return "", nil, err
	}
	args := []string{"merge-tree", "--write-tree", "--name-only", "--no-messages", "-z"}
	for _, side := range []string{ours, theirs} {
		point, err := r.Record(ctx, side, "side", root.Commit)
		if err != nil {
			return "", nil, err
		}
		args = append(args, point.Commit)
	}
	// A guess that a folder was renamed would move a new file out of its scope.
	fields, err := r.git().Config("merge.directoryRenames=false").Fields(ctx, args...)
	switch {
	case err == nil && len(fields) == 1:
		return fields[0], nil, nil
	case git.ExitCode(err) == 1 && len(fields) > 1:
		for _, path := range fields[1:] {
			conflicts = append(conflicts, sideName.ReplaceAllString(path, ""))
		}
		return fields[0], sortedUnion(conflicts), nil
	case err == nil:
		err = fmt.Errorf("git merge-tree: unexpected output %q", fields)
	}
	return "", nil, err
}

// Overlay is a Merge in which theirs wins each file that conflicts.
func (r Repo) Overlay(ctx context.Context, base, ours, theirs string) (tree string, overridden []string, err error) {
	if tree, overridden, err = r.Merge(ctx, base, ours, theirs); err == nil {
		tree, err = r.Take(ctx, tree, theirs, overridden)
	}
	return tree, overridden, err
}

// Take returns tree with paths as they are in source.
func (r Repo) Take(ctx context.Context, tree, source string, paths []string) (string, error) {
	if len(paths) == 0 {
		return tree, nil
	}
	changes, err := r.Changes(ctx, tree, source)
	if err != nil {
		return "", err
	}
	wanted := newPathSet(paths)
	return r.Graft(ctx, tree, slices.DeleteFunc(changes, func(c Change) bool {
		return !wanted.covers(sideName.ReplaceAllString(c.Path, ""))
	}))
}

// WithMarkers returns the files that differ between two trees and, in the second,
// hold a conflict marker that Merge wrote. Those are labelled with commit ids.
func (r Repo) WithMarkers(ctx context.Context, from, to string) ([]string, error) {
	changed, err := r.ChangedPaths(ctx, from, to)
	if err != nil {
		return nil, err
	}
	return r.Grep(ctx, to, "^(<{7,}|>{7,}) [0-9a-f]{40}", changed)
}

// sideName is what git adds to the name of a file that is in the way of a folder.
var sideName = regexp.MustCompile(`~[0-9a-f]{40,64}$`)

// Graft returns the tree onto with each change's new side put in.
func (r Repo) Graft(ctx context.Context, onto string, changes []Change) (string, error) {
	if len(changes) == 0 {
		return onto, nil
	}
	ix, err := r.copyIndex("")
	if err != nil {
		return "", err
	}
	defer ix.close()
	if err := ix.git.Run(ctx, "read-tree", onto); err != nil {
		return "", err
	}
	if err := setEntries(ctx, ix.git, changes); err != nil {
		return "", err
	}
	return ix.stage(ctx, nil, nil)
}

// setEntries writes each change's new side to g's index.
func setEntries(ctx context.Context, g git.Git, changes []Change) error {
	var entries []string
	for _, c := range changes {
		entries = append(entries, c.NewMode+" "+c.NewID+"\t"+c.Path)
	}
	return g.Stdin(git.Join(entries)).Run(ctx, "update-index", "-z", "--index-info")
}
