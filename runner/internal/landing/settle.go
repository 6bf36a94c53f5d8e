package landing

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"

	"github.com/coppice/coppice/runner/internal/proc"
	"github.com/coppice/coppice/runner/internal/state"
	"github.com/coppice/coppice/runner/internal/store"
	"github.com/coppice/coppice/runner/task"
	"github.com/coppice/coppice/runner/text"
	"github.com/coppice/coppice/worktree"
	"github.com/coppice/coppice/worktree/snapshot"
)

// settle ends a landing that failed or was killed, so that all of it has happened or none. One that
// moved its branch has happened, since the branch moves last. One that was killed is finished if
// it has to be: see mustFinish. Any other is taken back.
func (w *Writer) settle(ctx context.Context, intent store.Intent, killed bool) (landed bool, err error) {
	intent.Landing.Checkout.StateDir = w.store.Config.Home
	intent.Landing.Checkout.Env = []string{proc.MarkVariable + "=" + intent.Mark} // this process may be killed too
	l := intent.Landing
	if landed, err = branchMoved(ctx, l); err != nil {
		return false, err
	}
	if landed {
		return true, w.complete(intent)
	}
	if !l.Checkout.Exists() {
		return false, w.abandon(intent)
	}
	if landed, err = w.settleFiles(ctx, intent, killed); err != nil {
		return false, fmt.Errorf("the merge of %s may be half written in %s, and cannot be rolled back; "+
			"mend this, and the next command will: %w", intent.Task, l.Checkout.Root, err)
	}
	return landed, nil
}

func (w *Writer) settleFiles(ctx context.Context, intent store.Intent, killed bool) (landed bool, err error) {
	l := intent.Landing
	if intent.Stage == "" {
		return false, w.rollBackByContent(ctx, intent)
	}
	stage := l.Checkout.Stage(intent.Stage)
	switch begun, err := stage.Load(); {
	case errors.Is(err, worktree.ErrStageLost):
		return false, w.rollBackByContent(ctx, intent)
	case err != nil:
		return false, err
	case !begun:
		return false, w.abandon(intent)
	}
	committed, err := committedSince(ctx, l)
	if err != nil {
		return false, err
	}
	if killed {
		finish, err := mustFinish(ctx, l, stage, committed)
		if err != nil {
			return false, err
		}
		if finish && stage.Finish() == nil {
			return true, w.completeLate(ctx, intent, stage)
		}
	}
	left, err := stage.TakeBack(committed)
	if err != nil {
		return false, err
	}
	if l.Target != "" {
		if err := unstage(ctx, l, committed); err != nil {
			return false, err
		}
		if err := stage.SkipSparse(ctx); err != nil {
			return false, err
		}
	}
	return false, w.abandonLeaving(ctx, intent, left)
}

// mustFinish reports whether a killed landing is better finished than taken back. It is if nothing was left
// to do, or if the user has built on what was written: edited, staged or committed it. It is not
// if they have put that away, as with git stash, or have edited a file that is still to be written.
func mustFinish(ctx context.Context, l state.Landing, stage *worktree.Stage, committed []string) (bool, error) {
	p := stage.Progress()
	switch {
	case p.Whole && l.Target == "":
		return true, nil
	case len(p.Done) == 0, p.Blocked, p.Reverted:
		return false, nil
	}
	files, err := snapshot.ReadFiles(ctx, l.Checkout)
	if err != nil {
		return false, err
	}
	defer files.Close()
	builtOn := slices.Concat(p.Edited, committed)
	if l.Target == "" {
		builtOn = append(builtOn, files.Staged...)
	}
	if len(worktree.Overlap(p.Done, builtOn)) == 0 {
		return false, nil
	}
	merged, conflicts, err := l.Checkout.Merge(ctx,
		worktree.ThreeWay{Base: l.From.Tree, Ours: files.Tree, Theirs: l.To.Tree})
	if err != nil {
		return false, err
	}
	lacking, err := l.Checkout.ChangedPaths(ctx, files.Tree, merged)
	if err != nil {
		return false, err
	}
	putAway := without(worktree.Overlap(p.Edited, append(lacking, conflicts...)), files.Uncommitted)
	return len(putAway) == 0, nil
}

// completeLate records a killed landing whose files are now all in place. If its branch can no longer be
// moved, what has happened is an apply.
func (w *Writer) completeLate(ctx context.Context, intent store.Intent, stage *worktree.Stage) error {
	l := &intent.Landing
	if l.Target == "" {
		return w.complete(intent)
	}
	err := stage.Advance(ctx, worktree.AdvanceRequest{
		Branch: l.Target, From: l.From, To: l.To, Reason: fmt.Sprintf("coppice: %s %s", l.Strategy, intent.Task),
	})
	if err == nil {
		return w.complete(intent)
	}
	slog.Debug("cannot move the branch of an interrupted merge", "error", err)
	l.Strategy, l.Target = task.StrategyApply, ""
	for i := range intent.Stack {
		part := &intent.Stack[i].Landing
		part.Strategy, part.Target = task.StrategyApply, ""
	}
	if err := w.store.SaveIntent(intent); err != nil {
		return err
	}
	w.tell(intent, "a merge or undo was cut short, and you have built on its files since; "+
		"all of its changes are now in your files, but it has made no commit")
	return w.complete(intent)
}

// rollBackByContent is for a landing that has no stage: an earlier version wrote it straight to the files,
// or the stage has been deleted.
func (w *Writer) rollBackByContent(ctx context.Context, intent store.Intent) error {
	l := intent.Landing
	committed, err := committedSince(ctx, l)
	if err != nil {
		return err
	}
	paths, err := l.Checkout.ChangedPaths(ctx, l.From.Tree, l.To.Tree)
	if err != nil {
		return err
	}
	if len(worktree.Overlap(committed, paths)) > 0 {
		return w.abandonLeaving(ctx, intent, paths) // the rest may belong with what they committed
	}
	left, err := snapshot.RollBack(ctx, l.Checkout,
		snapshot.RollBackRequest{From: l.From.Tree, To: l.To.Tree, Staged: l.Target != "", Untouched: l.UntouchedFiles()})
	if err != nil {
		return err
	}
	return w.abandonLeaving(ctx, intent, left)
}

// abandonLeaving ends a landing that was taken back but for some files. Where the user had uncommitted
// edits in those, it gives them copies.
func (w *Writer) abandonLeaving(ctx context.Context, intent store.Intent, left []string) error {
	if len(left) == 0 {
		return w.abandon(intent)
	}
	l := intent.Landing
	head, err := l.Checkout.PointAt(ctx, headBefore(l))
	if err != nil {
		return err
	}
	uncommitted, err := l.Checkout.Changes(ctx, head.Tree, l.From.Tree)
	if err != nil {
		return err
	}
	var edited []string
	for _, c := range uncommitted {
		if c.Status != 'D' && slices.Contains(left, c.Path) {
			edited = append(edited, c.Path)
		}
	}
	message := "a merge or undo was cut short and is taken back, but your edits, commits or stash since then " +
		"may hold its changes to " + text.Some(left)
	if len(edited) > 0 {
		folder, err := l.Checkout.SaveCopies(ctx, l.From.Tree, edited)
		if err != nil {
			return err
		}
		message += fmt.Sprintf("; your uncommitted %s from before it is in %s", text.Some(edited), folder)
	}
	w.tell(intent, message)
	return w.abandon(intent)
}

// tell warns in the log, and in each task's result too, since whichever process comes next does the recovery.
func (w *Writer) tell(intent store.Intent, warning string) {
	slog.Warn(warning, "task", intent.Task)
	for _, part := range intent.Parts() {
		_, err := w.store.Update(part.Task, func(t *state.Task) error {
			if result := t.Turn().Result; result != nil && !slices.Contains(result.Warnings, warning) {
				result.Warnings = append(result.Warnings, warning)
			}
			return nil
		})
		if err != nil {
			slog.Warn("cannot add that to the task's result", "error", err)
		}
	}
}

func headBefore(l state.Landing) worktree.CommitID {
	if l.Target == "" {
		return l.Onto.Commit
	}
	return l.From.Commit
}

// committedSince lists the files in which HEAD differs from what it was when the landing began.
func committedSince(ctx context.Context, l state.Landing) ([]string, error) {
	head, err := l.Checkout.Resolve(ctx, "HEAD")
	if err != nil || head == headBefore(l) {
		return nil, err
	}
	then, err := l.Checkout.PointAt(ctx, headBefore(l))
	if err != nil {
		return nil, err
	}
	now, err := l.Checkout.PointAt(ctx, head)
	if err != nil {
		return nil, err
	}
	return l.Checkout.ChangedPaths(ctx, then.Tree, now.Tree)
}

func unstage(ctx context.Context, l state.Landing, committed []string) error {
	reverse, err := l.Checkout.Changes(ctx, l.To.Tree, l.From.Tree)
	if err != nil {
		return err
	}
	return l.Checkout.Unstage(ctx,
		slices.DeleteFunc(reverse, func(c worktree.Change) bool { return slices.Contains(committed, c.Path) }))
}

func without(paths, others []string) []string {
	return slices.DeleteFunc(paths, func(path string) bool { return slices.Contains(others, path) })
}
