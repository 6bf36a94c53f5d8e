package merge

import (
	"context"
	"fmt"

	"github.com/coppice/coppice/runner/internal/workspace"
	"github.com/coppice/coppice/runner/task"
	"github.com/coppice/coppice/runner/text"
	"github.com/coppice/coppice/worktree"
)

// checkSurprises looks for what a plan brings to its target that no diff has shown. effects is how the target changes.
func (m *merge) checkSurprises(ctx context.Context, p *Plan, effects []worktree.Change) error {
	if p.Undo {
		return nil
	}
	if err := m.checkCaseOnTarget(ctx, p, effects); err != nil {
		return err
	}
	if p.Strategy == task.StrategyBranch {
		if err := m.warnOfUnpushed(ctx, p); err != nil {
			return err
		}
	}
	if m.req.DryRun && (p.Strategy == task.StrategyBranch || p.Strategy == task.StrategyMerge) {
		return m.rehearseReplay(ctx, p)
	}
	return nil
}

// checkCaseOnTarget refuses a name that clashes with one which the target has gained since the task began.
func (m *merge) checkCaseOnTarget(ctx context.Context, p *Plan, effects []worktree.Change) error {
	if p.Onto.Tree == m.base {
		return nil
	}
	files, err := m.space.CaseClashes(ctx, workspace.Edit{From: p.Onto.Tree, To: p.To.Tree, Changes: effects})
	if err != nil {
		return err
	}
	return m.refuseUnsafe(files)
}

// warnOfUnpushed names the commits under the task's that a push of its branch would publish too.
func (m *merge) warnOfUnpushed(ctx context.Context, p *Plan) error {
	if hasRemote, err := m.repo.HasRemote(ctx); err != nil || !hasRemote || p.Onto.Commit == "" {
		return err
	}
	commits, err := m.repo.Unpushed(ctx, p.Onto.Commit)
	if err != nil || len(commits) == 0 {
		return err
	}
	own := map[worktree.CommitID]bool{}
	for _, l := range m.worktree().ActiveLandings() {
		if l.Target == "" || l.Found {
			continue
		}
		landed, err := m.repo.Unpushed(ctx, l.To.Commit, l.Onto.Commit)
		if err != nil {
			return err
		}
		for _, c := range landed {
			own[c.Commit] = true
		}
	}
	var others []string
	for _, c := range commits {
		if !own[c.Commit] {
			others = append(others, fmt.Sprintf("%.12s (%s)", c.Commit, text.Line(c.Subject, 50)))
		}
	}
	if len(others) > 0 {
		p.warn("%s also has commits that are not the task's and are on no remote, so a push would publish them: %s",
			p.Target, joinNamed(others))
	}
	return nil
}

// rehearseReplay gives a dry run the warnings of a real one. Its commits are unsigned, and stay in the state folder.
func (m *merge) rehearseReplay(ctx context.Context, p *Plan) error {
	author, err := m.author(ctx, *p)
	if err != nil {
		return err
	}
	author.Signs = false
	c, err := m.makeCommits(ctx, *p, author, m.message)
	p.Warnings = append(p.Warnings, c.warnings...)
	return err
}
