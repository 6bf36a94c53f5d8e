package recipe

import (
	"cmp"
	"slices"
	"strings"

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

// findMovedCredentials adds to reasons the new files that have lines of a deleted credential file, since git does not
// see a rename with many edits as a rename.
func findMovedCredentials(changes []worktree.Change, patches, reasons []string) {
	const shortestSecret = 8
	moved := map[string]bool{}
	for i, change := range changes {
		if reasons[i] == "" || change.Status != 'D' {
			continue
		}
		for line := range strings.Lines(patches[i]) {
			if content, removed := strings.CutPrefix(line, "-"); removed && len(content) > shortestSecret {
				moved["+"+content] = true
			}
		}
	}
	wasRemoved := func(line string) bool { return moved[line] }
	for i, change := range changes {
		if len(moved) > 0 && change.Status == 'A' &&
			slices.ContainsFunc(slices.Collect(strings.Lines(patches[i])), wasRemoved) {
			reasons[i] = cmp.Or(reasons[i], "it has lines of a credential file that was deleted")
		}
	}
}
