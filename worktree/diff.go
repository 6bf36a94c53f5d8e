package worktree

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/coppice/coppice/worktree/internal/git"
	"github.com/coppice/coppice/worktree/internal/pathset"
)

// A Change is one file's difference between two trees.
type Change struct {
	Path string
	// OldPath is set for a rename.
	OldPath string
	// Status is git's letter: A, D, M, R or T.
	Status byte
	// The modes are octal, and "000000" where the file is absent.
	OldMode, NewMode string
	OldID, NewID     string
	// Added and Deleted count lines. Only Diff fills them and Binary.
	Added, Deleted int
	Binary         bool
}

// Submodule reports whether the change sets a submodule's commit.
func (c Change) Submodule() bool { return c.NewMode == git.GitlinkMode }

// WasSubmodule reports whether there was a submodule before the change.
func (c Change) WasSubmodule() bool { return c.OldMode == git.GitlinkMode }

// diffTree returns the arguments of a diff. Unlike git diff, diff-tree ignores the user's diff settings.
func diffTree(from, to TreeID, paths []string, flags ...string) []string {
	return slices.Concat([]string{"diff-tree", "-r", "--no-abbrev", "--ignore-submodules=none"}, flags,
		[]string{string(from), string(to), "--"}, paths)
}

// Changes lists the files that differ between two trees, without looking inside
// them: a rename is a deletion and an addition.
func (r Repo) Changes(ctx context.Context, from, to TreeID) ([]Change, error) {
	if from == to {
		return nil, nil
	}
	fields, err := r.Git().Fields(ctx, diffTree(from, to, nil, "-z", "--raw")...)
	if err != nil {
		return nil, err
	}
	changes, _, err := parseRaw(fields)
	return changes, err
}

// ChangedPaths returns the sorted paths of Changes.
func (r Repo) ChangedPaths(ctx context.Context, from, to TreeID) ([]string, error) {
	if from == to {
		return nil, nil
	}
	paths, err := r.Git().Fields(ctx, diffTree(from, to, nil, "-z", "--name-only")...)
	return pathset.Union(paths), err
}

// Added returns the files that to has and from lacks.
func (r Repo) Added(ctx context.Context, from, to TreeID) ([]string, error) {
	if from == to {
		return nil, nil
	}
	return r.Git().Fields(ctx, diffTree(from, to, nil, "-z", "--name-only", "--diff-filter=A")...)
}

// Diff lists the changes under paths, or all of them, with renames and line counts.
func (r Repo) Diff(ctx context.Context, from, to TreeID, paths []string) ([]Change, error) {
	fields, err := r.Git().Fields(ctx, diffTree(from, to, paths, "-z", "-M", "--raw", "--numstat")...)
	if err != nil {
		return nil, err
	}
	changes, stats, err := parseRaw(fields)
	for i := range changes {
		c, width := &changes[i], 1
		if c.OldPath != "" {
			width = 3
		}
		if len(stats) < width {
			return nil, fmt.Errorf("git diff-tree: no line counts for %q", c.Path)
		}
		counts := strings.SplitN(stats[0], "\t", 3)
		c.Binary = counts[0] == "-"
		c.Added, _ = strconv.Atoi(counts[0])
		c.Deleted, _ = strconv.Atoi(counts[1])
		stats = stats[width:]
	}
	return changes, err
}

func parseRaw(fields []string) (changes []Change, rest []string, err error) {
	for len(fields) > 0 && strings.HasPrefix(fields[0], ":") {
		about := strings.Fields(fields[0][1:])
		if len(about) != 5 || len(fields) < 2 {
			return nil, nil, fmt.Errorf("git diff-tree: unexpected entry %q", fields[0])
		}
		c := Change{
			OldMode: about[0], NewMode: about[1], OldID: about[2], NewID: about[3], Status: about[4][0], Path: fields[1],
		}
		fields = fields[2:]
		if c.Status == 'R' {
			c.OldPath, c.Path, fields = c.Path, fields[0], fields[1:]
		}
		changes = append(changes, c)
	}
	return changes, fields, nil
}
