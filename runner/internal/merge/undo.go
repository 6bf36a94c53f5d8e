package merge

import (
	"context"
	"fmt"
	"strings"

	"github.com/coppice/coppice/runner/internal/state"
	"github.com/coppice/coppice/runner/task"
	"github.com/coppice/coppice/runner/text"
)

// selectUndo selects the change that leads back from the task's last landing.
func (m *merge) selectUndo(ctx context.Context) (err error) {
	t, wt := m.task(), m.worktree()
	active := wt.ActiveLandings()
	if len(active) == 0 {
		return task.Refuse(task.RefusedEmpty, "%s has no landing to take back", t.Label())
	}
	if err := m.checkUndoRevision(); err != nil {
		return err
	}
	last := active[len(active)-1]
	m.undoes, m.reply.Strategy = &last, last.Strategy
	if m.reply.Target = ""; last.NewTarget.RemoteTarget && last.Strategy != task.StrategyBranch {
		m.reply.Target = last.NewTarget.Target
	}
	m.base, m.work = last.To.Tree, last.Onto.Tree
	revert := fmt.Sprintf("Revert the work of %s\n\nThis reverts commit %s.", t.Label(), last.To.Commit)
	m.message = m.commitMessage(revert)
	m.landing = state.Landing{Strategy: last.Strategy, Undo: true, Found: last.Found, BaseBefore: wt.PendingBase}
	if m.landing.BaseAfter, err = m.space.BaseWithout(ctx, wt.PendingBase, last); err != nil {
		return err
	}
	m.changes, err = m.repo.Changes(ctx, m.base, m.work)
	return err
}

// checkUndoRevision refuses if the caller has given a revision, and the undo would take back another.
func (m *merge) checkUndoRevision() error {
	if t := m.task(); !strings.HasPrefix(string(t.UndoRevision()), m.req.Revision) {
		return task.Refuse(task.RefusedStaleRevision, "an undo of %s would take back revision %s, not the one given",
			t.Label(), t.UndoRevision())
	}
	return nil
}

// planUndo decides how a landing is taken back. The branch simply moves back if nothing has come
// after the landing and nobody else can have it.
func (m *merge) planUndo(ctx context.Context, p *Plan) error {
	var refs, otherBranches []string
	if p.Target != "" {
		var err error
		if refs, err = m.repo.RefsWith(ctx, m.undoes.To.Commit); err != nil {
			return err
		}
	}
	published := false
	for _, ref := range refs {
		if branch, local := strings.CutPrefix(ref, "refs/heads/"); !local {
			published = true
		} else if branch != p.Target {
			otherBranches = append(otherBranches, branch)
		}
	}
	if len(otherBranches) > 0 {
		p.warn("the work stays on %s, since the landing (%.12s) is there too; git revert takes it off",
			text.Some(otherBranches), m.undoes.To.Commit)
	}
	before := m.undoes.Onto // a branch that caught up with a remote one stays caught up
	if p.Strategy == task.StrategyBranch {
		before = m.undoes.From
	}
	madeBranchIsInUse := p.Checkout.Root != "" && before.Commit != m.undoes.Onto.Commit
	switch {
	case p.Target != "" && p.From.Commit == m.undoes.To.Commit && !published && !madeBranchIsInUse:
		if p.Method, p.To = MoveBack, before; m.undoes.OntoUnchecked {
			p.warn("this moves %s back to %.12s, which was checked only together with later tasks, never by itself",
				p.Target, before.Commit)
		}
	case p.To.Tree == p.Onto.Tree:
		p.Method = RecordOnly
		p.warn("%s no longer had these changes, so nothing was written; "+
			"if they have moved to another branch, revert them there", p.Place)
	}
	return nil
}
