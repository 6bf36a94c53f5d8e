package workspace

import (
	"context"
	"crypto/sha256"
	"fmt"
	"strings"

	"github.com/coppice/coppice/runner/internal/batch"
	"github.com/coppice/coppice/runner/internal/store"
	"github.com/coppice/coppice/runner/task"
	"github.com/coppice/coppice/worktree"
)

// shortRevision is as much of one as the dashboard shows.
const shortRevision = 7

// CheckShortRevision refuses an argument that gives too little of a revision.
func CheckShortRevision(argument, given string) error {
	if given != "" && len(given) < shortRevision {
		return task.Invalid(argument, "give at least its first %d digits", shortRevision)
	}
	return nil
}

// CheckRevision refuses if the caller has given a revision, and the work is another.
func (w Workspace) CheckRevision(given string, work worktree.TreeID) error {
	switch t := w.Task(); {
	case !strings.HasPrefix(string(work), given):
		return task.Refuse(task.RefusedStaleRevision, "the work of %s is at revision %s, not the one given", t.Label(), work).
			Do(task.ActionDiff, t.ID, "to read it again")
	case given != "" && t.Worktree != nil && work == t.Worktree.AmbiguousRevision:
		return task.Refuse(task.RefusedStaleRevision, "the files of %s are the same, but its history and so its diff have "+
			"changed", t.Label()).Do(task.ActionDiff, t.ID, "to read it again, and then give no revision")
	}
	return nil
}

// A BatchWork has the change that each task of a batch has pending, by the task's id.
type BatchWork map[string]Edit

// PendingOfBatch returns the work of the tasks that a merge of the batch would try.
func PendingOfBatch(ctx context.Context, s *store.Store, members batch.Members) (BatchWork, error) {
	work := BatchWork{}
	for _, t := range members.MergeOrder() {
		if t.Review() == task.Discarded {
			continue
		}
		found, err := Of(s, t).Peek(ctx)
		if err != nil {
			return nil, err
		}
		base, err := Of(s, t).PendingBase(ctx, found)
		if err != nil {
			return nil, err
		}
		work[t.ID] = Edit{From: base, To: found.Tree}
	}
	return work, nil
}

// Revision stands for the revisions of all the tasks. It is no tree.
func (b BatchWork) Revision() string {
	return fmt.Sprintf("%.20x", sha256.Sum256(fmt.Append(nil, b))) // a map is printed in the order of its keys
}
