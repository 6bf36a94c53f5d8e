package worktree

import (
	"context"
	"io"
	"io/fs"
	"slices"
	"strings"

	"github.com/coppice/coppice/worktree/internal/git"
	"github.com/coppice/coppice/worktree/internal/pathset"
)

// Read returns a file's content in a tree. The error is fs.ErrNotExist if the
// tree has no file at path.
func (r Repo) Read(ctx context.Context, tree TreeID, path string) ([]byte, error) {
	entry, err := r.Git().Line(ctx, "ls-tree", "--full-tree", string(tree), "--", path)
	if err != nil {
		return nil, err
	} else if !strings.HasPrefix(entry, "100") {
		return nil, fs.ErrNotExist
	}
	content, _, err := r.Git().Capture(ctx, "cat-file", "blob", strings.Fields(entry)[2])
	return []byte(content), err
}

// Grep returns those of paths that match an extended regular expression in a tree.
func (r Repo) Grep(ctx context.Context, tree TreeID, pattern string, paths []string) (matched []string, err error) {
	for some := range slices.Chunk(paths, 200) {
		found, err := r.Git().Lookup(ctx,
			slices.Concat([]string{"grep", "--no-color", "-lzaE", pattern, string(tree), "--"}, some)...)
		if err != nil {
			return nil, err
		}
		for _, hit := range git.Split(found) {
			matched = append(matched, strings.TrimPrefix(hit, string(tree)+":"))
		}
	}
	return matched, nil
}

// Visible lists the checkout's tracked files, and the untracked ones that are not ignored.
func (r Repo) Visible(ctx context.Context) ([]string, error) {
	paths, err := r.Git().Fields(ctx, "ls-files", "-z", "--cached", "--others", "--exclude-standard")
	return pathset.Union(paths), err
}

// List returns the paths of a tree's files.
func (r Repo) List(ctx context.Context, tree TreeID) ([]string, error) {
	return r.Git().Fields(ctx, "ls-tree", "-r", "-z", "--name-only", "--full-tree", string(tree))
}

// Shallow reports whether the repository lacks some of its history.
func (r Repo) Shallow(ctx context.Context) (bool, error) {
	answer, err := r.Git().Line(ctx, "rev-parse", "--is-shallow-repository")
	return answer == "true", err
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

// LinesWith writes the lines of a tree's files that have one of the texts. The texts are on no command line, so they
// may be secrets.
func (r Repo) LinesWith(ctx context.Context, out io.Writer, tree TreeID, texts []string) error {
	lines, err := r.Git().Env("LC_ALL=C").StdinLines(texts).Lookup(ctx,
		"grep", "--no-color", "--no-recurse-submodules", "-haF", "-f", "-", string(tree), "--")
	if err != nil {
		return err
	}
	_, err = io.WriteString(out, lines)
	return err
}
