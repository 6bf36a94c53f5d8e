package worktree

import (
	"context"
	"io/fs"
	"slices"
	"strings"

	"github.com/coppice/coppice/worktree/internal/git"
)

// Read returns a file's content in a commit. The error is fs.ErrNotExist if the
// commit has no file at path.
func (r Repo) Read(ctx context.Context, commit, path string) ([]byte, error) {
	entry, err := r.git().Line(ctx, "ls-tree", "--full-tree", commit, "--", path)
	if err != nil {
		return nil, err
	} else if !strings.HasPrefix(entry, "100") {
		return nil, fs.ErrNotExist
	}
	content, _, err := r.git().Capture(ctx, "cat-file", "blob", strings.Fields(entry)[2])
	return []byte(content), err
}

// Grep returns those of paths that match an extended regular expression in a tree.
func (r Repo) Grep(ctx context.Context, tree, pattern string, paths []string) (matched []string, err error) {
	for some := range slices.Chunk(paths, 200) {
		found, _, err := r.git().Capture(ctx, slices.Concat([]string{"grep", "--no-color", "-lzaE", pattern, tree, "--"}, some)...)
		if _, err := holds(err); err != nil {
			return nil, err
		}
		for _, hit := range git.Split(found) {
			matched = append(matched, strings.TrimPrefix(hit, tree+":"))
		}
	}
	return matched, nil
}

// Visible lists the checkout's tracked files, and the untracked ones that are not ignored.
func (r Repo) Visible(ctx context.Context) ([]string, error) {
	paths, err := r.git().Fields(ctx, "ls-files", "-z", "--cached", "--others", "--exclude-standard")
	return sortedUnion(paths), err
}

// List returns the paths of a tree's files.
func (r Repo) List(ctx context.Context, tree string) ([]string, error) {
	return r.git().Fields(ctx, "ls-tree", "-r", "-z", "--name-only", "--full-tree", tree)
}

// Shallow reports whether the repository lacks some of its history.
func (r Repo) Shallow(ctx context.Context) (bool, error) {
	answer, err := r.git().Line(ctx, "rev-parse", "--is-shallow-repository")
	return answer == "true", err
}
