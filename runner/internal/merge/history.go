package merge

import (
	"bytes"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/coppice/coppice/runner/internal/workspace"
	"github.com/coppice/coppice/runner/task"
	"github.com/coppice/coppice/runner/text"
	"github.com/coppice/coppice/worktree"
)

// A history is the agent's replayed commits, with what they hold that no diff shows.
type history struct {
	commits []worktree.Commit
	// tainted has the commits whose trees hold one of the unsafe versions, or perhaps a dropped line.
	tainted map[worktree.CommitID]bool
	unsafe  []task.UnsafeFile
	// dropped has the files with such lines.
	dropped map[string]bool
	// unseen has the files of which an untainted commit has lines that are in neither end of the change.
	unseen map[string]bool
}

// screenHistory looks at the versions of files that lie between root and the reviewed tree. It combines a commit
// that holds an unsafe or a dropped one with the next, and warns of the others.
func (r *replayer) screenHistory(
	ctx context.Context, root worktree.Point, tree worktree.TreeID, replayed workspace.Replayed,
) (workspace.Replayed, error) {
	if replayed.Tip.Commit == root.Commit {
		return replayed, nil
	}
	h, err := r.readHistory(ctx, root, replayed.Tip, tree)
	if err != nil {
		return replayed, err
	}
	if len(h.unseen) > 0 {
		r.warnings = append(r.warnings, "the agent's commits have content that was changed again later, and so is in no "+
			"diff, in: "+nameAll(slices.Sorted(maps.Keys(h.unseen))))
	}
	if len(h.unsafe)+len(h.dropped) == 0 {
		return replayed, nil
	}
	if len(h.unsafe) > 0 {
		r.warnings = append(r.warnings, "the agent's commits that held an unsafe version of a file are combined with the "+
			"next, so that version is left out: "+workspace.DescribeUnsafe(workspace.JoinUnsafe(h.unsafe)))
	}
	if len(h.dropped) > 0 {
		r.warnings = append(r.warnings, "so that no dropped line is in the history, the agent's commits are combined "+
			"for as long as they have lines that are in no diff, in: "+nameAll(slices.Sorted(maps.Keys(h.dropped))))
	}
	clean := workspace.Replayed{Tip: root}
	for _, c := range h.commits {
		if h.tainted[c.Commit] {
			clean.Skipped = append(clean.Skipped, c.Message)
			continue
		}
		c.Message, clean.Skipped = strings.Join(append(clean.Skipped, c.Message), "\n\n"), nil
		if clean.Tip, err = r.author.Recommit(ctx, c, c.Tree, clean.Tip.Commit); err != nil {
			return clean, err
		}
	}
	clean.Skipped = append(clean.Skipped, replayed.Skipped...)
	return clean, nil
}

func (r *replayer) readHistory(ctx context.Context, root, tip worktree.Point, tree worktree.TreeID) (h history, err error) {
	if h.commits, err = r.repo.History(ctx, tip.Commit, root.Commit); err != nil {
		return h, err
	}
	final, err := r.repo.Changes(ctx, root.Tree, tree)
	if err != nil {
		return h, err
	}
	reviewed := map[string]worktree.Change{}
	for _, c := range final {
		reviewed[c.Path] = c
	}
	// A dropped hunk may have been in a file of another name, so after a drop no line outside the diff may stay.
	hasDrops := r.space.Task().HasDrops()
	screen, reader := r.space.Screen(ctx), r.repo.Reader(ctx)
	defer screen.Close()
	defer reader.Close()
	h.tainted, h.unseen, h.dropped = map[worktree.CommitID]bool{}, map[string]bool{}, map[string]bool{}
	walk := newVersionWalk(root.Tree)
	// tainting has the unsafe files of the commit at hand, and unread its versions that are yet to be compared.
	tainting, unread := map[string]bool{}, map[string]worktree.Change{}
	for _, commit := range h.commits {
		step, err := r.repo.Changes(ctx, walk.tree, commit.Tree)
		if err != nil {
			return h, err
		}
		var versions []worktree.Change
		for _, c := range walk.advance(commit.Tree, step) {
			delete(tainting, c.Path)
			delete(unread, c.Path)
			if c.Status != 'D' && c.Status != unchanged && c.NewID != reviewed[c.Path].NewID {
				versions, unread[c.Path] = append(versions, c), c
			}
		}
		unsafe, err := screen.Unsafe(workspace.Edit{From: root.Tree, To: commit.Tree, Changes: walk.withDeletion(versions)})
		if err != nil {
			return h, err
		}
		if unsafe, err = r.notAllowed(unsafe); err != nil {
			return h, err
		}
		for _, file := range unsafe {
			tainting[string(file.Path)], h.unsafe = true, append(h.unsafe, file)
		}
		dropped, err := withUnseenLines(reader, unread, reviewed, func(path string) bool { return hasDrops && !tainting[path] })
		if err != nil {
			return h, err
		}
		for _, path := range dropped {
			tainting[path], h.dropped[path] = true, true
		}
		if h.tainted[commit.Commit] = len(tainting) > 0; len(tainting) > 0 {
			continue
		}
		unseen, err := withUnseenLines(reader, unread, reviewed, func(path string) bool { return !h.unseen[path] })
		if err != nil {
			return h, err
		}
		for _, path := range unseen {
			h.unseen[path] = true
		}
		unread = map[string]worktree.Change{}
	}
	return h, nil
}

// withUnseenLines returns the paths of the wanted versions that have a line which the reviewed change does not show.
func withUnseenLines(
	reader *worktree.Reader, versions, reviewed map[string]worktree.Change, wanted func(path string) bool,
) (paths []string, err error) {
	for path, version := range versions {
		if version.Submodule() || !wanted(path) {
			continue
		}
		seen, err := linesAreInDiff(reader, version, reviewed[path])
		if err != nil {
			return nil, err
		}
		if !seen {
			paths = append(paths, path)
		}
	}
	return paths, nil
}

// A versionWalk turns each commit's own changes into changes from the tree that the first commit began on.
type versionWalk struct {
	tree worktree.TreeID
	// first has each file's first change, and deleted the first tree's files that tree lacks.
	first, deleted map[string]worktree.Change
}

// unchanged is the status of a file that is as it was at first again.
const unchanged = 0

func newVersionWalk(root worktree.TreeID) *versionWalk {
	return &versionWalk{tree: root, first: map[string]worktree.Change{}, deleted: map[string]worktree.Change{}}
}

func (w *versionWalk) advance(to worktree.TreeID, step []worktree.Change) (fromRoot []worktree.Change) {
	w.tree = to
	for _, c := range step {
		first, known := w.first[c.Path]
		if !known {
			first, w.first[c.Path] = c, c
		}
		c.OldMode, c.OldID = first.OldMode, first.OldID
		delete(w.deleted, c.Path)
		switch {
		case c.NewMode == c.OldMode && c.NewID == c.OldID:
			c.Status = unchanged
		case c.Status == 'D':
			w.deleted[c.Path] = c
		case first.Status == 'A':
			c.Status = 'A'
		case c.NewMode[:2] == c.OldMode[:2]: // the kind of file
			c.Status = 'M'
		default:
			c.Status = 'T'
		}
		fromRoot = append(fromRoot, c)
	}
	return fromRoot
}

// withDeletion adds one deletion, if there is any, since the screen looks for renames only then.
func (w *versionWalk) withDeletion(changes []worktree.Change) []worktree.Change {
	for _, c := range w.deleted {
		return append(changes, c)
	}
	return changes
}

// linesAreInDiff reports whether each line of a file's version is in the file before or after the reviewed change, as
// when the agent wrote it piece by piece. For a large file it says no.
func linesAreInDiff(reader *worktree.Reader, version, reviewed worktree.Change) (bool, error) {
	const limit = 4 << 20
	var ends []string
	if version.WasFile() {
		ends = append(ends, version.OldID)
	}
	if reviewed.WritesFile() {
		ends = append(ends, reviewed.NewID)
	}
	known := map[string]bool{"": true}
	for _, id := range ends {
		content, _, err := reader.Small(id, limit)
		if err != nil {
			return false, err
		}
		for line := range bytes.Lines(content) {
			known[string(bytes.TrimSpace(line))] = true
		}
	}
	content, fits, err := reader.Small(version.NewID, limit)
	for line := range bytes.Lines(content) {
		if !known[string(bytes.TrimSpace(line))] {
			return false, nil
		}
	}
	return fits, err
}

// namedInWarning is as many files or commits as leave room for the rest of a reply.
const namedInWarning = 40

// nameAll is text.Some for a list that the user must see whole.
func nameAll(paths []string) string {
	var names []string
	for _, path := range paths {
		names = append(names, text.Some([]string{path}))
	}
	return joinNamed(names)
}

func joinNamed(names []string) string {
	if more := len(names) - namedInWarning; more > 0 {
		return fmt.Sprintf("%s and %d more", strings.Join(names[:namedInWarning], ", "), more)
	}
	return strings.Join(names, ", ")
}
