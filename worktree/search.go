package worktree

import (
	"context"
	"io"
)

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
