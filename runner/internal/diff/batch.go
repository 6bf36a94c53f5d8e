package diff

import (
	"cmp"
	"context"
	"slices"

	"github.com/coppice/coppice/runner/internal/batch"
	"github.com/coppice/coppice/runner/internal/state"
	"github.com/coppice/coppice/runner/internal/workspace"
	"github.com/coppice/coppice/runner/task"
	"github.com/coppice/coppice/runner/text"
	"github.com/coppice/coppice/worktree"
	"github.com/coppice/coppice/worktree/snapshot"
)

// batchDiff shows what a merge of a batch would make of its target.
func (d Differ) batchDiff(ctx context.Context, req task.DiffRequest) (*task.Diff, error) {
	members, err := d.Finder.Batch(ctx, req.BatchID)
	if err != nil {
		return nil, err
	}
	first := members[0]
	if err := checkDiffable(first); err != nil {
		return nil, task.About("batch_id", err)
	}
	diff := &task.Diff{BatchID: first.Batch.ID, From: req.From, To: req.To, Warnings: members.Gaps()}
	work, err := workspace.PendingOfBatch(ctx, d.Store, members)
	if err != nil {
		return nil, err
	}
	diff.Revision = work.Revision()
	if req.To == "" {
		b := batchLanding{Differ: d, members: members, diff: diff}
		if err := b.tryAll(ctx, work); err != nil {
			return nil, err
		}
	}
	return diff, addPatch(ctx, workspace.Of(d.Store, first), req, diff)
}

// A batchLanding merges each task's work into the target, as trees alone.
type batchLanding struct {
	Differ
	members batch.Members
	diff    *task.Diff
	tree    worktree.TreeID
	leftOut []string
}

func (b *batchLanding) tryAll(ctx context.Context, work workspace.BatchWork) (err error) {
	order := b.members.MergeOrder()
	pending := func(t *state.Task) bool { return work[t.ID].From != work[t.ID].To }
	leader := order[max(0, slices.IndexFunc(order, pending))]
	if b.tree, _, err = workspace.Of(b.Store, leader).LandsOn(ctx); err != nil {
		return err
	}
	b.diff.Target, b.diff.From, b.diff.Conflicts = leader.Worktree.Target, string(b.tree), []task.Path{}
	for _, t := range order {
		part := task.BatchPart{TaskID: t.ID, Name: t.Name, Revision: string(work[t.ID].To)}
		if problem := b.members.Unready(t); problem != nil {
			part.Note = problem.Cause
		} else if t.Review() == task.Discarded || t.Finished() && !pending(t) {
			part.Note = "it has nothing pending"
			b.diff.Tasks = append(b.diff.Tasks, part)
			continue
		} else if part.Note, err = b.try(ctx, t, work[t.ID]); err != nil {
			return err
		}
		if part.Included = part.Note == ""; !part.Included {
			b.leftOut = append(b.leftOut, t.ID)
			warn(b.diff, "%s is left out: %s", cmp.Or(t.Name, t.ID), part.Note)
		}
		b.diff.Tasks = append(b.diff.Tasks, part)
	}
	b.diff.To = string(b.tree)
	return nil
}

// try adds a task's work to the tree, or says why a merge would refuse it.
func (b *batchLanding) try(ctx context.Context, t *state.Task, work workspace.Edit) (whyNot string, err error) {
	switch {
	case !t.Finished():
		return "it is still " + string(t.Turn().Status()), nil
	case t.LastEditTurn().Result.Failed():
		return "it ended as " + string(t.LastEditTurn().Result.FinishedReason), nil
	case t.Worktree.Target != b.diff.Target:
		return "its target is " + t.Worktree.Target, nil
	case slices.ContainsFunc(t.Worktree.Dependencies, func(d state.Dependency) bool { return slices.Contains(b.leftOut, d.Task) }):
		return "it depends on a task that is left out", nil
	}
	space := workspace.Of(b.Store, t)
	if whyNot, err := b.screen(ctx, space, work); whyNot != "" || err != nil {
		return whyNot, err
	}
	conflicts, err := space.Unmergeable(ctx, work.To)
	if err != nil {
		return "", err
	}
	trees := worktree.ThreeWay{Base: work.From, Ours: b.tree, Theirs: work.To}
	if trees.Base, err = space.BaseForUntracked(ctx, trees, t.Worktree.UntrackedFiles()); err != nil {
		return "", err
	}
	merged, more, err := t.Repo.Merge(ctx, trees)
	if conflicts = append(conflicts, more...); err != nil || len(conflicts) > 0 {
		b.diff.Conflicts = append(b.diff.Conflicts, task.Paths(conflicts)...)
		return "it conflicts in " + text.Some(conflicts), err
	}
	b.tree = merged
	return "", nil
}

// screen lists the task's scope violations and unsafe files, which would stop its merge.
func (b *batchLanding) screen(ctx context.Context, space workspace.Workspace, work workspace.Edit) (whyNot string, err error) {
	findings, err := space.Audit(ctx, work.From, snapshot.Snapshot{Tree: work.To})
	if err != nil {
		return "", err
	}
	repo := space.Task().Repo
	if work.Changes, err = repo.Changes(ctx, work.From, work.To); err != nil {
		return "", err
	}
	reader := repo.Reader(ctx)
	defer reader.Close()
	unsafe, err := space.UnsafeFilesWith(ctx, reader, work)
	b.diff.ScopeViolations = append(b.diff.ScopeViolations, task.Paths(findings.Violations)...)
	b.diff.UnsafeFiles = append(b.diff.UnsafeFiles, unsafe...)
	switch {
	case len(findings.Violations) > 0:
		return "it changed files outside its scope: " + text.Some(findings.Violations), err
	case len(unsafe) > 0:
		return "it has unsafe files: " + workspace.DescribeUnsafe(unsafe), err
	}
	return "", err
}
