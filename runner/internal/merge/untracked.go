package merge

import (
	"context"
	"slices"

	"github.com/coppice/coppice/runner/task"
	"github.com/coppice/coppice/runner/text"
	"github.com/coppice/coppice/worktree"
	"github.com/coppice/coppice/worktree/snapshot"
)

// spareUntracked leaves out of a commit the deletions of the user's untracked files, as by the agent's git clean.
// No commit could hold them.
func (m *merge) spareUntracked(ctx context.Context, found *snapshot.Snapshot) error {
	wt := m.worktree()
	deletes := slices.ContainsFunc(m.changes, func(c worktree.Change) bool { return c.Status == 'D' })
	if !deletes || m.req.Strategy == task.StrategyApply {
		return nil
	}
	untracked, err := m.repo.Added(ctx, wt.FirstHead().Tree, wt.Base.Tree)
	if err != nil || len(untracked) == 0 {
		return err
	}
	target, err := m.repo.TipOf(ctx, m.destination.TargetRef())
	if err != nil {
		return err
	}
	uncommitted, err := m.repo.Added(ctx, target.Tree, m.base)
	if err != nil {
		return err
	}
	slices.Sort(untracked)
	untracked = worktree.Intersect(slices.Sorted(slices.Values(uncommitted)), untracked)
	var spared []string
	m.changes = slices.DeleteFunc(m.changes, func(c worktree.Change) bool {
		spare := c.Status == 'D' && worktree.Among(untracked, c.Path)
		if spare {
			spared = append(spared, c.Path)
		}
		return spare
	})
	if len(spared) == 0 {
		return nil
	}
	m.warn("the task deleted its copies of untracked files, and yours stay: %s", text.Some(spared))
	m.work, err = m.repo.EditTree(ctx, m.base, m.changes)
	found.Tree = m.work
	return err
}

// untracking lists, sorted, the files that the change takes out of git without deleting them, or for an undo puts back.
func (m *merge) untracking() []string {
	if m.worktree() == nil {
		return nil
	}
	files, status := m.worktree().UntrackedFiles(), byte('D')
	if m.undoes != nil {
		files, status = append(files, m.undoes.UntouchedFiles()...), 'A'
	}
	slices.Sort(files)
	changes := slices.DeleteFunc(slices.Clone(m.changes), func(c worktree.Change) bool { return c.Status != status })
	return slices.Sorted(slices.Values(worktree.Intersect(worktree.PathsOf(changes), files)))
}

// planUntracking leaves the user's copies of those files as they are, so their edits to them do not block the landing.
// Staged edits still do, since only the index has them.
func (m *merge) planUntracking(p *Plan, files *snapshot.Files) {
	untracking := m.untracking()
	switch names := text.Some(untracking); {
	case len(untracking) == 0:
		return
	case p.Undo:
	case p.Method == WriteFiles:
		p.warn("the task stopped tracking files, and apply leaves your index as it is; run git rm --cached on: %s", names)
	case files == nil:
		p.warn("the commit stops tracking these, so git deletes them from any checkout that takes it in: %s", names)
	default:
		p.warn("these are no longer tracked, and your files stay on disk: %s", names)
	}
	if files == nil || p.Method == WriteFiles {
		return
	}
	untouched := p.Checkout.OnDisk(untracking)
	p.Untouched = task.Paths(untouched)
	p.Uncommitted = slices.DeleteFunc(slices.Clone(p.Uncommitted), func(path string) bool {
		return worktree.Among(untouched, path) && !slices.Contains(files.Staged, path)
	})
}

// mergeUntracking merges the change into the target. An apply leaves alone a file that the task only stopped tracking.
func (m *merge) mergeUntracking(ctx context.Context, p *Plan) (_ worktree.TreeID, conflicts []string, err error) {
	trees := worktree.ThreeWay{Base: m.base, Ours: p.Onto.Tree, Theirs: m.work}
	switch {
	case p.Undo:
	case p.Method == WriteFiles:
		trees.Base, err = m.repo.Without(ctx, m.base, m.untracking())
	default:
		trees.Base, err = m.space.BaseForUntracked(ctx, trees, m.untracking())
	}
	if err != nil {
		return "", nil, err
	}
	return m.repo.Merge(ctx, trees)
}

// onDisk returns those of a plan's effects that change the checkout's files.
func (p *Plan) onDisk(effects []worktree.Change) []worktree.Change {
	return slices.DeleteFunc(effects, func(c worktree.Change) bool {
		_, untouched := slices.BinarySearch(p.Untouched, task.Path(c.Path))
		return untouched
	})
}
