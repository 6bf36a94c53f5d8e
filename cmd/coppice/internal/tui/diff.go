package tui

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"charm.land/bubbles/v2/table"
	tea "charm.land/bubbletea/v2"

	"github.com/coppice/coppice/cmd/coppice/internal/paint"
	"github.com/coppice/coppice/runner/task"
)

func (m *model) loadDiff(ctx context.Context, p *pane, id string) tea.Msg {
	diff, err := m.runner.Diff(ctx, task.DiffRequest{Ref: task.Ref{TaskID: id}})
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
		p.setText(diffNotes(p.diff) + paint.Patch(p.patches[p.files.Cursor()]))
		p.view.GotoTop()
	}
}

// splitPatch returns each file's hunks, under a title in place of git's headers.
func splitPatch(diff *task.Diff) (patches []string) {
	sections := strings.SplitAfter("\n"+diff.Patch, "\ndiff --git ")[1:]
	for _, change := range diff.Changes {
		count := min(1, len(sections))
		if change.Status == "type_changed" { // git shows a deletion and an addition
			count = min(2, len(sections))
		}
		text := describeChange(change) + "\n"
		for _, section := range sections[:count] {
			if _, hunks, isText := strings.Cut(section, "\n@@ "); isText {
				text += "@@ " + strings.TrimSuffix(hunks, "diff --git ")
			} else if strings.Contains(section, "\nGIT binary patch\n") {
				text += "binary, or not UTF-8\n"
			}
		}
		patches, sections = append(patches, text), sections[count:]
	}
	return patches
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
	conflicts := diff.Conflicts
	for _, other := range diff.ConflictsWith {
		conflicts = slices.Concat(conflicts, other.Paths)
	}
	unsafe := map[task.Path]bool{}
	for _, file := range diff.UnsafeFiles {
		unsafe[file.Path] = true
	}
	for _, c := range diff.Changes {
		among := func(paths []task.Path) bool {
			return slices.Contains(paths, c.Path) || slices.Contains(paths, c.OldPath)
		}
		marks := " " + mark("U", unsafe[c.Path]) + mark("S", among(diff.ScopeViolations)) + mark("C", among(conflicts))
		rows = append(rows, table.Row{marks, describeChange(c)})
	}
	return rows
}
