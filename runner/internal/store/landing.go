package store

import (
	"cmp"
	"errors"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/coppice/coppice/runner/internal/text"
	"github.com/coppice/coppice/runner/task"
	"github.com/coppice/coppice/worktree"
)

// A Landing is one change that a task made to the user's branch or files.
type Landing struct {
	Strategy task.Strategy `json:"strategy"`
	// Target is the branch that moved; "" if only files changed.
	Target string `json:"target,omitempty"`
	// Checkout is where files were written; it has no Root if none were.
	Checkout worktree.Repo `json:"checkout"`
	// Undo says that it took back the last landing that still stood.
	Undo bool `json:"undo,omitempty"`
	// Found says that nothing was written: gc found the work on the target.
	Found bool `json:"found,omitempty"`
	// From and To are the target before and after. Onto is what the work was merged
	// with, which differs from From where a branch was made or rewritten.
	Onto worktree.Point `json:"onto"`
	From worktree.Point `json:"from"`
	To   worktree.Point `json:"to"`
	// PendingWas and Pending are the task's pending base before and after.
	PendingWas worktree.Point `json:"pending_was"`
	Pending    worktree.Point `json:"pending"`
	// Review is the task's state afterwards.
	Review task.Review `json:"review"`
}

// An Intent is a landing that has begun. A repository has at most one, on disk
// for just as long as its files may be half written.
type Intent struct {
	Version int    `json:"version"`
	Task    string `json:"task"`
	// Index is the landing's place among the task's.
	Index int `json:"index"`
	// Mark finds the git processes of a merge that was killed.
	Mark    string  `json:"mark"`
	Landing Landing `json:"landing"`
}

func (s *Store) intentFile(repo worktree.Repo) string {
	return s.path("locks", digest(repo.CommonDir)+".intent")
}

func (s *Store) landedFile(id string) string { return s.File(id, "landed.json") }

// HasIntent reports whether a landing is under way in repo, or was cut short.
func (s *Store) HasIntent(repo worktree.Repo) bool {
	_, err := os.Lstat(s.intentFile(repo))
	return err == nil
}

// Intend records a landing before it changes anything.
func (s *Store) Intend(repo worktree.Repo, intent Intent) error {
	intent.Version = Version
	return replaceFile(s.intentFile(repo), text.JSON(intent))
}

// Intent returns repo's unfinished landing, or nil.
func (s *Store) Intent(repo worktree.Repo) (*Intent, error) { return readIntent(s.intentFile(repo)) }

// Abandon forgets a landing that changed nothing, or was rolled back.
func (s *Store) Abandon(repo worktree.Repo) error { return os.Remove(s.intentFile(repo)) }

// Fulfil hands a finished landing to its task in one rename. That takes neither
// the task's lock nor disk space, so whoever finds the landing done can do it.
func (s *Store) Fulfil(repo worktree.Repo, intent Intent) error {
	if _, err := os.Stat(s.Dir(intent.Task)); errors.Is(err, fs.ErrNotExist) {
		return s.Abandon(repo)
	}
	defer syncDir(filepath.Dir(s.intentFile(repo)))
	return os.Rename(s.intentFile(repo), s.landedFile(intent.Task))
}

// catchUp adds a landing that was fulfilled after the record was last saved.
func (s *Store) catchUp(r *Record) error {
	intent, err := readIntent(s.landedFile(r.ID))
	if intent != nil && intent.Index == len(r.Worktree.Landings) {
		r.Landed(intent.Landing)
	}
	return err
}

// Landed brings the record up to date with a landing.
func (r *Record) Landed(l Landing) {
	r.Worktree.Landings = append(r.Worktree.Landings, l)
	r.Worktree.Pending, r.Worktree.Left, r.Review = l.Pending, nil, l.Review
}

// Standing returns the landings that have not been undone, oldest first.
func (w *Worktree) Standing() (standing []Landing) {
	for _, l := range w.Landings {
		if l.Undo {
			standing = standing[:max(0, len(standing)-1)]
		} else {
			standing = append(standing, l)
		}
	}
	return standing
}

// Published returns the latest landings, as far back as they only went to a branch
// of the task's own.
func (w *Worktree) Published() []Landing {
	standing := w.Standing()
	first := len(standing)
	for first > 0 && standing[first-1].Strategy == task.StrategyBranch {
		first--
	}
	return standing[first:]
}

// HasWork reports whether the last snapshot holds anything that has not landed.
func (w *Worktree) HasWork() bool {
	return w.Work.Tree != w.Pending.Tree || len(w.Loose)+len(w.Left) > 0
}

// Upstream is the user's commit that the task was last synced with, or else began from.
func (w *Worktree) Upstream() worktree.Point { return cmp.Or(w.Synced.Tip, w.Origin) }

// Untouched reports whether the pending base has nothing that has landed or must.
func (w *Worktree) Untouched() bool { return w.Pending == w.Base && len(w.Dependencies) == 0 }

func readIntent(path string) (*Intent, error) {
	var intent Intent
	switch err := readDocument(path, &intent); {
	case errors.Is(err, fs.ErrNotExist):
		return nil, nil
	case err != nil:
		return nil, err
	}
	return &intent, nil
}
