package worktree

import (
	"context"
	"fmt"
	"strings"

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
		return fields[0], sortedUnion(trimSideNames(fields[1:], args[len(args)-2:])), nil
	case err == nil:
		err = fmt.Errorf("git merge-tree: unexpected output %q", fields)
	}
	return "", nil, err
}

// trimSideNames undoes the "path~side" names that git gives a file which is in
// the way of a folder.
func trimSideNames(paths, sides []string) []string {
	for i := range paths {
		for _, side := range sides {
			paths[i] = strings.TrimSuffix(paths[i], "~"+side)
		}
	}
	return paths
}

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
