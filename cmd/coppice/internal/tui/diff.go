package tui

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"strings"

	"charm.land/bubbles/v2/table"
	tea "charm.land/bubbletea/v2"

	"github.com/coppice/coppice/cmd/coppice/internal/paint"
	"github.com/coppice/coppice/runner/task"
)

func (m *model) loadDiff(ctx context.Context, p *pane, id string) tea.Msg {
	diff, err := m.runner.Diff(ctx, task.DiffRequest{TaskID: id})
	if err != nil {
		return p.showError(err)
	}
	patches, rows := splitPatch(diff), fileRows(diff)
	return func() {
		p.diff, p.patches = diff, patches
		p.files.SetRows(rows)
		p.files.SetCursor(0) // it was -1 while the table was empty
		p.setText(diffNotes(diff) + "no changes")
		p.turnFile(0)
	}
}

// turnFile moves the cursor of the file list, going round at the ends, and shows that file.
func (p *pane) turnFile(by int) {
	if count := len(p.patches); count > 0 {
		p.files.SetCursor((p.files.Cursor() + by + count) % count)
		p.setText(diffNotes(p.diff) + showPatch(p.diff.Changes[p.files.Cursor()], p.patches[p.files.Cursor()]))
		p.view.GotoTop()
	}
}

// splitPatch returns each file's part of the patch, unread.
func splitPatch(diff *task.Diff) (patches []*io.SectionReader) {
	var start int64
	for _, change := range diff.Changes {
		patches, start = append(patches, io.NewSectionReader(diff.Whole, start, change.PatchSize)), start+change.PatchSize
	}
	return patches
}

// showPatch returns a file's first hunks, under a title in place of git's headers.
func showPatch(change task.Change, patch *io.SectionReader) string {
	const shownBytes = 500_000
	read, err := io.ReadAll(io.NewSectionReader(patch, 0, shownBytes))
	if err != nil {
		return paint.Red.On(oneLine(err.Error()))
	}
	text, unseen := describeChange(change)+"\n", patch.Size()-int64(len(read))
	for _, section := range strings.SplitAfter(string(read), "\ndiff --git ") { // a change of type has two
		if _, hunks, isText := strings.Cut(section, "\n@@ "); isText {
			text += "@@ " + strings.TrimSuffix(hunks, "diff --git ")
		} else if strings.Contains(section, "\nGIT binary patch\n") {
			text, unseen = text+"binary, or not UTF-8\n", 0
		}
	}
	text = new(paint.Patch).Next(strings.TrimSuffix(text, "\n") + "\n")
	if unseen > 0 {
		note := paint.Yellow.On(fmt.Sprintf("the last %d bytes are not shown; coppice diff has them", unseen)) + "\n"
		return note + text + note
	}
	return text
}

func describeChange(c task.Change) string {
	words := fmt.Sprintf("%s %s  +%d -%d", c.Status, c.Path, c.Added, c.Deleted)
	if c.OldPath != "" {
		words += "  from " + c.OldPath.String()
	}
	if c.NewMode != "" {
		words += "  mode " + c.NewMode
	}
	return oneLine(words)
}

// diffNotes returns the lines that go above every file's patch.
func diffNotes(diff *task.Diff) (notes string) {
	note := func(style paint.Style, format string, args ...any) {
		notes += style.On(oneLine(fmt.Sprintf(format, args...))) + "\n"
	}
	if len(diff.ScopeViolations) > 0 {
		note(paint.Red, "out of scope: %v", diff.ScopeViolations)
	}
	const shownUnsafe = 5 // the list of files marks them all
	for _, file := range diff.UnsafeFiles[:min(len(diff.UnsafeFiles), shownUnsafe)] {
		note(paint.Red, "unsafe to land: %s: %s", file.Path, file.Reason)
	}
	if more := len(diff.UnsafeFiles) - shownUnsafe; more > 0 {
		note(paint.Red, "unsafe to land: %d more, marked U", more)
	}
	if len(diff.Conflicts) > 0 {
		note(paint.Red, "conflicts with the target: %v", diff.Conflicts)
	}
	for _, other := range diff.ConflictsWith {
		note(paint.Yellow, "conflicts with %s: %v", cmp.Or(other.Name, other.TaskID), other.Paths)
	}
	for _, review := range diff.Reviews {
		note(paint.Cyan, "review by %s: %s", review.Backend, review)
	}
	for _, warning := range diff.Warnings {
		note(paint.Yellow, "%s", warning)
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
		rows = append(rows, table.Row{marks, describeChange(c)})
	}
	return rows
}
