package store

import (
	"iter"

	"github.com/coppice/coppice/runner/internal/queue"
	"github.com/coppice/coppice/runner/internal/state"
)

// Unfinished returns the tasks of a project whose last turn is not recorded as
// ended. Records that cannot be read are passed over.
func (s *Store) Unfinished(project string) ([]*state.Task, error) {
	entries, err := s.Queue.Entries()
	var tasks []*state.Task
	for _, entry := range entries {
		if t := s.unfinished(entry); t != nil && t.Project() == project {
			tasks = append(tasks, t)
		}
	}
	return tasks, err
}

// unfinished returns an entry's task, or nil unless that turn is recorded and has not ended.
func (s *Store) unfinished(entry queue.Entry) *state.Task {
	if t, err := s.Get(entry.Task); err == nil && t.Turn().Entry == entry && !t.Finished() {
		return t
	}
	return nil
}

// CheckoutLabel is the label for t's ticket, which saves InCheckout from reading every record.
func CheckoutLabel(t *state.Task) string {
	if t.Worktree != nil || t.Repo == nil {
		return "none"
	}
	return digest(t.Repo.Root)
}

// InCheckout yields the unfinished tasks of these entries that work in place in the checkout at root.
func (s *Store) InCheckout(root string, entries []queue.Entry) iter.Seq[*state.Task] {
	wanted := digest(root)
	return func(yield func(*state.Task) bool) {
		for _, entry := range entries {
			if label := s.Queue.Label(entry); label != "" && label != wanted {
				continue
			}
			if t := s.unfinished(entry); t != nil && t.InCheckout(root) && !yield(t) {
				return
			}
		}
	}
}
