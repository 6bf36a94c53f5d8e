package review

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/coppice/coppice/runner/internal/store"
	"github.com/coppice/coppice/runner/internal/text"
	"github.com/coppice/coppice/runner/internal/workspace"
	"github.com/coppice/coppice/runner/task"
	"github.com/coppice/coppice/worktree"
)

// A merge is one MergeRequest on a task whose lock is held.
type merge struct {
	store  *store.Store
	record *store.Record
	req    task.MergeRequest
	reply  *task.Merge

	repo  worktree.Repo
	space workspace.Workspace
	// work is what lands, and changes is how it differs from the pending base.
	work    worktree.Point
	changes []worktree.Change
}

// Merge lands a task's work, or refuses and changes nothing.
func (r *Reviewer) Merge(ctx context.Context, req task.MergeRequest) (*task.Merge, error) {
	if req.Strategy = cmp.Or(req.Strategy, task.Squash); req.Strategy == task.Apply && req.Message != "" {
		return nil, errors.New("message: apply makes no commit; leave it out")
	}
	record, unlock, err := r.hold(ctx, req.Ref)
	if err != nil {
		return nil, err
	}
	defer unlock()
	m := &merge{store: r.Store, record: record, req: req, reply: &task.Merge{
		TaskID: record.ID, Strategy: req.Strategy, DryRun: req.DryRun, Warnings: []string{},
	}}
	return m.conclude(m.run(ctx))
}

func (m *merge) conclude(err error) (*task.Merge, error) {
	if refused, ok := errors.AsType[*refusal](err); ok {
		m.reply.Refused, m.reply.Error = refused.kind, refused.message
		m.setPaths(refused.paths)
	} else if err != nil {
		return nil, err
	}
	m.reply.Review = m.record.Review
	return m.reply, nil
}

func (m *merge) setPaths(paths []string) {
	m.reply.Paths, m.reply.PathsCount = text.Fit(text.Paths(paths), 10_000), len(paths)
}

func (m *merge) warn(format string, args ...any) {
	m.reply.Warnings = append(m.reply.Warnings, fmt.Sprintf(format, args...))
}

func (m *merge) run(ctx context.Context) error {
	if err := checkAtRest(m.store, m.record); err != nil {
		return err
	}
	m.repo, m.space = *m.record.Repo, workspace.Of(m.store, m.record)
	if err := m.admit(ctx); err != nil {
		return err
	}
	if err := m.land(ctx); err != nil || m.req.DryRun {
		return err
	}
	m.reply.Merged = true
	// The work has landed, so whatever fails from here on must not say otherwise.
	ctx = context.WithoutCancel(ctx)
	if err := errors.Join(m.store.Save(m.record), m.space.Pin(ctx)); err != nil {
		m.warn("merged, but the task's record is behind: %v", err)
	} else if !m.req.KeepWorktree && m.record.Review == task.Merged {
		warnings, err := m.space.Remove(ctx)
		if m.reply.Warnings = append(m.reply.Warnings, warnings...); err != nil {
			m.warn("merged, but %v", err)
		}
	}
	return nil
}

// admit captures the work as it is now, and refuses work that may not land anywhere.
func (m *merge) admit(ctx context.Context) error {
	wt, label := m.record.Worktree, m.record.Label()
	if m.record.Review == task.Discarded {
		return refuse(task.RefusedEmpty, nil, "%s was discarded; discard_task with restore brings it back", label)
	}
	snapshot, err := m.space.Capture(ctx)
	if err != nil {
		return err
	}
	if err := m.store.Save(m.record); err != nil {
		return err
	}
	findings, err := m.space.Audit(ctx, wt.Pending.Tree, snapshot)
	if err != nil {
		return err
	}
	m.work, m.reply.Revision = wt.Work, wt.Work.Tree
	if m.changes, err = m.repo.Changes(ctx, wt.Pending.Tree, m.work.Tree); err != nil {
		return err
	}
	m.reply.Warnings = append(m.reply.Warnings, m.space.Caveats()...)
	result := m.decisiveResult()
	switch {
	case m.req.Revision != "" && m.req.Revision != wt.Work.Tree:
		return refuse(task.RefusedStaleRevision, nil, "the work of %s is at revision %s, not the one given; read diff_task again", label, wt.Work.Tree)
	case len(m.changes)+len(snapshot.Loose) == 0:
		return refuse(task.RefusedEmpty, nil, "%s has no changes that are not merged", label)
	case result.Failed() && !m.req.AllowUnfinished:
		return refuse(task.RefusedUnfinished, nil, "%s ended as %s (%s), so its work may be half done; continue it, or pass allow_unfinished", label, result.Status, result.FinishedReason)
	case len(findings.Violations) > 0 && !m.req.AllowScopeViolations:
		return refuse(task.RefusedScope, findings.Violations, "%s changed %s, outside its scope (%s); have it undo that, or pass allow_scope_violations",
			label, text.Some(findings.Violations), text.Some(findings.Patterns))
	case len(snapshot.Loose) > 0:
		return refuse(task.RefusedSubmodule, snapshot.Loose, "%s has work in a nested repository, or uncommitted work in a submodule, which a merge would leave behind: %s", label, text.Some(snapshot.Loose))
	}
	if err := m.checkSubmodules(ctx); err != nil {
		return err
	}
	if after := m.record.Turn().After.Tree; after != "" && after != wt.Work.Tree {
		m.warn("the worktree was edited after the run, and those edits are included")
	}
	return nil
}

// decisiveResult passes over questions that were asked afterwards: a good answer
// does not finish the work.
func (m *merge) decisiveResult() *task.Result {
	for _, turn := range slices.Backward(m.record.Turns) {
		if !turn.ReadOnly || turn.After.Tree != turn.Before.Tree {
			return turn.Result
		}
	}
	return m.record.Turn().Result
}

// checkSubmodules refuses a commit that only the task's own copy of a submodule has.
func (m *merge) checkSubmodules(ctx context.Context) error {
	for _, c := range m.changes {
		switch paths := []string{c.Path}; {
		case !c.Submodule():
		case m.req.Strategy == task.Apply:
			return refuse(task.RefusedSubmodule, paths, "apply cannot move the submodule %s; use squash", text.Some(paths))
		case !m.repo.SubmoduleHas(ctx, c.Path, c.NewID):
			return refuse(task.RefusedSubmodule, paths, "your copy of the submodule %s lacks the task's commit; in it, run: git fetch %s %s",
				text.Some(paths), filepath.Join(m.record.Worktree.Path, c.Path), c.NewID)
		default:
			m.warn("the submodule %s has moved; run git submodule update, and push its commit before this one", text.Some(paths))
		}
	}
	return nil
}

func (m *merge) message() string {
	subject := text.Line(strings.SplitN(strings.TrimSpace(m.record.Turns[0].Prompt), "\n", 2)[0], 72)
	if len(m.record.Worktree.Landings) > 0 {
		subject = text.Line(strings.SplitN(strings.TrimSpace(m.record.Turn().Prompt), "\n", 2)[0], 72)
	}
	return cmp.Or(strings.TrimSpace(m.req.Message), subject) + "\n\nCoppice-Task: " + m.record.ID
}

func pathsOf(changes []worktree.Change) []string {
	paths := make([]string, len(changes))
	for i, c := range changes {
		paths[i] = c.Path
	}
	return paths
}
