package merge

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"strings"

	"github.com/coppice/coppice/runner/internal/project"
	"github.com/coppice/coppice/runner/internal/workspace"
	"github.com/coppice/coppice/runner/task"
	"github.com/coppice/coppice/runner/text"
	"github.com/coppice/coppice/worktree"
)

// checkPolicy refuses the arguments that would let a caller run a command, or get round the checks.
func (mr *Merger) checkPolicy(req task.MergeRequest) error {
	const denied = "refused, because AGY_MCP_DENY_AUTO_APPROVE is set"
	switch {
	case !mr.Store.Config.DenyAutoApprove:
	case req.Verify != "":
		return task.Invalid("verify", denied)
	case req.SkipChecks:
		return task.Invalid("skip_checks", denied)
	}
	return nil
}

// selectChecks takes the repository's check, and the call's or else the task's.
func (m *merge) selectChecks(ctx context.Context) error {
	m.keepFirstSettings()
	if err := m.takeCheckFromTarget(ctx); err != nil {
		return err
	}
	if err := m.checkProtect(); err != nil {
		return err
	}
	changed := worktree.PathsOf(m.changes)
	m.reply.Warnings = append(m.reply.Warnings, m.space.ScriptWarnings(changed, m.req.Verify)...)
	if settings := m.project.SettingsAmong(changed); len(settings) > 0 {
		m.job.landedSettings = true
		m.warn("the task changed the repository's settings, which decide what later merges check: %s", text.Some(settings))
	}
	own := m.space.Checks(project.Project{}, m.req.Verify)
	all := m.space.Checks(m.project, m.req.Verify)
	if m.req.SkipChecks {
		m.warnOfSkipped(all)
		return nil
	}
	if m.checks = all; len(all) > len(own) {
		return m.project.Trusted(m.project.Verify)
	}
	return m.checkRemoved()
}

// keepFirstSettings gives every task of a batch the repository's settings as its first task found them, so that no
// landing weakens the checks of the next.
func (m *merge) keepFirstSettings() {
	root := m.project.Checkout.Root
	if _, seen := m.job.settings[root]; !seen {
		m.job.settings[root] = m.project
	}
	m.project = m.job.settings[root]
	m.space.Project = &m.project
}

// takeCheckFromTarget is for a checkout that lacks the trusted check, as one on an old branch does. If the target has
// that check, it runs with the target's setup.
func (m *merge) takeCheckFromTarget(ctx context.Context) error {
	trusted := m.project.RemovedCheck()
	if trusted == "" {
		return nil
	}
	tip, err := m.repo.TipOf(ctx, m.destination.TargetRef())
	if err != nil {
		return err
	}
	data, err := m.repo.Read(ctx, tip.Tree, project.ConfigName)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	} else if err != nil {
		return err
	}
	if file, err := project.Decode(data); err == nil && strings.TrimSpace(file.Verify) == trusted {
		m.project.Verify, m.project.Setup = file.Verify, file.Setup
	}
	return nil
}

// checkProtect refuses a mistyped pattern. One that the task was started under only warns.
func (m *merge) checkProtect() error {
	for _, pattern := range m.project.Protect {
		if err := m.project.CheckProtect(pattern); err != nil && !slices.Contains(m.task().Rules().Protect, pattern) {
			return err
		} else if err != nil {
			m.warn("%v", err)
		}
	}
	return nil
}

func (m *merge) warnOfSkipped(checks []workspace.Check) {
	var commands []string
	for _, c := range checks {
		commands = append(commands, fmt.Sprintf("%q", text.Line(c.Command, 200)))
	}
	if len(commands) > 0 {
		m.warn("the checks were skipped, so the merged tree is unchecked: %s", strings.Join(commands, ", "))
	}
}

// checkRemoved speaks up if the check that the user trusted has left the repository's settings, as a task that was
// landed or ran in place can make it do.
func (m *merge) checkRemoved() error {
	removed := m.project.RemovedCheck()
	if removed == "" || slices.ContainsFunc(m.checks, workspace.Check{Command: removed}.Is) {
		return nil
	}
	gone := fmt.Sprintf("the repository's check %q is no longer in %s", text.Line(removed, 200), project.ConfigName)
	remedy := "the user must put it back, or confirm that with coppice trust in " + m.project.Checkout.Root
	if m.store.Config.DenyAutoApprove {
		return task.Refuse(task.RefusedFailed, "%s; %s", gone, remedy)
	}
	m.warn("%s, so it did not run; %s", gone, remedy)
	return nil
}
