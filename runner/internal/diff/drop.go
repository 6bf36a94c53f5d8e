package diff

import (
	"context"
	"maps"
	"slices"
	"strings"

	"github.com/coppice/coppice/runner/internal/workspace"
	"github.com/coppice/coppice/runner/task"
	"github.com/coppice/coppice/runner/text"
	"github.com/coppice/coppice/worktree"
)

// A Dropped is a file's whole change, or one hunk of it.
type Dropped struct {
	task.Place
	// Hunk is the start of its text; "" for a whole file.
	Hunk string
}

// A fileDrop is what to take out of one change: some hunks, by their first lines, or with none all of it.
type fileDrop struct {
	change worktree.Change
	whole  bool
	hunks  map[int]worktree.Hunk
}

// A dropSet has a fileDrop for each change, by its path.
type dropSet map[string]*fileDrop

func (s dropSet) of(c worktree.Change) *fileDrop {
	if s[c.Path] == nil {
		s[c.Path] = &fileDrop{change: c, hunks: map[int]worktree.Hunk{}}
	}
	return s[c.Path]
}

// Without returns the work's tree with some files, folders and hunks taken out, which are named as "path" or
// "path:line". It changes nothing.
func (w *Work) Without(ctx context.Context, names []string) (tree worktree.TreeID, dropped []Dropped, err error) {
	set := dropSet{}
	for _, name := range names {
		if err := w.addToDrop(ctx, set, name); err != nil {
			return "", nil, err
		}
	}
	var whole []string
	var edits []worktree.Change
	for _, path := range slices.Sorted(maps.Keys(set)) {
		d := set[path]
		c, place := d.change, task.Place{Path: task.Path(path), Side: task.NewSide}
		if c.Submodule() || c.WasSubmodule() {
			return "", nil, task.Refuse(task.RefusedSubmodule, "%s is a submodule, which a drop cannot move", place.Path).
				At([]string{path}).Do(task.ActionContinue, w.space.Task().ID, "to have the agent take that back")
		}
		if d.whole {
			whole, dropped = append(whole, c.Ends()...), append(dropped, Dropped{Place: place})
			continue
		}
		var hunks []worktree.Hunk
		for _, start := range slices.Sorted(maps.Keys(d.hunks)) {
			h := d.hunks[start]
			place.Line, place.EndLine = h.New.Start+1, h.New.End
			hunks, dropped = append(hunks, h), append(dropped, Dropped{place, strings.ToValidUTF8(h.Text, "\uFFFD")})
		}
		if c.NewID, err = w.repo.WithoutHunks(ctx, c, hunks); err != nil {
			return "", nil, err
		}
		edits = append(edits, c)
	}
	tree, err = w.edited(ctx, whole, edits)
	return tree, dropped, err
}

// addToDrop reads one name. A file whose own name ends like a line number comes first.
func (w *Work) addToDrop(ctx context.Context, set dropSet, name string) error {
	path, err := w.repoPath(name)
	if err != nil {
		return err
	}
	changes, err := w.changes(ctx, w.pending())
	if err != nil {
		return err
	}
	if c, err := w.changeAt(ctx, path); err == nil {
		set.of(c).whole = true
		return nil
	}
	inFolder := false
	for _, c := range changes {
		if path == "." || slices.ContainsFunc(c.Ends(), func(end string) bool { return workspace.Under(end, path) }) {
			set.of(c).whole, inFolder = true, true
		}
	}
	if inFolder {
		return nil
	}
	place, hasLines := task.ParsePlace(name)
	if !hasLines {
		return w.notInDiff(path)
	}
	return w.addHunksToDrop(ctx, set, place)
}

// addHunksToDrop adds the hunks from the one that shows a place's first line to the one that shows its last.
func (w *Work) addHunksToDrop(ctx context.Context, set dropSet, place task.Place) error {
	path, err := w.repoPath(string(place.Path))
	if err != nil {
		return err
	}
	c, err := w.changeAt(ctx, path)
	if err != nil {
		return err
	}
	side := usualSide(c)
	hunks, _ := w.hunksOf(ctx, w.pending(), c)    // hunkAt words the error
	if len(hunks) == 1 && hunks[0].New.End == 0 { // the file was emptied
		side = task.OldSide
	}
	first, err := w.hunkAt(ctx, c, side, place.Line)
	if err != nil {
		return err
	}
	last, err := w.hunkAt(ctx, c, side, max(place.Line, place.EndLine))
	if err != nil {
		return err
	}
	d := set.of(c)
	d.whole = d.whole || c.Status == 'A' || c.Status == 'D'
	for _, h := range hunks {
		if first.New.Start <= h.New.Start && h.New.Start <= last.New.Start {
			d.hunks[h.New.Start] = h
		}
	}
	return nil
}

// edited returns the work's tree with some files as the base has them, and others replaced.
func (w *Work) edited(ctx context.Context, whole []string, edits []worktree.Change) (worktree.TreeID, error) {
	reverse, err := w.repo.Changes(ctx, w.Tree, w.Base)
	if err != nil {
		return "", err
	}
	slices.Sort(whole)
	var staying []string
	for _, c := range reverse {
		if worktree.Among(whole, c.Path) {
			edits = append(edits, c)
		} else {
			staying = append(staying, c.Path)
		}
	}
	// A file cannot come back where the work has a folder, nor a folder where it has a file.
	returning := slices.DeleteFunc(slices.Clone(edits), func(c worktree.Change) bool { return c.Status != 'A' })
	if displaced := worktree.Overlap(staying, worktree.PathsOf(returning)); len(displaced) > 0 {
		return "", task.Invalid("", "these are in the way of what would come back, so drop them too: %s", text.Some(displaced))
	}
	return w.repo.EditTree(ctx, w.Tree, edits)
}
