package merge

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"github.com/coppice/coppice/runner/internal/landing"
	"github.com/coppice/coppice/runner/internal/project"
	"github.com/coppice/coppice/runner/internal/state"
	"github.com/coppice/coppice/runner/internal/workspace"
	"github.com/coppice/coppice/runner/task"
	"github.com/coppice/coppice/worktree"
)

// A PushBase is what the commits of a push go on.
type PushBase struct {
	// Remote is the one that is pushed to.
	Remote      string
	Destination state.Destination
	// Tree is the branch as it would be without the tasks' work: Target, with other people's changes.
	Tree worktree.TreeID
	// Target is the target's commit that the branch is to have, and Tip the branch's own. A new branch has no Tip.
	Target, Tip worktree.Point
	// Pushed is the work that the branch has.
	Pushed map[string]state.PushedWork
}

// PreparePush puts some tasks' work through every gate of a merge, and makes the commits that publish it: one for each
// task on a new branch, and otherwise one for all that is new. It moves no ref. The caller holds the tasks' locks. reply
// is given the checks and the warnings.
func (mr *Merger) PreparePush(
	ctx context.Context, tasks []*state.Task, req task.MergeRequest, base PushBase, reply *task.Merge,
) (push state.Push, err error) {
	req.Strategy = task.StrategyBranch
	if err := mr.checkPolicy(req); err != nil {
		return push, err
	}
	s := pushStack{base: base, tree: base.Tree}
	push.Works = map[string]state.PushedWork{}
	j := newJob()
	for _, t := range tasks {
		m := mr.newMerge(t, req, j)
		m.repo, m.reply, m.destination = *t.Repo, reply, base.Destination
		m.space.Warn = workspace.AppendTo(&reply.Warnings)
		if err := s.add(ctx, m); err != nil {
			return push, withSyncTarget(err, syncTarget(t, base.Destination))
		}
		push.Works[t.ID] = state.PushedWork{
			Base: m.base, Work: m.worktree().Work.Tree, Turns: len(t.Turns), Landings: len(m.worktree().Landings),
		}
	}
	if err := s.checkUsersWork(ctx); err != nil {
		return push, err
	}
	if base.Tip.Commit == "" {
		push.Tip, err = s.commitEach(ctx)
	} else {
		push.Tip, err = s.commitUpdates(ctx)
	}
	return push, err
}

func syncTarget(t *state.Task, d state.Destination) string {
	if t.Worktree.TargetRef() == d.TargetRef() {
		return ""
	}
	return d.Target
}

// A pushStack is tasks' work, each on top of the last. Unlike a stack, it is all or nothing and moves no branch, so it
// is planned only once and never bisected.
type pushStack struct {
	base   PushBase
	merges []*merge
	// trees has the tree after each merge, and tree the last.
	trees  []worktree.TreeID
	tree   worktree.TreeID
	checks []workspace.Check
	// starts has the user's trees that the tasks were built on, and usersWork what the branch lacks of those.
	usersWork []worktree.Change
	starts    []worktree.Point
}

func (s *pushStack) add(ctx context.Context, m *merge) (err error) {
	if err := m.space.CheckAtRest(); err != nil {
		return err
	}
	if m.project, err = project.Load(m.store, m.repo); err != nil {
		return err
	}
	if err := m.space.RemoveCheckWorktree(ctx); err != nil {
		return err
	}
	if err := m.selectWork(ctx); err != nil {
		return err
	}
	if m.hooks, err = m.project.Checkout.Hooks(ctx); err != nil {
		return err
	}
	if err := s.checkDependencies(ctx, m); err != nil {
		return err
	}
	return s.merge(ctx, m)
}

// merge puts a task's work on top.
func (s *pushStack) merge(ctx context.Context, m *merge) error {
	if err := s.noteUsersWork(ctx, m); err != nil {
		return err
	}
	p := s.plan(worktree.Point{Tree: s.tree}, "")
	if err := m.checkSource(ctx, &p); err != nil {
		return err
	}
	tree, conflicts, err := m.mergeUntracking(ctx, &p)
	if err != nil {
		return err
	}
	if len(conflicts) > 0 {
		return s.refuseConflict(ctx, m, &p, conflicts)
	}
	effects, err := m.repo.Changes(ctx, s.tree, tree)
	if p.To.Tree = tree; err != nil {
		return err
	}
	if err := m.checkCaseOnTarget(ctx, &p, effects); err != nil {
		return err
	}
	s.checks = appendDistinct(s.checks, m.checks)
	s.merges, s.trees, s.tree = append(s.merges, m), append(s.trees, tree), tree
	return nil
}

func (s *pushStack) plan(onto worktree.Point, tree worktree.TreeID) Plan {
	return Plan{Place: s.base.Destination.Target, Landing: state.Landing{
		Strategy: task.StrategyBranch, Onto: onto, To: worktree.Point{Tree: tree},
	}}
}

// checkDependencies refuses a task that was built on work which is neither below it in the stack nor on the target.
func (s *pushStack) checkDependencies(ctx context.Context, m *merge) error {
	for _, d := range m.worktree().Dependencies {
		i := slices.IndexFunc(s.merges, func(other *merge) bool { return other.task().ID == d.Task })
		if i >= 0 && s.merges[i].work == d.Revision {
			continue
		}
		there, err := landing.HasChange(ctx, m.repo, s.tree, landing.Change{From: d.Base, To: d.Revision})
		if err != nil {
			return err
		} else if there {
			continue
		}
		problem := task.Refuse(task.RefusedDependency, "%s was built on work of %s that the branch would not have",
			m.task().Label(), d.Task)
		if i >= 0 {
			return problem.Do(task.ActionSyncAlone, m.task().ID, "to build on that work as it is now")
		}
		if other, _ := m.store.Get(d.Task); other != nil && other.Review() == task.Discarded {
			return problem.Do(task.ActionRestore, d.Task, "to publish it too").Do(task.ActionDiscard, m.task().ID, "to leave both out")
		}
		return problem.Give("batch_id", m.task().DependencyBatch(), "to publish them together")
	}
	return nil
}

// commitEach makes a commit for each task. The checks run on the last.
func (s *pushStack) commitEach(ctx context.Context) (tip worktree.Point, err error) {
	tip = s.base.Target
	if s.tree == tip.Tree {
		return tip, task.Refuse(task.RefusedEmpty, "%s has all of these changes already", s.base.Destination.Target)
	}
	for i, m := range s.merges {
		if s.trees[i] == tip.Tree {
			continue
		}
		if tip, err = s.checkAndCommit(ctx, m, s.plan(tip, s.trees[i]), ""); err != nil {
			return tip, err
		}
	}
	return tip, nil
}

// commitUpdates adds to the branch a merge of the target if the tasks have been synced, and then their later changes.
func (s *pushStack) commitUpdates(ctx context.Context) (worktree.Point, error) {
	m, tip, target := s.merges[0], s.base.Tip, s.base.Target
	shared, err := m.repo.MergeBase(ctx, tip.Commit, target.Commit)
	if err != nil || shared == target.Commit && s.tree == tip.Tree {
		return tip, err
	}
	var messages []string
	for _, other := range s.merges {
		if was := s.base.Pushed[other.task().ID]; was.Work != other.worktree().Work.Tree {
			m, messages = other, append(messages, other.task().CommitMessageSince(was.Turns))
		}
	}
	m.message = m.commitMessage(cmp.Or(strings.Join(slices.Compact(messages), "\n\n"), "Take out a task's work"))
	if shared == target.Commit {
		return s.checkAndCommit(ctx, m, s.plan(tip, s.tree), "")
	}
	from, err := m.repo.PointAt(ctx, shared)
	if err != nil {
		return tip, err
	}
	merged, conflicts, err := m.repo.Merge(ctx, worktree.ThreeWay{Base: from.Tree, Ours: tip.Tree, Theirs: target.Tree})
	if err != nil {
		return tip, err
	}
	merging := "Merge " + s.base.Destination.Target
	if len(conflicts) > 0 || merged == s.tree { // the one commit settles any conflicts
		m.message = m.commitMessage(merging)
		return s.checkAndCommit(ctx, m, s.plan(tip, s.tree), target.Commit)
	}
	author, err := m.repo.Author(ctx)
	if err != nil {
		return tip, err
	}
	if tip, err = author.Commit(ctx, merged, merging, tip.Commit, target.Commit); err != nil {
		return tip, err
	}
	return s.checkAndCommit(ctx, m, s.plan(tip, s.tree), "")
}

// requirePass runs a merge's hooks and checks on a plan, and returns their refusal as its error.
func (m *merge) requirePass(ctx context.Context, p Plan) (v verdict, err error) {
	v, known := m.verdict(p)
	if !known {
		if v, err = m.runHooksAndChecks(ctx, p); err != nil {
			return v, err
		}
	}
	m.report(v)
	return v, v.refusal
}

// checkAndCommit runs a task's hooks on a plan, and makes its commit, with a second parent if one is given. On the top
// of the stack it runs all the checks too. Setup and checks are held to every task's confinement.
func (s *pushStack) checkAndCommit(ctx context.Context, m *merge, p Plan, merged worktree.CommitID) (worktree.Point, error) {
	m.checks, m.space = nil, m.space.SharedWith(tasksOf(s.merges))
	if p.To.Tree == s.tree {
		m.checks = s.checks
	}
	v, err := m.requirePass(ctx, p)
	if err != nil {
		return p.Onto, err
	}
	author, err := m.repo.Author(ctx)
	if err != nil {
		return p.Onto, err
	}
	if author.Anonymous {
		return p.Onto, task.Refuse(task.RefusedFailed, "git has no user.name and user.email here, and a published commit needs them")
	}
	return author.Commit(ctx, p.To.Tree, v.message, p.Onto.Commit, merged)
}
