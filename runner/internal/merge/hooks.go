package merge

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/coppice/coppice/runner/internal/workspace"
	"github.com/coppice/coppice/runner/task"
	"github.com/coppice/coppice/runner/text"
	"github.com/coppice/coppice/worktree"
)

// runHooks adds to a verdict what the commit hooks make of a plan. What they change never lands unreviewed: it goes
// to the task as a new revision, or is left out.
func (m *merge) runHooks(ctx context.Context, scratch *workspace.CheckWorktree, p Plan, v *verdict) error {
	result, err := m.runBeforeCommit(ctx, scratch, m.candidate(p))
	if failed, ok := errors.AsType[*worktree.HookError](err); ok {
		v.refusal = m.hookFailed(failed)
		return ctx.Err()
	} else if err != nil {
		return err
	}
	staged, unstaged, err := scratch.HookEdits(ctx, result.Staged)
	if err != nil {
		return err
	}
	v.message = result.Message
	edits := slices.Concat(staged, unstaged)
	written := sortedPaths(edits)
	if result.Failure == nil {
		// git would commit without the edits that a hook leaves unstaged in other files.
		own := sortedPaths(staged, m.changes)
		edits = slices.DeleteFunc(edits, func(c worktree.Change) bool { return !worktree.Among(own, c.Path) })
	}
	switch paths := sortedPaths(edits); {
	case result.Failure != nil && (len(edits) == 0 || m.req.Undo):
		v.refusal = m.hookFailed(result.Failure)
	case len(written) == 0:
	case len(edits) == 0, m.req.Undo:
		v.warn("a commit hook changed files, and the commit leaves that out: %s", text.Some(written))
	case result.Failure == nil && m.hookChangedBefore(paths):
		v.warn("a commit hook changes files each time that it runs, and the commit has them as it left them the "+
			"time before: %s", text.Some(paths))
	default:
		v.refusal, err = m.handOver(ctx, p, edits, sortedPaths(unstaged), result.Failure)
	}
	return err
}

// takenOutByHooks returns the files of a plan that the hooks took out of the commit, as git reset, rm or stash would.
// Giving that edit to the task would erase the work. onDisk lists the files whose content the hooks changed.
func (m *merge) takenOutByHooks(ctx context.Context, p Plan, edits []worktree.Change, onDisk []string) ([]string, error) {
	effects, err := m.repo.Changes(ctx, p.Onto.Tree, p.To.Tree)
	if err != nil {
		return nil, err
	}
	edited := map[string]worktree.Change{}
	for _, edit := range edits {
		edited[edit.Path] = edit
	}
	var reverted, takenOut []string
	for _, effect := range effects {
		edit, ok := edited[effect.Path]
		back := ok && edit.NewID == effect.OldID && edit.NewMode == effect.OldMode
		if back {
			reverted = append(reverted, effect.Path)
		}
		// A formatter may take a change of layout back, but then it rewrites the file.
		if ok && edit.Status == 'D' || back && !worktree.Among(onDisk, effect.Path) {
			takenOut = append(takenOut, effect.Path)
		}
	}
	if len(reverted) == len(effects) {
		return reverted, nil
	}
	return takenOut, nil
}

// runBeforeCommit runs the hooks that can stop a commit, under the time limit.
func (m *merge) runBeforeCommit(
	ctx context.Context, scratch *workspace.CheckWorktree, c candidate,
) (worktree.HookResult, error) {
	limit := m.store.Config.CommandTimeout()
	tooSlow := &worktree.HookError{Message: fmt.Sprintf("a commit hook was stopped after %s (command_timeout_ms)", limit)}
	ctx, stop := context.WithTimeoutCause(ctx, limit, tooSlow)
	defer stop()
	return m.hooks.BeforeCommit(ctx, scratch.Checkout,
		worktree.ProposedCommit{Head: scratch.Head, Parent: c.parent, Branch: c.branch, Message: c.message})
}

func (m *merge) hookFailed(failure *worktree.HookError) error {
	problem := task.Refuse(task.RefusedHookFailed, "%s\nHooks run in a scratch worktree, which has only the "+
		"ignored files that setup and .worktreeinclude give it", failure.Message)
	if m.req.Undo {
		return problem
	}
	return problem.Do(task.ActionContinue, m.task().ID, "to have the agent meet them")
}

// hookChangedBefore reports whether the work is just as the hooks left it, when they last changed these same files.
func (m *merge) hookChangedBefore(paths []string) bool {
	last := m.worktree().HookEdit
	return last.Revision == m.worktree().Work.Tree && !slices.ContainsFunc(paths, func(path string) bool {
		_, found := slices.BinarySearch(last.Paths, task.Path(path))
		return !found
	})
}

// handOver gives the task the hooks' edits to a plan's tree, and returns the refusal that says so.
func (m *merge) handOver(
	ctx context.Context, p Plan, edits []worktree.Change, onDisk []string, failure *worktree.HookError,
) (refusal, err error) {
	id, paths := m.task().ID, sortedPaths(edits)
	refuse := func(format string, args ...any) *task.Problem {
		sentence := "a commit hook changed the files " + text.Some(paths) + fmt.Sprintf(format, args...)
		if failure != nil {
			sentence = failure.Message + "\n" + sentence
		}
		return task.Refuse(task.RefusedHookFailed, "%s", sentence).At(paths)
	}
	takenOut, err := m.takenOutByHooks(ctx, p, edits, onDisk)
	if err != nil {
		return nil, err
	}
	if len(takenOut) > 0 {
		return refuse(", and took the task's change to %s out of the commit. The work stays as it is", text.Some(takenOut)).
			Do(task.ActionContinue, id, "to have the agent meet the hooks"), nil
	}
	if m.req.DryRun {
		return refuse(". A dry run changes nothing; a real merge gives that change to the task as a new revision"), nil
	}
	misfits, err := m.space.TakeHookEdits(ctx, p.To.Tree, edits)
	if err != nil {
		return nil, fmt.Errorf("give the task what a commit hook changed: %w", err)
	}
	if len(misfits) > 0 {
		return refuse(", and that does not fit the task's own copy of %s", text.Some(misfits)).
			Do(task.ActionSync, id, "to bring that up to date").
			Do(task.ActionContinue, id, "to have the agent make the change, if that copy has uncommitted work of yours"), nil
	}
	m.job.revised, m.reply.Revision = true, string(m.worktree().Work.Tree)
	return refuse(". That change is now in the work, as revision %.12s", m.reply.Revision).
		Do(task.ActionDiff, id, "to read it").Advise("repeat this merge to land it, with the new revision if you gave one"), nil
}

func sortedPaths(changes ...[]worktree.Change) []string {
	return slices.Compact(slices.Sorted(slices.Values(worktree.PathsOf(slices.Concat(changes...)))))
}
