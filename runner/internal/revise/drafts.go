package revise

import (
	"context"
	"fmt"
	"slices"

	"github.com/coppice/coppice/runner/internal/diff"
	"github.com/coppice/coppice/runner/internal/state"
	"github.com/coppice/coppice/runner/task"
	"github.com/coppice/coppice/worktree"
)

// A draftEdit is a change to a task's drafts.
type draftEdit struct {
	remove []string
	add    []state.Draft
	// review is the reviewer's task, if add has its findings.
	review string
}

func (e draftEdit) apply(drafts *state.Drafts) (added []string, err error) {
	for _, id := range e.remove {
		if !drafts.Has(id) {
			return nil, task.Invalid("remove_comments", "the task has no draft %q", id)
		}
	}
	drafts.Remove(e.remove...)
	for _, draft := range e.add {
		id, err := drafts.Add(draft)
		if err != nil {
			return nil, err
		}
		added = append(added, id)
	}
	if e.review != "" {
		drafts.Review = e.review
	}
	return added, nil
}

// planDrafts ties the new drafts to their lines, and tries the change on a copy.
func (v *call) planDrafts(ctx context.Context, work *diff.Work) (edit draftEdit, err error) {
	edit.remove = v.req.RemoveComments
	for i, comment := range v.req.Comments {
		draft, err := work.Draft(ctx, comment)
		if err != nil && len(v.req.Comments) > 1 {
			return edit, task.Within(fmt.Sprintf("comments[%d]", i), err)
		} else if err != nil {
			return edit, err
		}
		edit.add = append(edit.add, draft)
	}
	if v.req.Findings {
		if err := v.addFindings(ctx, work, &edit); err != nil {
			return edit, err
		}
	}
	t := v.space.Task()
	trial := state.Drafts{Added: t.Drafts.Added, Comments: slices.Clone(t.Drafts.Comments)}
	if _, err := edit.apply(&trial); err != nil {
		return edit, err
	}
	if v.req.Send && len(trial.Comments) == 0 {
		return edit, task.Refuse(task.RefusedEmpty, "%s has no draft comments to send", t.Label()).
			Do(task.ActionComment, t.ID, "to add one").Do(task.ActionContinue, t.ID, "")
	}
	pinned := map[worktree.TreeID]bool{}
	for _, draft := range edit.add {
		if !pinned[draft.Tree] {
			if err := v.space.PinTree(ctx, draft.Tree); err != nil {
				return edit, err
			}
			pinned[draft.Tree] = true
		}
	}
	return edit, nil
}

// addFindings adds those of the task's latest review, once.
func (v *call) addFindings(ctx context.Context, work *diff.Work, edit *draftEdit) error {
	t := v.space.Task()
	reviews, err := v.Finder.Store.Reviews(t.ID)
	if err != nil {
		return err
	}
	if len(reviews) == 0 {
		return task.Invalid("findings", "%s has had no second opinion", t.Label()).Do(task.ActionReview, t.ID, "first")
	}
	review := reviews[0]
	switch {
	case review.ReviewTaskID == t.Drafts.Review:
		v.space.Warn("the findings of " + review.ReviewTaskID + " were added before, and are not added again")
		return nil
	case review.FindingsCount == 0:
		v.space.Warn("the latest review, " + review.ReviewTaskID + ", has no findings")
	case review.FindingsCount > len(review.Findings):
		v.space.Warn(fmt.Sprintf("the review kept only the gravest %d of its %d findings",
			len(review.Findings), review.FindingsCount))
	}
	for _, finding := range review.Findings {
		draft, err := work.DraftFinding(ctx, review, finding)
		if err != nil {
			return task.Invalid("findings", "the revision that %s read is no longer kept: %w", review.ReviewTaskID, err).
				Do(task.ActionReview, t.ID, "again")
		}
		edit.add = append(edit.add, draft)
	}
	edit.review = review.ReviewTaskID
	return nil
}

func (v *call) saveDrafts(edit draftEdit) error {
	if len(edit.remove)+len(edit.add) == 0 {
		return nil
	}
	var added []string
	err := v.space.Update(func(t *state.Task) (err error) {
		added, err = edit.apply(&t.Drafts)
		return err
	})
	if err == nil {
		v.reply.Added, v.savedDrafts = added, true
	}
	return err
}
