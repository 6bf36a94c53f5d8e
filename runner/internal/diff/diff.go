// Package diff shows what a task changed, and forecasts its conflicts.
package diff

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync/atomic"

	"github.com/coppice/coppice/runner/internal/lookup"
	"github.com/coppice/coppice/runner/internal/state"
	"github.com/coppice/coppice/runner/internal/store"
	"github.com/coppice/coppice/runner/internal/text"
	"github.com/coppice/coppice/runner/internal/workspace"
	"github.com/coppice/coppice/runner/task"
	"github.com/coppice/coppice/worktree"
	"github.com/coppice/coppice/worktree/snapshot"
)

// A Differ reads the work of one store's tasks.
type Differ struct {
	Store  *store.Store
	Finder *lookup.Finder
	// paged is the diff that is being read page by page.
	paged atomic.Pointer[rendering]
}

// findDiffable finds a task that ran in a repository which is still there.
func (r *Differ) findDiffable(ctx context.Context, ref, cwd string) (*state.Task, error) {
	t, err := r.Finder.Find(ctx, ref, cwd)
	if err != nil {
		return nil, task.About("task_id", err)
	}
	if t.Repo == nil {
		return nil, task.Invalid("task_id", "%s ran outside git, so there is no diff", t.Label())
	}
	return t, task.About("task_id", store.CheckRepo(t))
}

// Diff returns one page of what a task changed.
func (r *Differ) Diff(ctx context.Context, req task.DiffRequest) (*task.Diff, error) {
	record, err := r.findDiffable(ctx, req.TaskID, "")
	if err != nil {
		return nil, err
	}
	paths, err := workspace.Of(r.Store, record).RepoPaths(req.Paths)
	if err != nil {
		return nil, err
	}
	diff := &task.Diff{TaskID: record.ID, Status: record.Turn().Status(), Warnings: text.List(workspace.Of(r.Store, record).Caveats())}
	if record.Worktree != nil {
		diff.Target = record.Worktree.Target
	}
	at, ok := parsePlace(req.Cursor)
	if req.Cursor == "" {
		if at, err = r.firstPage(ctx, record, req.Turn, diff); err != nil {
			return nil, err
		}
	} else if !ok {
		return nil, fmt.Errorf("cursor: %q is not a next_cursor of diff_task", text.Line(req.Cursor, 100))
	}
	whole, err := r.render(ctx, *record.Repo, at, paths, req.StatOnly)
	if err != nil {
		return nil, err
	}
	changes, patch := whole.changes, whole.patch
	if at.change > len(changes) || at.offset > len(patch) {
		return nil, errors.New("cursor: it does not fit this diff; repeat the first call's other arguments with it")
	}
	if len(paths) > 0 && len(changes) == 0 {
		diff.Warnings = append(diff.Warnings, "nothing changed under paths, which are files or folders from the repository's root, not globs")
	}
	diff.Revision, diff.ChangesCount = string(at.to), len(changes)
	diff.Changes, diff.Patch = changes[at.change:], patch[at.offset:]
	if !req.Whole {
		cutPage(diff, at)
	}
	if diff.NextCursor != "" {
		r.paged.Store(whole)
	} else {
		r.paged.CompareAndSwap(whole, nil)
	}
	return diff, nil
}

// A rendering is a whole diff.
type rendering struct {
	key     string
	changes []task.Change
	patch   string
}

func (r *Differ) render(ctx context.Context, repo worktree.Repo, at place, paths []string, statOnly bool) (*rendering, error) {
	key := fmt.Sprintf("%s %s %q %t", at.from, at.to, paths, statOnly)
	if last := r.paged.Load(); last != nil && last.key == key {
		return last, nil
	}
	changes, err := repo.Diff(ctx, at.from, at.to, paths)
	whole := &rendering{key: key, changes: describeChanges(changes)}
	if err == nil && !statOnly {
		whole.patch, err = repo.Patch(ctx, at.from, at.to, paths)
	}
	return whole, err
}

// firstPage picks the trees to compare, and adds what only the first page has.
func (r *Differ) firstPage(ctx context.Context, record *state.Task, turn int, diff *task.Diff) (place, error) {
	from, snap, err := r.span(ctx, record, turn)
	if err != nil {
		return place{}, err
	}
	findings, err := workspace.Of(r.Store, record).Audit(ctx, from, snap)
	if err != nil {
		return place{}, err
	}
	diff.ScopeViolations = text.Fit(findings.Report().ScopeViolations, 3000)
	if len(diff.ScopeViolations) < len(findings.Violations) {
		diff.Warnings = append(diff.Warnings, fmt.Sprintf("scope_violations shows %d of %d", len(diff.ScopeViolations), len(findings.Violations)))
	}
	if len(snap.OutsideTree) > 0 {
		diff.Warnings = append(diff.Warnings, "changed, but not in the patch, being in a nested repository or too large: "+text.Some(snap.OutsideTree))
	}
	if len(findings.Ignored) > 0 {
		diff.Warnings = append(diff.Warnings, "ignored, so in neither the patch nor a merge: "+text.Some(findings.Ignored))
	}
	if turn == 0 && record.Review() == task.Merged && from == snap.Tree {
		diff.Warnings = append(diff.Warnings, "all of the task's work is merged, so nothing is pending; turn shows what one turn did")
	}
	r.showOpinions(record, snap.Tree, diff)
	if turn == 0 && record.Worktree != nil {
		err = r.forecast(ctx, record, snap.Tree, diff)
	}
	return place{from: from, to: snap.Tree}, err
}

func (r *Differ) showOpinions(record *state.Task, revision worktree.TreeID, diff *task.Diff) {
	opinions, err := r.Store.Opinions(record.ID)
	if err != nil {
		diff.Warnings = append(diff.Warnings, "a review cannot be read: "+err.Error())
	}
	for _, o := range opinions[:min(len(opinions), 3)] {
		o.Stale = o.Revision != string(revision)
		o.Findings = text.Fit(o.Findings, 1500)
		if o.Stale {
			o.Findings = []task.Finding{}
		}
		diff.Reviews = append(diff.Reviews, o)
	}
}

// span returns the two ends of one turn, or of all that is pending.
func (r *Differ) span(ctx context.Context, record *state.Task, number int) (from worktree.TreeID, to snapshot.Snapshot, err error) {
	if number > len(record.Turns) {
		return "", to, fmt.Errorf("turn: the last turn of %s is %d", record.Label(), len(record.Turns))
	}
	space, turn := workspace.Of(r.Store, record), record.Turns[cmp.Or(number, len(record.Turns))-1]
	unseen := turn.Before.Tree == "" || turn.Status().Finished() && turn.After.Tree == ""
	switch {
	case unseen && (number > 0 || record.Worktree == nil):
		return "", to, fmt.Errorf("turn: there is no diff, since the turn has not begun or was not audited (it is %s)", turn.Status())
	case number > 0 && turn.Status().Finished():
		return turn.Before.Tree, snapshot.Snapshot{Tree: turn.After.Tree}, nil
	}
	if to, err = space.Peek(ctx); err != nil || number > 0 {
		return turn.Before.Tree, to, err
	}
	from, err = space.PendingBase(ctx, to.Tree)
	return from, to, err
}

func describeChanges(changes []worktree.Change) []task.Change {
	words := map[byte]string{'A': "added", 'D': "deleted", 'M': "modified", 'R': "renamed", 'T': "type_changed"}
	described := make([]task.Change, len(changes))
	for i, c := range changes {
		described[i] = task.Change{
			Path: task.Path(c.Path), OldPath: task.Path(c.OldPath), Status: words[c.Status],
			Added: c.Added, Deleted: c.Deleted, Binary: c.Binary,
		}
		if c.OldMode != c.NewMode && c.Status != 'A' && c.Status != 'D' {
			described[i].OldMode, described[i].NewMode = c.OldMode, c.NewMode
		}
	}
	return described
}
