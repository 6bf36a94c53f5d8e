package merge

import (
	"context"
	"slices"

	"github.com/coppice/coppice/runner/internal/state"
	"github.com/coppice/coppice/runner/internal/workspace"
	"github.com/coppice/coppice/runner/task"
	"github.com/coppice/coppice/runner/text"
	"github.com/coppice/coppice/worktree"
)

// keepTaskSide settles the conflicts without markers that the request names, and returns the paths of the others.
func (m *merge) keepTaskSide(ctx context.Context) (unsettled []string, err error) {
	conflicts, err := m.space.Unsettled(ctx, m.worktree().Work.Tree)
	if err != nil {
		return nil, err
	}
	selected, _ := m.space.RepoPaths(m.req.Paths) // selectPaths has checked them
	named, err := m.namedToKeep(conflicts)
	if err != nil {
		return nil, err
	}
	bySide := map[worktree.TreeID][]string{}
	for _, c := range conflicts {
		path := string(c.Path)
		switch {
		case selected != nil && !underAny(path, selected):
		case underAny(path, named):
			m.landing.Settled, bySide[c.TaskSide] = append(m.landing.Settled, c), append(bySide[c.TaskSide], path)
		default:
			unsettled = append(unsettled, path)
		}
	}
	delete(bySide, "")
	for side, paths := range bySide {
		if m.work, err = m.repo.TakePaths(ctx, worktree.TakeRequest{Into: m.work, From: side, Paths: paths}); err != nil {
			return nil, err
		}
		if m.changes, err = m.repo.Changes(ctx, m.base, m.work); err != nil {
			return nil, err
		}
	}
	return unsettled, nil
}

func (m *merge) namedToKeep(conflicts []state.Conflict) ([]string, error) {
	if len(m.req.KeepTaskSide) == 0 {
		return nil, nil
	}
	named, err := m.space.RepoPaths(m.req.KeepTaskSide)
	if err != nil {
		return nil, task.About("keep_task_side", err)
	}
	paths := workspace.ConflictPaths(conflicts)
	if named == nil {
		return paths, nil
	}
	for _, name := range named {
		if !slices.ContainsFunc(paths, func(path string) bool { return workspace.Under(path, name) }) {
			return nil, task.Invalid("keep_task_side", "no sync has left a conflict without markers at %q", name)
		}
	}
	return named, nil
}

func underAny(file string, paths []string) bool {
	return slices.ContainsFunc(paths, func(path string) bool { return workspace.Under(file, path) })
}

// checkSource refuses a fork whose diff no longer shows all that it would change, since the target has work that it
// inherited.
func (m *merge) checkSource(ctx context.Context, p *Plan) error {
	if p.Undo {
		return nil
	}
	paths, err := m.space.OvertakenBySource(ctx, worktree.ThreeWay{Base: m.base, Ours: p.Onto.Tree, Theirs: m.work})
	if selected, _ := m.space.RepoPaths(m.req.Paths); selected != nil {
		paths = slices.DeleteFunc(paths, func(path string) bool { return !underAny(path, selected) })
	}
	if err != nil || len(paths) == 0 {
		return err
	}
	return task.Refuse(task.RefusedConflict, "%s has work that this fork inherited from %s and has changed since, in %s",
		p.Place, m.task().Source().Task, text.Some(paths)).At(paths).
		Do(task.ActionSyncAlone, m.task().ID, "to make those changes its diff")
}

// refuseConflict says what the work conflicts with: the target, or what setup changed and the target lacks.
func (m *merge) refuseConflict(ctx context.Context, p *Plan, conflicts []string) error {
	bySetup, err := m.space.ChangedBySetup(ctx, m.worktree().Upstream().Tree, m.base, conflicts)
	if err != nil {
		return err
	}
	problem := task.Refuse(task.RefusedConflict, "the work conflicts with %s in %s", p.Place, text.Some(conflicts))
	if len(bySetup) > 0 {
		problem = task.Refuse(task.RefusedConflict, "the work builds on what setup changed in %s, which %s does not have, "+
			"so it conflicts in %s", text.Some(bySetup), p.Place, text.Some(conflicts)).
			Advise("run setup yourself and commit what it changes")
	}
	return problem.At(conflicts).Do(task.ActionSync, m.task().ID, "to hand the conflict to the agent")
}
