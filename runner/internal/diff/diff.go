// Package diff shows what a task changed, and forecasts its conflicts. It changes no task, and
// may import lookup, workspace, recipe and what those import.
package diff

import (
	"context"
	"fmt"

	"github.com/coppice/coppice/runner/internal/lookup"
	"github.com/coppice/coppice/runner/internal/state"
	"github.com/coppice/coppice/runner/internal/store"
	"github.com/coppice/coppice/runner/internal/workspace"
	"github.com/coppice/coppice/runner/task"
	"github.com/coppice/coppice/runner/text"
	"github.com/coppice/coppice/worktree"
	"github.com/coppice/coppice/worktree/snapshot"
)

// A Differ reads the work of one store's tasks.
type Differ struct {
	Store  *store.Store
	Finder *lookup.Finder
}

// findDiffable finds a task that ran in a repository which is still there.
func (d Differ) findDiffable(ctx context.Context, ref, cwd string) (*state.Task, error) {
	t, err := d.Finder.Find(ctx, ref, cwd)
	if err != nil {
		return nil, task.About("task_id", err)
	}
	if t.Repo == nil {
		return nil, task.Invalid("task_id", "%s ran outside git, so there is no diff", t.Label())
	}
	return t, task.About("task_id", store.CheckRepo(t))
}

// Diff returns all that a task changed.
func (d Differ) Diff(ctx context.Context, req task.DiffRequest) (*task.Diff, error) {
	t, err := d.findDiffable(ctx, req.TaskID, "")
	if err != nil {
		return nil, err
	}
	space := workspace.Of(d.Store, t)
	paths, err := space.RepoPaths(req.Paths)
	if err != nil {
		return nil, err
	}
	diff := &task.Diff{
		TaskID: t.ID, Status: t.Turn().Status(), From: req.From, Revision: req.To, Warnings: text.List(space.Caveats()),
	}
	if t.Worktree != nil {
		diff.Target = t.Worktree.Target
	}
	from, to := worktree.TreeID(req.From), snapshot.Snapshot{Tree: worktree.TreeID(req.To)}
	if req.To == "" {
		if from, to, err = d.ends(ctx, t, req.Turn); err != nil {
			return nil, err
		}
	}
	reader := t.Repo.Reader(ctx)
	defer reader.Close()
	wanted := worktree.PatchRequest{From: from, To: to.Tree, Paths: paths, Form: worktree.ToApply, Reader: reader}
	if req.StatOnly {
		wanted.Form = worktree.NoPatch
	}
	changes, patch, err := t.Repo.Patch(ctx, wanted)
	if err != nil {
		return nil, err
	}
	diff.From, diff.Revision, diff.Whole = string(from), string(to.Tree), patch
	diff.Changes, diff.ChangesCount = describeChanges(changes), len(changes)
	if req.To == "" {
		if err := d.inspect(ctx, t, req.Turn, reader, to, diff); err != nil {
			return nil, err
		}
	}
	if len(paths) > 0 && len(changes) == 0 {
		warn(diff, "nothing changed under the given paths, which are files or folders from the repository's root, not globs")
	}
	return diff, nil
}

func warn(diff *task.Diff, format string, args ...any) {
	diff.Warnings = append(diff.Warnings, fmt.Sprintf(format, args...))
}

// inspect adds the scope violations, unsafe files, reviews and conflicts of a diff that leads to a snapshot.
func (d Differ) inspect(
	ctx context.Context, t *state.Task, turn int, reader *worktree.Reader, to snapshot.Snapshot, diff *task.Diff,
) error {
	edit := workspace.Edit{From: worktree.TreeID(diff.From), To: to.Tree}
	findings, err := workspace.Of(d.Store, t).Audit(ctx, edit.From, to)
	if err != nil {
		return err
	}
	diff.Warnings = append(diff.Warnings, workspace.Of(d.Store, t).ScriptWarnings(findings.Touched, "")...)
	if findings.Violations != nil {
		diff.ScopeViolations = task.Paths(findings.Violations)
	}
	if len(to.OutsideTree) > 0 {
		warn(diff, "changed, but not in the patch, being in a nested repository or too large: %s",
			text.Some(to.OutsideTree))
	}
	if note := workspace.UntrackedNote(to, findings.Touched); note != "" {
		warn(diff, "%s", note)
	}
	if len(findings.Ignored) > 0 {
		warn(diff, "ignored, so in neither the patch nor a merge: %s", text.Some(findings.Ignored))
	}
	if turn == 0 && t.Review() == task.Merged && edit.From == edit.To {
		warn(diff, "all of the task's work is merged, so nothing is pending; the diff of one turn shows what that did")
	}
	d.addReviews(diff)
	if turn > 0 || t.Worktree == nil {
		return nil
	}
	if edit.Changes, err = t.Repo.Changes(ctx, edit.From, edit.To); err != nil {
		return err
	}
	if diff.UnsafeFiles, err = workspace.Of(d.Store, t).UnsafeFilesWith(ctx, reader, edit); err != nil {
		return err
	}
	try := &trial{repo: *t.Repo, reader: reader}
	if err := d.forecast(ctx, t, try, to, diff); err != nil || edit.From == edit.To {
		return err
	}
	err = d.addClashes(ctx, t, try, edit, diff)
	if len(try.untried) > 0 {
		warn(diff, "the target or another task has changed these too, and they are too large to tell whether that "+
			"conflicts: %s", text.Some(try.untried))
	}
	return err
}

// addReviews adds agents' latest reviews. One of an older revision has no findings.
func (d Differ) addReviews(diff *task.Diff) {
	const latest = 3
	reviews, err := d.Store.Reviews(diff.TaskID)
	if err != nil {
		warn(diff, "a review cannot be read: %v", err)
	}
	for _, review := range reviews[:min(len(reviews), latest)] {
		if review.Stale = review.Revision != diff.Revision; review.Stale {
			review.Findings = []task.Finding{}
		}
		diff.Reviews = append(diff.Reviews, review)
	}
}

func describeChanges(changes []worktree.Change) []task.Change {
	words := map[byte]string{'A': "added", 'D': "deleted", 'M': "modified", 'R': "renamed", 'T': "type_changed"}
	described := make([]task.Change, len(changes))
	for i, c := range changes {
		described[i] = task.Change{
			Path: task.Path(c.Path), OldPath: task.Path(c.OldPath), Status: words[c.Status],
			Added: c.Added, Deleted: c.Deleted, Binary: c.Binary, PatchSize: c.PatchSize,
		}
		if c.OldMode != c.NewMode && c.Status != 'A' && c.Status != 'D' {
			described[i].OldMode, described[i].NewMode = c.OldMode, c.NewMode
		}
	}
	return described
}
