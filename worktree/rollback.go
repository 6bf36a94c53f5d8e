package worktree

import (
	"context"
	"os"
	"slices"
	"strings"
)

// RollBack undoes as much as was done of a checkout from one tree to another
// that failed or was killed, in the index too if staged is set. It returns the
// files that match neither tree: somebody has edited them since, so they stay.
func (r Repo) RollBack(ctx context.Context, from, to string, staged bool) (kept []string, err error) {
	reverse, err := r.Changes(ctx, to, from)
	if err != nil {
		return nil, err
	}
	paths := make([]string, len(reverse))
	for i, c := range reverse {
		paths[i] = c.Path
	}
	files, err := r.Files(ctx)
	if err != nil {
		return nil, err
	}
	defer files.Close()
	if err := files.Include(ctx, paths); err != nil {
		return nil, err
	}
	sinceFrom, err := r.ChangedPaths(ctx, from, files.Tree)
	if err != nil {
		return nil, err
	}
	sinceTo, err := r.ChangedPaths(ctx, to, files.Tree)
	if err != nil {
		return nil, err
	}
	notFrom, notTo := newPathSet(sinceFrom), newPathSet(sinceTo)
	var written []Change
	for _, c := range reverse {
		switch {
		case !notFrom[c.Path]:
		case !notTo[c.Path] || r.halfWritten(ctx, c):
			written = append(written, c)
		default:
			kept = append(kept, c.Path)
		}
	}
	restored, err := r.Graft(ctx, files.Tree, written)
	if err != nil {
		return nil, err
	}
	if err := files.Apply(ctx, restored); err != nil || !staged {
		return kept, err
	}
	return kept, r.unstage(ctx, reverse)
}

// halfWritten reports whether a file is missing or cut short, as git leaves the
// one that it was writing. Such a file holds nothing that the trees do not.
func (r Repo) halfWritten(ctx context.Context, reverse Change) bool {
	if info, err := r.lstat(reverse.Path); err != nil || info.IsDir() {
		return true
	}
	content, err := os.ReadFile(r.abs(reverse.Path))
	if err != nil {
		return false
	}
	whole, _, err := r.git().Capture(ctx, "cat-file", "--filters", "--path="+reverse.Path, reverse.OldID)
	return len(content) == 0 || err == nil && strings.HasPrefix(whole, string(content))
}

// unstage reverses the index entries that a checkout had already written.
func (r Repo) unstage(ctx context.Context, reverse []Change) error {
	entries, err := r.git().Fields(ctx, "ls-files", "-z", "--stage")
	if err != nil {
		return err
	}
	indexed := map[string]string{}
	for _, entry := range entries {
		about, path, _ := strings.Cut(entry, "\t")
		indexed[path] = about
	}
	written := slices.DeleteFunc(reverse, func(c Change) bool {
		about, present := indexed[c.Path]
		if c.Status == 'A' {
			return present
		}
		return about != c.OldMode+" "+c.OldID+" 0"
	})
	if len(written) == 0 {
		return nil
	}
	return setEntries(ctx, r.git(), written)
}
