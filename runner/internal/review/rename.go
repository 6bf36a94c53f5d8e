package review

import (
	"context"

	"github.com/coppice/coppice/runner/internal/text"
	"github.com/coppice/coppice/worktree"
)

// warnOfSplitRenames only warns, since a rename is git's guess.
func (m *merge) warnOfSplitRenames(ctx context.Context, unwanted func(file string) bool) error {
	changes, err := m.repo.Diff(ctx, m.base, m.work, nil)
	var behind []string
	for _, c := range changes {
		switch {
		case c.OldPath == "" || unwanted(c.OldPath) == unwanted(c.Path):
		case unwanted(c.Path):
			behind = append(behind, c.Path)
		default:
			behind = append(behind, c.OldPath)
		}
	}
	if len(behind) > 0 {
		m.warn("paths takes only one end of a rename, and the other stays pending: %s", text.Some(behind))
	}
	return err
}

// warnOfMovedEdits names the files that the target has edited and the merge removes. That
// is no conflict only where git has followed a rename.
func (m *merge) warnOfMovedEdits(effects []worktree.Change) {
	removed := map[string]string{}
	for _, c := range m.changes {
		if c.Status == 'D' {
			removed[c.Path] = c.OldID
		}
	}
	var moved []string
	for _, c := range effects {
		if id, ok := removed[c.Path]; ok && c.Status == 'D' && c.OldID != id {
			moved = append(moved, c.Path)
		}
	}
	if len(moved) > 0 {
		m.warn("later edits to %s have followed a rename, and are in the file under its other name", text.Some(moved))
	}
}
