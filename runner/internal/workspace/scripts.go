package workspace

import (
	"fmt"
	"slices"
	"strings"

	"github.com/coppice/coppice/runner/internal/checkline"
	"github.com/coppice/coppice/runner/internal/project"
	"github.com/coppice/coppice/runner/text"
	"github.com/coppice/coppice/worktree"
)

// A Check is a command, and the folder that it runs in, from the repository's root.
type Check struct{ Command, Dir string }

// Checks returns what a merge runs: the repository's check, and then given, or else the task's own.
func (w Workspace) Checks(p project.Project, given string) (checks []Check) {
	if strings.TrimSpace(given) == "" {
		given = w.Task().Rules().Check
	}
	for _, c := range []Check{{p.Verify, ""}, {given, w.Task().Subdir}} {
		if strings.TrimSpace(c.Command) != "" && !slices.ContainsFunc(checks, c.Is) {
			checks = append(checks, c)
		}
	}
	return checks
}

// Is reports whether two checks run the same command in the same folder.
func (c Check) Is(other Check) bool {
	return c.Dir == other.Dir && strings.TrimSpace(c.Command) == strings.TrimSpace(other.Command)
}

// ScriptWarnings names the changed files that say what a check does. given is as for Checks.
func (w Workspace) ScriptWarnings(changed []string, given string) (warnings []string) {
	p, _ := w.project() // a merge refuses faulty settings
	for _, c := range w.Checks(p, given) {
		scripts := checkline.Scripts(p.Files(), c.Dir, c.Command)
		edited := worktree.Intersect(changed, scripts)
		if len(edited) > 0 {
			warnings = append(warnings, fmt.Sprintf("the task changed %s, which the check %q runs, so read that "+
				"change before you rely on the check", text.Some(edited), text.Line(c.Command, 200)))
		}
	}
	return warnings
}
