package mcp

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/coppice/coppice/runner/task"
	"github.com/coppice/coppice/runner/text"
)

// listPage returns a page of the drafts and then the commits, for a call that asks for those in full. Its cursor is
// the revision, and how many entries the earlier pages had.
func (p *diffPager) listPage(ctx context.Context, req pageRequest) (*task.Diff, error) {
	whole, err := p.diff(ctx, req.DiffRequest)
	if err != nil {
		return nil, err
	}
	var comments []task.Comment
	var commits []task.Commit
	if req.Comments {
		comments = whole.Comments
	}
	if req.Commits {
		commits = slices.Clone(whole.Commits)
	}
	for i, c := range commits {
		commits[i].Message, commits[i].Files = text.Head(c.Message, 4000), fitPaths(c.Files, 4000)
	}
	count, _ := strings.CutPrefix(req.Cursor, whole.Revision+".")
	skipped, err := strconv.Atoi(count)
	if req.Cursor != "" && (err != nil || skipped < 0 || skipped > len(comments)+len(commits)) {
		return nil, task.Invalid("cursor", "it does not fit this list, or the work has changed; start again without it")
	}
	comments, commits = comments[min(skipped, len(comments)):], commits[max(0, skipped-len(comments)):]

	page := newPage(whole)
	page.Changes, page.Warnings = text.Fit(whole.Changes, 2000), text.Fit(whole.Warnings, 2000)
	page.CommentsCount, page.CommitsCount = whole.CommentsCount, whole.CommitsCount
	const forCursor = 200
	page.Comments = first(comments, max(1, len(text.Fit(comments, spare(page)-forCursor))))
	if len(page.Comments) == len(comments) {
		page.Commits = text.Fit(commits, spare(page)-forCursor)
	}
	if len(comments)+len(page.Commits) == 0 {
		page.Commits = first(commits, 1)
	}
	if shown := len(page.Comments) + len(page.Commits); shown < len(comments)+len(commits) {
		page.NextCursor = fmt.Sprint(whole.Revision, ".", skipped+shown)
	}
	return &page, nil
}

// briefComments returns the first drafts that fit, each cut short.
func briefComments(comments []task.Comment, room int) []task.Comment {
	comments = slices.Clone(comments)
	for i, c := range comments {
		comments[i] = briefComment(c)
	}
	return text.Fit(comments, room)
}

func briefComment(c task.Comment) task.Comment {
	c.Text, c.Quote = text.Line(c.Text, 300), text.Line(c.Quote, 120)
	return c
}

// fitComments returns the drafts whole if they fit.
func fitComments(comments []task.Comment, room int) []task.Comment {
	if len(text.JSON(comments)) <= room {
		return comments
	}
	return briefComments(comments, room)
}
