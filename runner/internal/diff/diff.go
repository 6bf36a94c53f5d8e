// Package diff shows what a task changed, finds its hunks and the lines of its comments, and forecasts its
// conflicts. It changes no task's work or record, and may import lookup, workspace, recipe and what those import.
package diff

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/coppice/coppice/runner/internal/lookup"
	"github.com/coppice/coppice/runner/internal/state"
	"github.com/coppice/coppice/runner/internal/store"
	"github.com/coppice/coppice/runner/internal/workspace"
	"github.com/coppice/coppice/runner/param"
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
	return t, checkDiffable(t)
}

func checkDiffable(t *state.Task) error {
	if t.Repo == nil {
		return task.Invalid("task_id", "%s ran outside git, so there is no diff", t.Label())
	}
	return task.About("task_id", store.CheckRepo(t))
}

func checkArguments(req task.DiffRequest) error {
	for _, p := range param.Of(&req) {
		switch {
		case !p.Given():
		case req.BatchID != "" && slices.Contains([]string{"task_id", "turn", "since", "comments", "commits"}, p.Name):
			return task.Invalid(p.Name, "it is for one task, so it cannot go with a batch")
		case req.Turn > 0 && slices.Contains([]string{"since", "comments", "commits"}, p.Name):
			return task.Invalid(p.Name, "it is about all that is pending, so it cannot go with a turn")
		}
	}
	if req.TaskID+req.BatchID == "" {
		return task.Invalid("", "missing required argument: task_id, or else batch_id")
	}
	return workspace.CheckShortRevision("since", req.Since)
}

// Diff returns all that a task or a batch changed.
func (d Differ) Diff(ctx context.Context, req task.DiffRequest) (*task.Diff, error) {
	if err := checkArguments(req); err != nil {
		return nil, err
	}
	if req.BatchID != "" {
		return d.batchDiff(ctx, req)
	}
	t, err := d.findDiffable(ctx, req.TaskID, "")
	if err != nil {
		return nil, err
	}
	space := workspace.Of(d.Store, t)
	diff := &task.Diff{
		TaskID: t.ID, Status: t.Turn().Status(), From: req.From, To: req.To, Warnings: text.List(space.Caveats()),
	}
	if t.Worktree != nil {
		diff.Target = t.Worktree.Target
	}
	if req.To == "" {
		if err := d.describe(ctx, t, req, diff); err != nil {
			return nil, err
		}
	}
	diff.Revision, diff.Guard = diff.To, cmp.Or(diff.Guard, diff.To)
	return diff, addPatch(ctx, space, req, diff)
}

// describe gives a diff its two ends, and all that is known of the work besides its patch.
func (d Differ) describe(ctx context.Context, t *state.Task, req task.DiffRequest, diff *task.Diff) error {
	base, found, err := d.ends(ctx, t, req.Turn)
	if err != nil {
		return err
	}
	diff.From, diff.To = string(base), string(found.Tree)
	if err := d.inspect(ctx, t, req, found, diff); err != nil || req.Turn > 0 {
		return err
	}
	work := d.work(t, base, found.Tree)
	diff.Guard = workspace.Guard(base, found.Tree)
	d.noteRevision(t, work)
	if diff.Comments, err = work.Comments(ctx, t.Drafts.Comments); err != nil {
		return err
	}
	if diff.CommentsCount = len(diff.Comments); t.Worktree != nil {
		if err := d.addCommits(ctx, t, found.Head, req.Commits, diff); err != nil {
			return err
		}
	}
	if req.Since == "" {
		return nil
	}
	from, err := d.since(ctx, t, req.Since, work, diff)
	diff.From = string(from)
	return err
}

// addPatch adds the changes between a diff's two ends.
func addPatch(ctx context.Context, space workspace.Workspace, req task.DiffRequest, diff *task.Diff) (err error) {
	repo := *space.Task().Repo
	wanted := worktree.PatchRequest{From: worktree.TreeID(diff.From), To: worktree.TreeID(diff.To)}
	if wanted.Paths, err = space.RepoPaths(req.Paths); err != nil {
		return err
	}
	if req.AsText {
		wanted.Form = worktree.ToRead
	} else if req.WantsPatch() {
		wanted.Form = worktree.ToApply
	}
	var folds folding
	if req.Compact {
		trusted := treeBefore(space.Task())
		if req.BatchID != "" {
			trusted = wanted.From
		}
		if folds, err = foldingOf(ctx, repo, wanted, trusted); err != nil {
			return err
		}
		wanted.Omit = func(c worktree.Change) bool { return folds.of(c) != "" }
	}
	changes, patch, err := repo.Patch(ctx, wanted)
	if err != nil {
		return err
	}
	diff.Changes, diff.ChangesCount, diff.Whole = workspace.DescribeChanges(changes), len(changes), patch
	if req.Compact {
		folds.mark(changes, diff)
	}
	if len(wanted.Paths) > 0 && len(changes) == 0 {
		warn(diff, "nothing changed under the given paths, which are files or folders from the repository's root, not globs")
	}
	return nil
}

func warn(diff *task.Diff, format string, args ...any) {
	diff.Warnings = append(diff.Warnings, fmt.Sprintf(format, args...))
}

// inspect adds the scope violations, unsafe files, reviews and conflicts of a diff that leads to a snapshot.
func (d Differ) inspect(ctx context.Context, t *state.Task, req task.DiffRequest, to snapshot.Snapshot, diff *task.Diff) error {
	space, edit := workspace.Of(d.Store, t), workspace.Edit{From: worktree.TreeID(diff.From), To: to.Tree}
	findings, err := space.Audit(ctx, edit.From, to)
	if err != nil {
		return err
	}
	diff.Warnings = append(diff.Warnings, space.ScriptWarnings(findings.Touched, "")...)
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
	if req.Turn == 0 && t.Review() == task.Merged && edit.From == edit.To {
		warn(diff, "all of the task's work is merged, so nothing is pending; the diff of one turn shows what that did")
	}
	d.addReviews(diff)
	if req.Turn > 0 || t.Worktree == nil {
		return nil
	}
	if edit.Changes, err = t.Repo.Changes(ctx, edit.From, edit.To); err != nil {
		return err
	}
	reader := t.Repo.Reader(ctx)
	defer reader.Close()
	if diff.UnsafeFiles, err = space.UnsafeFilesWith(ctx, reader, edit); err != nil {
		return err
	}
	try := &trial{repo: *t.Repo, reader: reader}
	if err := d.forecast(ctx, t, try, to, diff); err != nil || edit.From == edit.To {
		return err
	}
	others := req.Against
	if others == nil {
		if others, err = d.othersThan(t); err != nil {
			return err
		}
	}
	err = d.addClashes(ctx, others, try, edit, diff)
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
		if review.Stale = review.Revision != diff.To; review.Stale {
			review.Findings = []task.Finding{}
		}
		diff.Reviews = append(diff.Reviews, review)
	}
}
