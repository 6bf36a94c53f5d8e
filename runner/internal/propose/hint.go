package propose

import (
	"context"
	"slices"
	"strings"

	"github.com/coppice/coppice/runner/internal/project"
	"github.com/coppice/coppice/runner/task"
	"github.com/coppice/coppice/runner/text"
)

// missingDependency matches how shells, Node, package managers and Python say that something is not installed.
var missingDependency = text.Pattern(`(?im): (command )?not found$|cannot find (module|package) ['"][^./]|` +
	`node_modules (missing|state file)|no module named|failed to spawn|command not found:`)

// SetupWouldHelp reports whether a check in a worktree seems to have failed for want of dependencies, in a project
// that has no setup and for which one would be proposed.
func SetupWouldHelp(ctx context.Context, p project.Project, ran *task.Verify) bool {
	if ran == nil || ran.Passed || strings.TrimSpace(p.Setup) != "" || !missingDependency().MatchString(ran.OutputTail) {
		return false
	}
	if !p.Checkout.Exists() {
		return false
	}
	d, err := newDraft(ctx, p.Checkout, p.Checkout.Root)
	return err == nil && len(d.under(keySetup)) > 0
}

// Tools names the build tools that were found, unless the project has all the settings that would be proposed.
func Tools(ctx context.Context, p project.Project) (tools []string, err error) {
	d, err := newDraft(ctx, p.Checkout, p.Checkout.Root)
	if err != nil || len(d.configFile(p.File).Entries) == 0 {
		return nil, err
	}
	for _, found := range d.projects {
		tools = append(tools, found.Tool)
	}
	slices.Sort(tools)
	return slices.Compact(tools), nil
}

// HasCheck reports whether a check would be proposed for a project.
func HasCheck(ctx context.Context, p project.Project) bool {
	d, err := newDraft(ctx, p.Checkout, p.Checkout.Root)
	return err == nil && slices.ContainsFunc(d.configFile(p.File).Entries, func(e task.InitEntry) bool { return e.Key == keyVerify })
}
