// Package landing changes the user's branch and files so that a crash leaves
// them wholly before or wholly after, once the next command has looked.
package landing

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"log/slog"

	"github.com/coppice/coppice/runner/internal/proc"
	"github.com/coppice/coppice/runner/internal/store"
	"github.com/coppice/coppice/runner/internal/text"
	"github.com/coppice/coppice/worktree"
	"github.com/coppice/coppice/worktree/snapshot"
)

// A Writer has the sole right to change a repository's branches and checkouts,
// as far as Coppice goes, until it is closed.
type Writer struct {
	store *store.Store
	mark  string
	Close func()
}

// Begin waits for the right to write, and finishes off any landing that was killed.
func Begin(ctx context.Context, s *store.Store, repo worktree.Repo) (*Writer, error) {
	unlock, err := repo.LockToWrite(ctx)
	if err != nil {
		return nil, err
	}
	w := &Writer{store: s, mark: rand.Text(), Close: unlock}
	intent, err := s.Intent(repo)
	if intent != nil {
		slog.Warn("a merge was cut short; putting that right", "task", intent.Task)
		if err = (proc.Family{Mark: intent.Mark}).End(); err == nil {
			_, err = w.resolve(context.WithoutCancel(ctx), *intent)
		}
	}
	if err != nil {
		unlock()
		return nil, fmt.Errorf("clear up after an interrupted merge: %w", err)
	}
	return w, nil
}

// Recover finishes off a landing that was killed.
func Recover(ctx context.Context, s *store.Store, repo worktree.Repo) error {
	w, err := Begin(ctx, s, repo)
	if err == nil {
		w.Close()
	}
	return err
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

// Marked returns the checkout to write through. If this process is killed, its
// git commands can then be found and ended before anything is rolled back.
func (w *Writer) Marked(checkout worktree.Repo) worktree.Repo {
	checkout.Env = []string{proc.MarkVariable + "=" + w.mark}
	return checkout
}

// Land calls write to carry out l, and notes it in the record. If write fails,
// whatever it had done is rolled back.
func (w *Writer) Land(ctx context.Context, record *store.Record, l store.Landing, write func(context.Context) error) error {
	ctx = context.WithoutCancel(ctx)
	intent := store.Intent{Task: record.ID, Index: len(record.Worktree.Landings), Mark: w.mark, Landing: l}
	if err := w.store.Intend(l.Checkout, intent); err != nil {
		return err
	}
	err := write(ctx)
	switch {
	case err == nil:
		err = w.fulfil(intent)
	case errors.Is(err, worktree.ErrMoved), errors.Is(err, worktree.ErrEdited), errors.Is(err, worktree.ErrLocked):
		// Nothing was written, and what is on disk now is somebody else's.
		return errors.Join(err, w.store.Abandon(l.Checkout))
	}
	if err != nil {
		if landed, resolveErr := w.resolve(ctx, intent); !landed {
			return errors.Join(err, resolveErr)
		}
	}
	record.Landed(l)
	return nil
}

// resolve settles a landing whose end is unknown. One that moved its branch has
// happened, since the branch moves last. Any other is rolled back.
func (w *Writer) resolve(ctx context.Context, intent store.Intent) (landed bool, err error) {
	l := intent.Landing
	l.Checkout.StateDir = w.store.Config.Home
	if l.Target != "" {
		tip, err := l.Checkout.Tip(ctx, l.Target)
		if err == nil {
			landed, err = hasMoved(ctx, l, tip)
		}
		if err != nil {
			return false, err
		}
	}
	stayed, err := hasStayed(ctx, l)
	switch {
	case err != nil:
		return false, err
	case landed:
		return true, w.fulfil(intent)
	case stayed:
		kept, err := snapshot.RollBack(ctx, l.Checkout, snapshot.RollBackRequest{From: l.From.Tree, To: l.To.Tree, Staged: l.Target != ""})
		if err != nil {
			return false, fmt.Errorf("the merge of %s is half written in %s and cannot be rolled back to the tree %s; mend this, and the next command will: %w", intent.Task, l.Checkout.Root, l.From.Tree, err)
		}
		if len(kept) > 0 {
			slog.Warn("files that were edited after an interrupted merge stay as they are", "paths", text.Some(kept))
		}
	}
	return false, w.store.Abandon(l.Checkout)
}

// hasStayed reports whether the checkout is still where the landing found it. If the
// user has committed or switched since, the files are theirs now.
func hasStayed(ctx context.Context, l store.Landing) (bool, error) {
	if !l.Checkout.Exists() {
		return false, nil
	}
	head, err := l.Checkout.Resolve(ctx, "HEAD")
	if err != nil || l.Target == "" {
		return head == l.Onto.Commit, err
	}
	branch, err := l.Checkout.Branch(ctx)
	return branch == l.Target && head == l.From.Commit, err
}

// hasMoved reports whether a branch that is now at tip went from l.From to l.To. The
// user may have committed since, and an undo may have moved it backwards.
func hasMoved(ctx context.Context, l store.Landing, tip worktree.CommitID) (bool, error) {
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

// fulfil also tells the repository's running tasks, whose audits would otherwise
// take the landing for an agent's doing.
func (w *Writer) fulfil(intent store.Intent) error {
	others, err := w.store.Unfinished(intent.Landing.Checkout.CommonDir)
	for _, other := range others {
		err = errors.Join(err, w.store.Post(other, store.Notice{Task: intent.Task, Landing: &intent.Landing}))
	}
	if err != nil {
		slog.Warn("cannot tell running tasks of a merge", "error", err)
	}
	return w.store.Fulfil(intent.Landing.Checkout, intent)
}
