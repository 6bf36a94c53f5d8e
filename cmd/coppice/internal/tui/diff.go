package tui

import (
	"cmp"
	"fmt"
	"slices"

	"charm.land/bubbles/v2/table"
	tea "charm.land/bubbletea/v2"

	"github.com/coppice/coppice/cmd/coppice/internal/paint"
	"github.com/coppice/coppice/cmd/coppice/internal/words"
	"github.com/coppice/coppice/runner/task"
)

func (m *model) loadDiff(p *pane, req task.DiffRequest) tea.Msg {
	diff, err := m.runner.Diff(p.ctx, req)
	if err != nil {
		return p.showError(err)
	}
	rows := fileRows(diff)
	return func() {
		switch {
		case p != m.pane:
		case m.question != nil && p.diff != nil:
			p.subject = "" // the question is about the diff on screen, so load again after it
		default:
			p.setDiff(diff, rows)
			m.noteSeen(diff)
		}
	}
}

// setDiff shows a diff at the place where the cursor was. If that file has gone, it shows the one that took its place.
func (p *pane) setDiff(diff *task.Diff, rows []table.Row) {
	was := p.patch
	same := slices.IndexFunc(diff.Changes, func(c task.Change) bool { return c.Path == p.path })
	file := same
	if same < 0 && p.path != "" {
		file = p.files.Cursor()
	}
	p.diff, p.patches, p.loading = diff, diff.Patches(), false
	p.files.SetRows(rows)
	p.files.SetCursor(max(0, file))
	if p.showFile(); same >= 0 {
		p.patch.keepPlace(was)
	}
}

// forgetPlace makes the next diff begin at its first file.
func (p *pane) forgetPlace() { p.path = "" }

// file returns the change that is shown or chosen, or the zero Change if there is none.
func (p *pane) file() task.Change {
	if len(p.patches) == 0 {
		return task.Change{}
	}
	return p.diff.Changes[p.files.Cursor()]
}

// turnFile moves the cursor of the file list, going round at the ends, and shows that file.
func (p *pane) turnFile(by int) {
	if count := len(p.patches); count > 0 {
		p.files.SetCursor((p.files.Cursor() + by + count) % count)
		p.showFile()
	}
}

func (p *pane) showFile() {
	patch := []diffLine{note(paint.Plain, "no changes")}
	if len(p.patches) > 0 {
		patch = readPatch(p.file(), p.patches[p.files.Cursor()])
	}
	p.path = p.file().Path
	p.patch.setLines(append(diffNotes(p.diff), withDrafts(p.diff, p.file(), patch)...))
}

// followFileList shows the file that the list has chosen, if that is another.
func (p *pane) followFileList() {
	if p.file().Path != p.path {
		p.turnFile(0)
	}
}

func describeChange(c task.Change) string {
	text := fmt.Sprintf("%s %s  +%d -%d", c.Status, c.Path, c.Added, c.Deleted)
	if c.OldPath != "" {
		text += "  from " + c.OldPath.String()
	}
	if c.NewMode != "" {
		text += "  mode " + c.NewMode
	}
	return oneLine(text)
}

// diffNotes returns the lines that go above every file's patch.
func diffNotes(diff *task.Diff) (notes []diffLine) {
	add := func(style paint.Style, format string, args ...any) {
		notes = append(notes, note(style, format, args...))
	}
	if len(diff.ScopeViolations) > 0 {
		add(paint.Red, "out of scope: %v", diff.ScopeViolations)
	}
	const shownUnsafe = 5 // the list of files marks them all
	for _, file := range diff.UnsafeFiles[:min(len(diff.UnsafeFiles), shownUnsafe)] {
		add(paint.Red, "unsafe to land: %s: %s", file.Path, file.Reason)
	}
	if more := len(diff.UnsafeFiles) - shownUnsafe; more > 0 {
		add(paint.Red, "unsafe to land: %d more, marked U", more)
	}
	if len(diff.Conflicts) > 0 {
		add(paint.Red, "conflicts with the target: %v", diff.Conflicts)
	}
	for _, other := range diff.ConflictsWith {
		add(paint.Yellow, "conflicts with %s: %v", cmp.Or(other.Name, other.TaskID), other.Paths)
	}
	for _, review := range diff.Reviews {
		add(paint.Cyan, "review by %s: %s", review.Backend, review)
	}
	for _, warning := range diff.Warnings {
		add(paint.Yellow, "%s", warning)
	}
	return notes
}

func fileRows(diff *task.Diff) (rows []table.Row) {
	unsafe, outOfScope, conflicts := map[task.Path]bool{}, map[task.Path]bool{}, map[task.Path]bool{}
	add := func(set map[task.Path]bool, paths ...task.Path) {
		for _, path := range paths {
			set[path] = true
		}
	}
	add(outOfScope, diff.ScopeViolations...)
	add(conflicts, diff.Conflicts...)
	for _, other := range diff.ConflictsWith {
		add(conflicts, other.Paths...)
	}
	for _, file := range diff.UnsafeFiles {
		add(unsafe, file.Path)
	}
	for _, c := range diff.Changes {
		among := func(set map[task.Path]bool) bool { return set[c.Path] || set[c.OldPath] }
		marks := " " + mark("U", unsafe[c.Path]) + mark("S", among(outOfScope)) + mark("C", among(conflicts))
		text := describeChange(c)
		if drafts := countDrafts(diff, c); drafts > 0 {
			text += "  " + words.Plural(drafts, "draft")
		}
		rows = append(rows, table.Row{marks, text})
	}
	return rows
}
