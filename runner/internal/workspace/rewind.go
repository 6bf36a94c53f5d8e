package workspace

import (
	"context"
	"fmt"
	"path/filepath"
	"slices"

	"github.com/coppice/coppice/runner/internal/state"
	"github.com/coppice/coppice/runner/task"
	"github.com/coppice/coppice/runner/text"
	"github.com/coppice/coppice/worktree"
	"github.com/coppice/coppice/worktree/pool"
)

// PlanRewind returns what the worktree becomes if it goes back to the end of a turn, or refuses. It changes nothing.
func (w Workspace) PlanRewind(ctx context.Context, number int) (state.Checkpoint, error) {
	t := w.Task()
	c, past, err := w.withLaterLandings(ctx, number, t.CheckpointAt(number), t.Worktree.ActiveLandings())
	if err != nil {
		return c, err
	}
	if past {
		return c, task.Invalid("from_turn", "%s has landed work from after turn %d", t.Label(), number).
			Do(task.ActionUndo, t.ID, "first")
	}
	if err := w.checkDependants(ctx, number, c); err != nil {
		return c, err
	}
	if err := w.checkVacant(); err != nil {
		return c, err
	}
	found, err := w.Peek(ctx)
	if err != nil {
		return c, err
	}
	if err := w.CheckReadable(found); err != nil {
		return c, err
	}
	changed, err := w.repo.ChangedPaths(ctx, found.Tree, c.Capture.Work.Tree)
	repos := slices.Concat(found.Repos, without(rawPaths(t.Worktree.Kept), sortedUnion(rawPaths(t.Worktree.KeptIgnored))))
	if moved := worktree.Overlap(changed, repos); len(moved) > 0 {
		return c, task.Invalid("from_turn", "%s has worked in a submodule or a nested repository since turn %d, and "+
			"that cannot be taken back: %s", t.Label(), number, text.Some(moved))
	}
	return c, err
}

// checkDependants refuses if a task that was built on later work has landed, and warns if one has yet to.
func (w Workspace) checkDependants(ctx context.Context, number int, c state.Checkpoint) error {
	t := w.Task()
	if t.Batch == nil {
		return nil
	}
	members, err := w.Batch()
	if err != nil {
		return err
	}
	for _, other := range members.Dependants(t) {
		theirs := other.Worktree
		d := theirs.Dependencies[slices.IndexFunc(theirs.Dependencies, func(d state.Dependency) bool { return d.Task == t.ID })]
		switch had, err := w.hadWork(ctx, number, c, addedBy(d).From, d.Revision); {
		case err != nil:
			return err
		case had || theirs.Discarded:
		case len(theirs.ActiveLandings()) > 0:
			return task.Invalid("from_turn", "%s has landed, and was built on work that %s did after turn %d",
				other.Label(), t.Label(), number).Do(task.ActionUndo, other.ID, "first")
		default:
			w.Warn(fmt.Sprintf("%s was built on work from after turn %d, so it needs a sync", other.Label(), number))
		}
	}
	return nil
}

// Rewind takes the worktree back to the turn that the latest starts from, and leaves its folder absent. The folder
// goes as in a discard, which saves all that it holds, and then one save changes the record.
func (w Workspace) Rewind(ctx context.Context) error {
	number := *w.Task().Turn().Lineage.FromTurn
	to, err := w.PlanRewind(ctx, number)
	if err != nil {
		return err
	}
	if err := w.RemoveQuietly(ctx); err != nil {
		return err
	}
	ctx = context.WithoutCancel(ctx)
	if err := w.saveHandWork(ctx); err != nil {
		return err
	}
	for _, tree := range w.Task().EditedBetweenTurns(number) {
		place, err := w.pinAside(ctx, tree)
		if err != nil {
			return err
		}
		w.Warn("the worktree was changed between two of the later turns; what it held then is on " + place)
	}
	strays, err := w.keptOutOfPlace(ctx, to)
	if err != nil {
		return err
	}
	if err := w.setKeptAside(strays); err != nil {
		return err
	}
	if kept := rawPaths(w.worktree().Kept); len(kept) > 0 {
		w.Warn("these are not taken back, since git holds no earlier copy of them: " + text.Some(kept))
	}
	if err := w.pinAndUpdate(ctx, func(t *state.Task) error { return t.Rewind(&to) }); err != nil {
		return err
	}
	w.updateRefs(ctx)
	return nil
}

// saveHandWork puts on branches of the task's own the files and commits that no turn ended with.
func (w Workspace) saveHandWork(ctx context.Context) error {
	wt, checkpoints := w.worktree(), w.Task().Checkpoints()
	recorded := commitSet{wt.BranchTip: true}
	for _, c := range checkpoints {
		for _, commit := range append(c.Capture.Own.Tips(), c.Capture.Head) {
			recorded[commit] = true
		}
	}
	for _, tip := range wt.Aside {
		if !recorded[tip] && w.isOnRecordedRef(tip) {
			err := w.Update(func(t *state.Task) error {
				t.Worktree.SetAside("left-"+string(tip[:12]), tip)
				return nil
			})
			if err != nil {
				return err
			}
		}
	}
	if slices.ContainsFunc(checkpoints, func(c *state.Checkpoint) bool {
		was := c.Capture
		return was.Head == wt.Head && was.Work.Tree == wt.BeforeHooks(wt.Work.Tree) && was.Copies.Tree == wt.Copies.Tree
	}) {
		return nil
	}
	tree, err := w.folderTree(ctx)
	if err != nil {
		return err
	}
	place, err := w.pinAside(ctx, tree)
	if err == nil {
		w.Warn("the worktree was changed after its last turn; what it held is on " + place)
	}
	return err
}

// isOnRecordedRef reports whether a commit is the tip of a ref that a rewind may move.
func (w Workspace) isOnRecordedRef(tip worktree.CommitID) bool {
	return slices.ContainsFunc(w.Task().Checkpoints(), func(c *state.Checkpoint) bool {
		for name := range c.Capture.Own.Refs {
			if w.worktree().Own.Refs[name] == tip {
				return true
			}
		}
		return false
	})
}

// keptOutOfPlace returns the kept files that would become work at a checkpoint, or replace some of its files.
func (w Workspace) keptOutOfPlace(ctx context.Context, to state.Checkpoint) ([]string, error) {
	wt, tree := w.worktree(), to.Capture.Work.Tree
	if len(wt.Kept) == 0 {
		return nil, nil
	}
	ignored, err := w.repo.IgnoredIn(ctx, tree, rawPaths(wt.KeptIgnored))
	if err != nil {
		return nil, err
	}
	returning, err := w.repo.Added(ctx, wt.Work.Tree, tree)
	if err != nil {
		return nil, err
	}
	tracked, err := w.repo.List(ctx, tree)
	if err != nil {
		return nil, err
	}
	kept := rawPaths(wt.Kept)
	showing := worktree.ApartFrom(rawPaths(wt.KeptIgnored), append(ignored, rawPaths(wt.Included)...))
	newRepos := worktree.ApartFrom(rawPaths(wt.DirtyRepos), append(tracked, rawPaths(to.Capture.DirtyRepos)...))
	staying := worktree.ApartFrom(kept, slices.Concat(showing, newRepos, returning))
	return without(kept, sortedUnion(staying)), nil
}

func (w Workspace) setKeptAside(paths []string) error {
	if len(paths) == 0 {
		return nil
	}
	aside := w.newStrayDir()
	w.Warn(fmt.Sprintf("these have no place among the earlier files, and are now in %s: %s", aside, text.Some(paths)))
	for _, path := range paths {
		if kept := filepath.Join(w.keptDir(), "files", path); MayExist(kept) {
			if err := pool.Move(kept, filepath.Join(aside, path)); err != nil {
				return err
			}
		}
	}
	return w.Update(func(t *state.Task) error {
		t.Worktree.ForgetKept(paths)
		return nil
	})
}
