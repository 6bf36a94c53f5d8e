package recipe

import (
	"cmp"
	"context"

	"github.com/coppice/coppice/runner/internal/secret"
	"github.com/coppice/coppice/worktree"
)

// whyCredential says why either side of a file's change is a credential file, or returns "".
func (c Change) whyCredential(ctx context.Context, change worktree.Change) (why string) {
	inTree := func(tree worktree.TreeID, path string) string {
		return secret.ByFile(path, func() ([]byte, bool) {
			content, err := c.Repo.Read(ctx, tree, path)
			return content, err == nil
		})
	}
	if change.Status != 'D' {
		why = inTree(c.To, change.Path)
	}
	if why == "" && change.Status != 'A' {
		why = inTree(c.From, cmp.Or(change.OldPath, change.Path))
	}
	return why
}
