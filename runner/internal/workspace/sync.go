package workspace

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/coppice/coppice/runner/internal/state"
	"github.com/coppice/coppice/runner/task"
	"github.com/coppice/coppice/runner/text"
	"github.com/coppice/coppice/worktree"
	"github.com/coppice/coppice/worktree/snapshot"
)

const syncMessage = "Bring in the target's changes"

// Sync merges the target into the worktree, which must have just been captured, and returns the
// conflicts that it leaves there. The target's changes go into the pending base too, so they are
// not counted as the agent's.
func (w Workspace) Sync(ctx context.Context) (conflicts []string, err error) {
	turn := w.Task().Turn()
	s, conflicts, err := w.planSync(ctx, turn.NewTarget)
	if err != nil {
		return nil, err
	}
	if turn.Lineage.NoAgent && len(conflicts) > 0 {
		return nil, w.needsAgent(conflicts)
	}
	if s.Work != w.worktree().Work {
		if err := w.makeRoomForSync(ctx, s.Work.Tree); err != nil {
			return nil, err
		}
	}
	err = w.pinAndUpdate(context.WithoutCancel(ctx), func(t *state.Task) error {
		t.Worktree.Synced.Base = s.headBase
		return t.BeginSync(s.Sync)
	})
	if err != nil {
		return nil, err
	}
	if w.worktree().Folder == state.Absent {
		return conflicts, w.OpenTurn(ctx)
	}
	return conflicts, w.writeSync(context.WithoutCancel(ctx))
}

// TrySync reports whether a sync would bring anything into some work, and refuses one that would conflict. It changes
// nothing. The worktree must have just been captured.
func (w Workspace) TrySync(ctx context.Context, work worktree.TreeID) (news bool, err error) {
	t, wt := *w.Task(), *w.worktree()
	t.Worktree, wt.Work.Tree = &wt, work
	s, conflicts, err := Of(w.store, &t).planSync(ctx, state.Destination{})
	if err != nil {
		return false, err
	}
	if len(conflicts) > 0 {
		return false, w.needsAgent(conflicts)
	}
	if w.Present() {
		_, err = w.checkRoomForSync(ctx, s.Work.Tree)
	}
	return s.PendingBase != wt.PendingBase || s.Tip != wt.Upstream() || s.Addition != wt.Synced.Addition ||
		!slices.Equal(s.Dependencies, wt.Dependencies), err
}

func (w Workspace) needsAgent(conflicts []string) error {
	with := cmp.Or(w.worktree().Target, "the target")
	if w.worktree().Publication != "" {
		with += " or its published branch"
	}
	return task.Refuse(task.RefusedConflict, "the work conflicts with %s in %s, so it was not synced", with, text.Some(conflicts)).At(conflicts).
		Do(task.ActionSync, w.Task().ID, "to hand the conflict to the agent")
}

// A syncPlan is a sync with the commit that brings it into the agent's history.
type syncPlan struct {
	state.Sync
	headBase worktree.CommitID
}

// planSync makes the commits of a sync, and changes nothing else.
func (w Workspace) planSync(ctx context.Context, newTarget state.Destination) (s syncPlan, conflicts []string, err error) {
	was := w.worktree()
	w, withOthers, err := w.withAdditions(ctx)
	if err != nil {
		return s, nil, err
	}
	wt := w.worktree()
	unchanged := wt.PendingBase == was.PendingBase && wt.Work == was.Work
	if wt.GitOperation != "" { // a sync would clear git's record of what is unresolved
		return s, nil, fmt.Errorf("the worktree is in the middle of a %s; have a turn with no sync finish or abort that first",
			wt.GitOperation)
	}
	s.headBase = wt.Synced.Base
	s.Sync = state.Sync{PendingBase: was.PendingBase, Work: was.Work, Head: wt.Head, Addition: wt.Synced.Addition}
	s.Destination = cmp.Or(newTarget, wt.Destination)
	target, err := w.readTarget(ctx, s.Destination)
	if err != nil {
		return s, nil, err
	}
	s.Tip = target.Tip
	if taken := wt.Upstream().Commit; wt.RestsOffTarget() {
		if has, _ := w.repo.Contains(ctx, s.Tip.Commit, taken); !has {
			w.Warn(fmt.Sprintf("the sync takes out the commits up to %.12s, which the agent took in and the target lacks; "+
				"once the target has them, another sync brings them back", taken))
		}
	}
	base, err := w.withoutDependencies(ctx)
	if err != nil {
		return s, nil, err
	}
	if base, err = w.advanceBase(ctx, base, target); err != nil {
		return s, nil, err
	}
	base, s.Dependencies, err = w.withDependencies(ctx, base, s.Tip.Commit)
	if err != nil || unchanged && base == wt.PendingBase.Tree {
		return s, nil, err
	}
	if s.headBase, s.Head, err = w.syncHead(ctx, base, target); err != nil {
		return s, nil, err
	}
	if s.PendingBase, err = w.repo.InternalCommit(ctx, base, syncMessage, wt.PendingBase.Commit, s.headBase); err != nil {
		return s, nil, err
	}
	tree, conflicts, err := w.mergeIntoWork(ctx, base)
	if err != nil {
		return s, nil, err
	}
	conflicts = sortedUnion(conflicts, withOthers)
	if s.Conflicts, err = w.conflictsWithoutMarkers(ctx, base, tree, conflicts); err != nil {
		return s, nil, err
	}
	s.Work, err = w.repo.InternalCommit(ctx, tree, w.Task().ID+": the task's files", s.Head, wt.Work.Commit)
	return s, conflicts, err
}

// syncHead gives HEAD the target's changes too, so that what the agent had not committed stays uncommitted. It
// merges in a commit of the new pending base that has only the files which HEAD or the user tracks.
func (w Workspace) syncHead(
	ctx context.Context, base worktree.TreeID, target Target,
) (merged, newHead worktree.CommitID, err error) {
	wt := w.worktree()
	fork, shared, err := w.forkPoint(ctx, wt.Head, wt.PendingBase.Commit)
	if err != nil {
		return "", "", err
	}
	if !shared {
		fork.Commit = ""
	}
	tracked, err := w.withoutUntracked(ctx, base, fork.Tree, target)
	if err != nil {
		return "", "", err
	}
	theirs, err := w.repo.InternalCommit(ctx, tracked, syncMessage, w.syncParents(fork.Commit, target.Tip.Commit)...)
	if err != nil {
		return "", "", err
	}
	head, err := w.repo.PointAt(ctx, wt.Head)
	if err != nil {
		return "", "", err
	}
	tree, _, err := w.repo.Overlay(ctx, worktree.ThreeWay{Base: fork.Tree, Ours: head.Tree, Theirs: tracked})
	if err != nil {
		return "", "", err
	}
	head, err = w.repo.InternalCommit(ctx, tree, syncMessage, wt.Head, theirs.Commit)
	return theirs.Commit, head.Commit, err
}

// withoutUntracked takes out of a tree the files that neither the tree tracked has nor the target tracks.
func (w Workspace) withoutUntracked(
	ctx context.Context, tree, tracked worktree.TreeID, target Target,
) (worktree.TreeID, error) {
	added, err := w.repo.Added(ctx, tracked, tree)
	if err != nil {
		return "", err
	}
	notInTarget, err := w.repo.Added(ctx, target.Tree, tree)
	if err != nil {
		return "", err
	}
	return w.repo.Without(ctx, tree, worktree.Intersect(added, sortedUnion(notInTarget, target.Untracked)))
}

// advanceBase returns a pending base with the target's changes. What it has beyond the target stays:
// the user's uncommitted files, even if they have put those away since, what setup changed, and
// landed work.
func (w Workspace) advanceBase(ctx context.Context, base worktree.TreeID, target Target) (worktree.TreeID, error) {
	wt := w.worktree()
	upstream, err := w.upstreamAsTaken(ctx)
	if err != nil {
		return "", err
	}
	tree, overridden, err := w.repo.Overlay(ctx, worktree.ThreeWay{Base: upstream, Ours: base, Theirs: target.Tree})
	if err != nil {
		return "", err
	}
	if published := wt.BranchLandings(); len(published) > 0 && len(overridden) > 0 {
		return "", fmt.Errorf("the work on %s conflicts with the target in %s; undo that landing to make it pending "+
			"again, then sync", published[0].Target, text.Some(overridden))
	}
	// Where the work conflicts, the base must take the target's own file, or the same conflict would
	// come back: one with a lock file that setup had changed, say.
	_, conflicts, err := w.repo.Merge(ctx,
		worktree.ThreeWay{Base: wt.PendingBase.Tree, Ours: target.Tree, Theirs: wt.Work.Tree})
	if err != nil {
		return "", err
	}
	return w.repo.TakePaths(ctx, worktree.TakeRequest{Into: tree, From: target.Tree, Paths: conflicts})
}

// makeRoomForSync removes the worktree, to be made again, if the sync moves a submodule: one that stayed behind would
// read as moved back.
func (w Workspace) makeRoomForSync(ctx context.Context, tree worktree.TreeID) error {
	movesSubmodule, err := w.checkRoomForSync(ctx, tree)
	if err != nil || !movesSubmodule {
		return err
	}
	return w.Remove(ctx)
}

// checkRoomForSync checks that the worktree can become a tree.
func (w Workspace) checkRoomForSync(ctx context.Context, tree worktree.TreeID) (movesSubmodule bool, err error) {
	changes, err := w.repo.Changes(ctx, w.worktree().Work.Tree, tree)
	if err != nil {
		return false, err
	}
	if obstacles := w.Checkout().Obstacles(changes); len(obstacles) > 0 {
		return false, fmt.Errorf("the target has files where the worktree has ignored ones: %s", text.Some(obstacles))
	}
	var moved []string
	for _, c := range changes {
		if c.Submodule() || c.WasSubmodule() {
			moved = append(moved, c.Path)
		}
	}
	if len(moved) == 0 {
		return false, nil
	}
	found, err := w.Peek(ctx)
	if both := worktree.Overlap(moved, found.Repos); len(both) > 0 {
		return false, fmt.Errorf("the target has moved a submodule that the task worked in: %s", text.Some(both))
	}
	return true, err
}

// writeSync brings the worktree up to a sync that the record has. Every capture calls it first, in
// case one was cut short.
func (w Workspace) writeSync(ctx context.Context) error {
	wt := w.worktree()
	if wt.Folder != state.Syncing {
		return nil
	}
	baseline, err := snapshot.OpenBaseline(w.Checkout(), w.baselineDir())
	if err != nil {
		return err
	}
	found, err := w.checkpoint(ctx)
	if err != nil {
		return err
	}
	if found.Tree != w.Task().Turn().Before.Tree && found.Tree != wt.Work.Tree {
		if _, err := w.pinAside(ctx, found.Tree); err != nil { // it is half written, and perhaps edited since
			return err
		}
	}
	if err := baseline.Apply(ctx, found.Tree, wt.Work.Tree); err != nil {
		return fmt.Errorf("finish the sync: %w", err)
	}
	head, err := w.export(ctx, wt.Head)
	if err != nil {
		return err
	}
	if err := w.setHead(ctx, head); err != nil {
		return err
	}
	return w.pinAndUpdate(ctx, (*state.Task).CompleteSync)
}
