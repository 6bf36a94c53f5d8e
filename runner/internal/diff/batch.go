package diff

import (
	"cmp"
	"context"
	"crypto/sha256"
	"fmt"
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
	if err := checkDiffable(members[0]); err != nil {
		return nil, task.About("batch_id", err)
	}
	diff, err := d.ForecastBatch(ctx, members)
	if err != nil {
		return nil, err
	}
	if req.To != "" {
		diff.From, diff.To = req.From, req.To
	}
	return diff, addPatch(ctx, workspace.Of(d.Store, members[0]), req, diff)
}

// ForecastBatch returns a batch's diff without its changes. Its revision stands for the work of the included tasks.
func (d Differ) ForecastBatch(ctx context.Context, members batch.Members) (*task.Diff, error) {
	b := batchForecast{Differ: d, members: members, diff: &task.Diff{BatchID: members[0].Batch.ID, Warnings: members.Gaps()}}
	work := map[string]workspace.Edit{}
	for _, t := range members.MergeOrder() {
		base, found, err := d.ends(ctx, t, 0)
		if err != nil {
			return nil, err
		}
		work[t.ID] = workspace.Edit{From: base, To: found.Tree}
	}
	if err := b.tryAll(ctx, work); err != nil {
		return nil, err
	}
	included := sha256.New()
	for _, part := range b.diff.Tasks {
		if part.Included {
			_, _ = fmt.Fprintln(included, part.TaskID, work[part.TaskID].From, part.Revision)
		}
	}
	b.diff.Revision = fmt.Sprintf("%.20x", included.Sum(nil))
	b.diff.Guard = b.diff.Revision
	return b.diff, nil
}

// A batchForecast merges each task's work into the target, as trees alone.
type batchForecast struct {
	Differ
	members batch.Members
	diff    *task.Diff
	tree    worktree.TreeID
	leftOut []string
}

func (b *batchForecast) tryAll(ctx context.Context, work map[string]workspace.Edit) (err error) {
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
func (b *batchForecast) try(ctx context.Context, t *state.Task, work workspace.Edit) (whyNot string, err error) {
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
	for _, d := range t.Worktree.Dependencies {
		if i := b.members.Index(d.Task); i >= 0 && !hasOrHad(b.members[i].Worktree, d.Revision) {
			return "it was built on other work than " + b.members[i].Label() + " has now, so it needs a sync", nil
		}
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

// hasOrHad reports whether a revision is a task's work, or has landed.
func hasOrHad(w *state.Worktree, revision worktree.TreeID) bool {
	return slices.ContainsFunc(w.Parts(), func(l state.Landing) bool {
		return l.BaseAfter.Tree == revision || w.BeforeHooks(l.BaseAfter.Tree) == revision
	})
}

// screen lists the task's scope violations and unsafe files, which would stop its merge.
func (b *batchForecast) screen(ctx context.Context, space workspace.Workspace, work workspace.Edit) (whyNot string, err error) {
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
