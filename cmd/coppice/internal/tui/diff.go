package tui

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/coppice/coppice/cmd/coppice/internal/paint"
	"github.com/coppice/coppice/runner/task"
)

var fileStart = regexp.MustCompile(`(?m)^diff --git `)

// byFile gives each file's hunks a title in place of git's headers.
func byFile(diff *task.Diff) (files []string) {
	sections := fileStart.Split(diff.Patch, -1)[1:]
	for _, change := range diff.Changes {
		count := 1
		if change.Status == "type_changed" {
			count = 2
		}
		text := oneLine(describeChange(change)) + "\n"
		for _, section := range sections[:min(count, len(sections))] {
			if _, hunks, isText := strings.Cut(section, "\n@@ "); isText {
				text += "@@ " + hunks
			} else if strings.Contains(section, "\nGIT binary patch\n") {
				text += "binary, or not UTF-8\n"
			}
		}
		files, sections = append(files, text), sections[min(count, len(sections)):]
	}
	return files
}

func describeChange(c task.Change) string {
	words := fmt.Sprintf("%s %s  +%d -%d", c.Status, c.Path, c.Added, c.Deleted)
	if c.OldPath != "" {
		words += "  from " + c.OldPath.String()
	}
	if c.NewMode != "" {
		words += "  mode " + c.NewMode
	}
	return words
}

func (p *pane) diffLines() (lines []string) {
	if p.diff == nil {
		return []string{paint.Faint.On("comparing…")}
	}
	note := func(style paint.Style, format string, args ...any) {
		lines = append(lines, style.On(oneLine(fmt.Sprintf(format, args...))))
	}
	if len(p.diff.ScopeViolations) > 0 {
		note(paint.Red, "out of scope: %v", p.diff.ScopeViolations)
	}
	if len(p.diff.Conflicts) > 0 {
		note(paint.Red, "conflicts with the target: %v", p.diff.Conflicts)
	}
	for _, clash := range p.diff.ConflictsWith {
		note(paint.Yellow, "conflicts with %s: %v", cmp.Or(clash.Name, clash.TaskID), clash.Paths)
	}
	for _, o := range p.diff.Reviews {
		note(paint.Cyan, "review by %s: %s", o.Backend, o)
	}
	for _, warning := range p.diff.Warnings {
		note(paint.Yellow, "%s", warning)
	}
	if len(p.files) == 0 {
		return append(lines, "no changes")
	}
	return append(lines, strings.Split(strings.TrimSuffix(paint.Patch(p.files[p.file]), "\n"), "\n")...)
}

// fileLines lists the files around the chosen one, with the marks that each has earned.
func (p *pane) fileLines(width, height int) (lines []string) {
	conflicts := p.diff.Conflicts
	for _, clash := range p.diff.ConflictsWith {
		conflicts = slices.Concat(conflicts, clash.Paths)
	}
	first, end := around(p.file, len(p.files), height)
	for i, c := range p.diff.Changes[first:end] {
		among := func(paths []task.Path) bool {
			return slices.Contains(paths, c.Path) || slices.Contains(paths, c.OldPath)
		}
		line := "  " + mark("S", among(p.diff.ScopeViolations)) + mark("C", among(conflicts)) + " " + oneLine(describeChange(c))
		if first+i == p.file {
			line = paint.Inverse.On(cell(line, width))
		}
		lines = append(lines, line)
	}
	return lines
}
