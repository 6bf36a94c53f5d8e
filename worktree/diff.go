package worktree

import (
	"bufio"
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/coppice/coppice/worktree/internal/git"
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
	// Added and Deleted count lines. Only Diff and Patch fill them and Binary.
	Added, Deleted int
	Binary         bool
	// PatchSize is how many bytes of a patch are this change's.
	PatchSize int64
}

// Submodule reports whether the change sets a submodule's commit.
func (c Change) Submodule() bool { return c.NewMode == git.GitlinkMode }

// WasSubmodule reports whether there was a submodule before the change.
func (c Change) WasSubmodule() bool { return c.OldMode == git.GitlinkMode }

// diffing returns git for a diff of trees. With an index, it would read a working file that it takes for unchanged
// in place of the tree's.
func (r Repo) diffing() git.Git { return streaming(r.Git()).WithIndex(r.archive().path("no-index")) }

// diffTree returns the arguments of a diff. Unlike git diff, diff-tree ignores the user's diff settings.
func diffTree(from, to TreeID, paths []string, flags ...string) []string {
	return slices.Concat([]string{"diff-tree", "-r", "--no-abbrev", "--ignore-submodules=none"}, flags,
		[]string{string(from), string(to), "--"}, paths)
}

// Renames is Changes with renames. Unlike Diff, it reads only the files that may have been renamed.
func (r Repo) Renames(ctx context.Context, from, to TreeID) ([]Change, error) {
	fields, err := r.diffing().Fields(ctx, diffTree(from, to, nil, "-z", "-M", "--raw")...)
	if err != nil {
		return nil, err
	}
	return parseRaw(fields)
}

// Diff lists the changes under paths, or all of them, with renames and line counts.
func (r Repo) Diff(ctx context.Context, from, to TreeID, paths []string) ([]Change, error) {
	changes, _, err := r.Patch(ctx, PatchRequest{From: from, To: to, Paths: paths})
	return changes, err
}

// readCounted reads what --raw and --numstat print, up to the patch.
func readCounted(fromGit *bufio.Reader) (changes []Change, err error) {
	// An entry is a field and then its paths.
	readEntry := func(paths func(first string) int) (fields []string, err error) {
		for len(fields) == 0 || len(fields) <= paths(fields[0]) {
			field, err := fromGit.ReadString(0)
			if err != nil {
				return nil, fmt.Errorf("git diff-tree: the list of changes: %w", err)
			}
			fields = append(fields, field[:len(field)-1])
		}
		return fields, nil
	}
	for next, _ := fromGit.Peek(1); string(next) == ":"; next, _ = fromGit.Peek(1) {
		fields, err := readEntry(func(about string) int { return 1 + strings.Count(about, " R") })
		if err != nil {
			return nil, err
		}
		one, err := parseRaw(fields)
		if err != nil {
			return nil, err
		}
		changes = append(changes, one...)
	}
	for i := range changes {
		c, paths := &changes[i], 0
		if c.Status == 'R' {
			paths = 2
		}
		fields, err := readEntry(func(string) int { return paths })
		if err != nil {
			return nil, err
		}
		added, rest, _ := strings.Cut(fields[0], "\t")
		deleted, _, _ := strings.Cut(rest, "\t")
		c.Binary = added == "-"
		c.Added, _ = strconv.Atoi(added)
		c.Deleted, _ = strconv.Atoi(deleted)
	}
	_, _ = fromGit.Discard(len("\x00")) // it is there only before a patch
	return changes, nil
}

func parseRaw(fields []string) (changes []Change, err error) {
	for len(fields) > 0 && strings.HasPrefix(fields[0], ":") {
		about := strings.Fields(fields[0][1:])
		if len(about) != 5 || len(fields) < 2 {
			return nil, fmt.Errorf("git diff-tree: unexpected entry %q", fields[0])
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
	return changes, nil
}

// Link reports whether the change leaves a symbolic link.
func (c Change) Link() bool { return c.NewMode == "120000" }

// WritesFile reports whether the change gives a plain file new content, or a new name.
func (c Change) WritesFile() bool {
	return strings.HasPrefix(c.NewMode, "100") && (c.NewID != c.OldID || c.Status != 'M')
}

// WasFile reports whether there was a plain file before the change.
func (c Change) WasFile() bool { return strings.HasPrefix(c.OldMode, "100") }

// Ends returns the change's path, and for a rename its old one too.
func (c Change) Ends() []string {
	if c.OldPath == "" {
		return []string{c.Path}
	}
	return []string{c.Path, c.OldPath}
}
