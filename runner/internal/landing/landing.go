// Package landing changes the user's branch and files so that a kill leaves them wholly before or
// wholly after, and finds a landing's work again later.
//
// Land saves an intent, writes the new files to a stage, renames them into place, moves the branch
// last, and then turns the intent into the task's landing. If the process is killed, the intent stays
// on disk. The next command that reads one of the repository's tasks or checkouts finds it, ends the
// dead merge's git processes, and finishes the landing or takes it back (settle.go).
//
// LandStack does the same for several tasks whose commits reach the branch in one move (stack.go).
//
// It may import store, state, proc, text and the worktree packages.
package landing

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"log/slog"

	"github.com/coppice/coppice/runner/internal/proc"
	"github.com/coppice/coppice/runner/internal/state"
	"github.com/coppice/coppice/runner/internal/store"
	"github.com/coppice/coppice/worktree"
)

// A Writer is the one Coppice process that may change a repository's branches and checkouts, until
// it is closed. Every start of a task waits for it, so it must run no program of the user's.
type Writer struct {
	store *store.Store
	mark  string
	Close func()
}

// Begin waits for the right to write, and first recovers any landing that was killed.
func Begin(ctx context.Context, s *store.Store, repo worktree.Repo) (*Writer, error) {
	unlock, err := repo.LockToWrite(ctx)
	if err != nil {
		return nil, err
	}
	w := &Writer{store: s, mark: rand.Text(), Close: unlock}
	if err := w.recoverKilled(context.WithoutCancel(ctx), repo); err != nil {
		unlock()
		return nil, fmt.Errorf("clear up after an interrupted merge: %w", err)
	}
	return w, nil
}

func (w *Writer) recoverKilled(ctx context.Context, repo worktree.Repo) error {
	intent, err := w.store.Intent(repo)
	if intent == nil {
		return err
	}
	slog.Warn("a merge was cut short; putting that right", "task", intent.Task)
	if err := (proc.Family{Mark: intent.Mark}).End(); err != nil {
		return err
	}
	_, err = w.settle(ctx, *intent, true)
	return err
}

// Recover completes or rolls back a landing that was killed.
func Recover(ctx context.Context, s *store.Store, repo worktree.Repo) error {
	w, err := Begin(ctx, s, repo)
	if err != nil {
		return err
	}
	w.Close()
	return nil
}

// LockToRead waits until the checkouts hold no half of a landing, and keeps them so.
func LockToRead(ctx context.Context, s *store.Store, repo worktree.Repo) (unlock func(), err error) {
	for {
		if unlock, err = repo.LockToRead(ctx); err != nil || !s.HasIntent(repo) {
			return unlock, err
		}
		unlock()
		if err := Recover(ctx, s, repo); err != nil {
			return nil, err
		}
	}
}

// Marked returns the checkout to write through. If this process is killed, its git commands can
// then be found and ended before anything is rolled back.
func (w *Writer) Marked(checkout worktree.Repo) worktree.Repo {
	checkout.Env = []string{proc.MarkVariable + "=" + w.mark}
	return checkout
}

// Land calls write to carry out l, and makes that a landing of the task. If write fails, whatever
// it had done is rolled back.
func (w *Writer) Land(ctx context.Context, t *state.Task, l state.Landing, write func(context.Context) error) error {
	if err := t.CanLand(l); err != nil {
		return err
	}
	intent := store.Intent{Task: t.ID, Landing: l}
	if t.Worktree != nil {
		intent.Index = len(t.Worktree.Landings)
	}
	return w.carryOut(ctx, intent, write)
}

func (w *Writer) carryOut(ctx context.Context, intent store.Intent, write func(context.Context) error) error {
	ctx, intent.Mark = context.WithoutCancel(ctx), w.mark
	if checkout := intent.Landing.Checkout; checkout.Root != "" {
		intent.Stage = checkout.StageName()
	}
	// A kill can leave the stage of a landing that is settled, and that must not pass for this one's.
	if err := removeStage(intent); err != nil {
		return err
	}
	if err := w.store.SaveIntent(intent); err != nil {
		return err
	}
	err := write(ctx)
	switch {
	case errors.Is(err, worktree.ErrMoved): // nothing was written, wherever the branch is now
		return errors.Join(err, w.abandon(intent))
	case err == nil:
		if err = w.complete(intent); err == nil {
			return nil
		}
	}
	landed, settleErr := w.settle(ctx, intent, false)
	switch {
	case landed:
		return nil
	case settleErr != nil:
		return fmt.Errorf("%s; %w", err.Error(), settleErr) // not to be taken for a failure that changed nothing
	}
	return err
}

func removeStage(intent store.Intent) error {
	if intent.Stage == "" {
		return nil
	}
	return intent.Landing.Checkout.Stage(intent.Stage).Remove()
}

// abandon forgets a landing that changed nothing, or was taken back.
func (w *Writer) abandon(intent store.Intent) error {
	if err := w.store.AbandonIntent(intent); err != nil {
		return err
	}
	_ = removeStage(intent) // the next landing tries again
	return nil
}

// branchMoved reports whether the landing's branch went from l.From to l.To. The user may have
// committed since, and an undo may have moved it backwards.
func branchMoved(ctx context.Context, l state.Landing) (bool, error) {
	if l.Target == "" {
		return false, nil
	}
	end, err := l.Checkout.Tip(ctx, l.Target)
	if err != nil {
		return false, err
	}
	tip := end.Commit
	if tip == l.To.Commit || tip == l.From.Commit || tip == "" || l.To.Commit == "" {
		return tip == l.To.Commit, nil
	}
	hasTo, err := l.Checkout.Contains(ctx, tip, l.To.Commit)
	if !hasTo || !l.Undo {
		return hasTo, err
	}
	hasFrom, err := l.Checkout.Contains(ctx, tip, l.From.Commit)
	if err != nil || !hasFrom {
		return err == nil, err
	}
	return l.Checkout.Contains(ctx, l.To.Commit, l.From.Commit)
}

// complete records the landing. It also tells the repository's running tasks, whose audits would
// otherwise take it for an agent's doing.
func (w *Writer) complete(intent store.Intent) error {
	if intent.Stage != "" {
		stage := intent.Landing.Checkout.Stage(intent.Stage)
		if found, _ := stage.Load(); found {
			stage.Tidy()
		}
	}
	others, err := w.store.Unfinished(intent.Landing.Checkout.CommonDir)
	for _, other := range others {
		err = errors.Join(err, w.store.PostNotice(other, store.Notice{Task: intent.Task, Landing: &intent.Landing}))
	}
	if err != nil {
		slog.Warn("cannot tell running tasks of a merge", "error", err)
	}
	if err := w.store.FulfilIntent(intent); err != nil {
		return err
	}
	_ = removeStage(intent) // the next landing tries again
	return nil
}
