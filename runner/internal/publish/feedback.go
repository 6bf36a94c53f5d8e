package publish

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/coppice/coppice/runner/internal/diff"
	"github.com/coppice/coppice/runner/internal/forge"
	"github.com/coppice/coppice/runner/internal/state"
	"github.com/coppice/coppice/runner/internal/workspace"
	"github.com/coppice/coppice/runner/task"
	"github.com/coppice/coppice/runner/text"
	"github.com/coppice/coppice/worktree"
)

// maxQuoted is how many characters of a remark or a log a draft has.
const maxQuoted = 6000

// An item is one piece of feedback, with the key by which it is taken only once.
type item struct {
	key   string
	draft state.Draft
}

// readFeedback makes drafts of the remarks and the failed checks that have not been seen.
func (c *call) readFeedback(ctx context.Context) error {
	switch {
	case c.request == nil:
		return task.Refuse(task.RefusedEmpty, "%s has no pull request", c.pub.Name()).Do(task.ActionPublish, c.pub.ID, "to open one")
	case c.request.State != forge.Open:
		return nil
	}
	items, err := c.newRemarks(ctx)
	if err != nil {
		return forgeRefusal(err)
	}
	failures, err := c.newFailures(ctx)
	if err != nil {
		return forgeRefusal(err)
	}
	items = append(items, failures...)
	works := map[string]*diff.Work{}
	for _, t := range c.tasks {
		if works[t.ID], err = c.Differ.Pending(ctx, t); err != nil {
			return err
		}
	}
	for i, it := range items {
		owner := c.tasks[max(0, slices.IndexFunc(c.tasks, func(t *state.Task) bool {
			return works[t.ID].Touches(ctx, string(it.draft.Path))
		}))]
		err := c.addDraft(ctx, owner, works[owner.ID], it)
		if task.HasCode(err, task.RefusedInvalid) {
			c.warn(fmt.Sprintf("%d more are left for the next call, since %s", len(items)-i, task.AsProblem(err).Cause))
			return nil
		} else if err != nil {
			return err
		}
	}
	return nil
}

func (c *call) isSeen(key string) bool {
	return slices.ContainsFunc(c.tasks, func(t *state.Task) bool { return slices.Contains(t.Drafts.Taken, key) })
}

func (c *call) key(kind, id string) string { return fmt.Sprint(c.pub.Request, " ", kind, " ", id) }

func (c *call) newRemarks(ctx context.Context) (items []item, err error) {
	remarks, err := c.forge.Remarks(ctx, c.request.Number)
	passedOver := 0
	for _, r := range remarks {
		switch key := c.key("remark", r.ID); {
		case c.isSeen(key) || strings.TrimSpace(r.Body) == "":
		case c.req.WritersOnly && !r.CanWrite:
			passedOver++
		default:
			draft := state.Draft{Tree: c.treeOf(ctx, r), Comment: task.Comment{
				Place: task.Place{Path: task.Path(r.Path), Side: task.NewSide, Line: r.Line, EndLine: r.EndLine},
				Text:  text.Head(r.Body, maxQuoted), Author: text.Line(r.Author, 100), From: task.FromReviewer, NoWriteAccess: !r.CanWrite,
			}}
			if r.OldSide {
				draft.Side = task.OldSide
			}
			items = append(items, item{key, draft})
		}
	}
	if passedOver > 0 {
		c.warn(fmt.Sprintf("comments by people without write access are passed over: %d", passedOver))
	}
	return items, err
}

// treeOf returns the tree whose lines a remark counts. If its commit is not here, that is the branch as it is.
func (c *call) treeOf(ctx context.Context, r forge.Remark) worktree.TreeID {
	at := c.pub.Tip
	if has, _ := c.repo.Contains(ctx, at.Commit, worktree.CommitID(r.Commit)); has {
		at, _ = c.repo.PointAt(ctx, worktree.CommitID(r.Commit))
	}
	if r.OldSide {
		at, _ = c.onTarget(ctx, at)
	}
	return at.Tree
}

func (c *call) newFailures(ctx context.Context) (items []item, err error) {
	if c.request.Head != string(c.pub.Tip.Commit) { // the forge has yet to see the last push
		return nil, nil
	}
	for _, check := range c.readChecks(ctx) {
		key := c.key("check", check.ID)
		if check.State != forge.Failed || c.isSeen(key) {
			continue
		}
		log, err := c.forge.LogTail(ctx, check)
		if err != nil {
			return nil, err
		}
		if log = strings.TrimSpace(text.Tail(task.Printable(log), maxQuoted)); log == "" {
			log = strings.TrimSpace("It has no log here. " + check.URL)
		}
		items = append(items, item{key, state.Draft{Tree: c.pub.Tip.Tree, Comment: task.Comment{
			Place: task.Place{Side: task.NewSide}, Text: log, Author: text.Line(check.Name, 100), From: task.FromCheck,
		}}})
	}
	return items, nil
}

// addDraft stores a draft and its key in one save.
func (c *call) addDraft(ctx context.Context, t *state.Task, work *diff.Work, it item) error {
	draft, err := work.Quote(ctx, it.draft)
	if err != nil {
		return err
	}
	space := workspace.Of(c.Store, t)
	if err := space.PinTree(ctx, draft.Tree); err != nil {
		return err
	}
	err = space.Update(func(t *state.Task) (err error) {
		draft.ID, err = t.Drafts.Add(draft)
		t.Drafts.Taken = append(t.Drafts.Taken, it.key)
		return err
	})
	if err != nil {
		return err
	}
	placed, err := work.Comments(ctx, []state.Draft{draft})
	for _, comment := range placed {
		c.reply.Comments = append(c.reply.Comments, task.AddedComment{TaskID: t.ID, Comment: comment})
		c.reply.CommentsCount++
	}
	return err
}
