package recipe

import (
	"cmp"

	"github.com/coppice/coppice/runner/internal/secret"
	"github.com/coppice/coppice/worktree"
)

// whyCredential says why either side of a file's change is a credential file, or returns "".
func whyCredential(reader *worktree.Reader, change worktree.Change) (why string) {
	judge := func(path, id string) string {
		return secret.ByFile(path, func() ([]byte, bool) {
			content, fits, err := reader.Small(id, secret.HarmlessLimit)
			return content, fits && err == nil
		})
	}
	if change.Status != 'D' {
		why = judge(change.Path, change.NewID)
	}
	if why == "" && change.Status != 'A' {
		why = judge(cmp.Or(change.OldPath, change.Path), change.OldID)
	}
	return why
}

// whyKey reads both versions whole, since a hunk can show part of a key without its header.
func whyKey(reader *worktree.Reader, change worktree.Change) (string, error) {
	var before, after secret.KeyFinder
	if change.WasFile() {
		if err := reader.Copy(&before, change.OldID); err != nil {
			return "", err
		}
	}
	if change.WritesFile() {
		if err := reader.Copy(&after, change.NewID); err != nil {
			return "", err
		}
	}
	return cmp.Or(before.Why, after.Why), nil
}
