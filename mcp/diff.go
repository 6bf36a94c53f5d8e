package mcp

import (
	"context"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"unicode/utf8"

	"github.com/coppice/coppice/runner/param"
	"github.com/coppice/coppice/runner/task"
	"github.com/coppice/coppice/runner/text"
)

// A pageRequest is diff_task's arguments.
type pageRequest struct {
	task.DiffRequest
	Cursor string `json:"cursor,omitempty" short:"next_cursor" help:"next_cursor of the last page."`
}

// A cursor is where a page of a diff starts. It names both trees, so that the pages make
// one patch even while the agent goes on editing.
type cursor struct {
	from, to string
	// changes counts the entries, and bytes the part of the patch, that earlier pages had.
	changes int
	bytes   int64
}

var cursorPattern = text.Pattern(`^([0-9a-f]{40,64})\.([0-9a-f]{40,64})\.(\d{1,9})\.(\d{1,12})$`)

func (c cursor) String() string { return fmt.Sprintf("%s.%s.%d.%d", c.from, c.to, c.changes, c.bytes) }

// parseCursor returns the zero cursor for "".
func parseCursor(given string) (c cursor, err error) {
	if match := cursorPattern().FindStringSubmatch(given); match != nil {
		c.from, c.to = match[1], match[2]
		c.changes, _ = strconv.Atoi(match[3])
		c.bytes, _ = strconv.ParseInt(match[4], 10, 64)
	} else if given != "" {
		return c, task.Invalid("cursor", "%.100q is not a next_cursor of diff_task", given)
	}
	return c, nil
}

// A diffPager cuts whole diffs into pages: first the list of changes, then the patch.
type diffPager struct {
	diff func(context.Context, task.DiffRequest) (*task.Diff, error)
	// reading is the diff that a client is part of the way through, so that git makes it only once.
	reading atomic.Pointer[wholeDiff]
}

type wholeDiff struct {
	*task.Diff
	key string
}

func diffKey(req task.DiffRequest, from, to string) string {
	return fmt.Sprintf("%q %q %s %s %q %t %t", req.TaskID, req.BatchID, from, to, req.Paths, req.StatOnly, req.Compact)
}

func (p *diffPager) page(ctx context.Context, req pageRequest) (*task.Diff, error) {
	if err := param.Check(&req); err != nil {
		return nil, err
	}
	if req.Comments || req.Commits {
		return p.listPage(ctx, req)
	}
	at, err := parseCursor(req.Cursor)
	if err != nil {
		return nil, err
	}
	whole := p.reading.Load()
	if whole == nil || whole.key != diffKey(req.DiffRequest, at.from, at.to) {
		req.From, req.To = at.from, at.to
		diff, err := p.diff(ctx, req.DiffRequest)
		if err != nil {
			return nil, err
		}
		whole = &wholeDiff{Diff: diff, key: diffKey(req.DiffRequest, diff.From, diff.To)}
	}
	if at.changes > len(whole.Changes) || at.bytes > whole.Whole.Size() {
		return nil, task.Invalid("cursor", "it does not fit this diff; repeat the first call's other arguments with it")
	}
	page := newPage(whole.Diff)
	if req.Cursor == "" {
		const forChanges = 2000
		if page = withFindings(whole.Diff, 1); spare(page) < forChanges {
			page = withFindings(whole.Diff, 3)
		}
		at.from, at.to = whole.From, whole.To
	}
	// With more than a page in hand, fillPage can tell whether the patch goes on.
	patch, err := io.ReadAll(io.NewSectionReader(whole.Whole, at.bytes, 2*replyBytes))
	if err != nil {
		return nil, err
	}
	fillPage(&page, whole.Changes[at.changes:], string(patch), at)
	if page.NextCursor != "" {
		p.reading.Store(whole)
	} else {
		p.reading.CompareAndSwap(whole, nil)
	}
	return &page, nil
}

// newPage has what every page of a diff does.
func newPage(whole *task.Diff) task.Diff {
	return task.Diff{
		TaskID: whole.TaskID, BatchID: whole.BatchID, Status: whole.Status, Target: whole.Target, Revision: whole.Revision,
		Since: whole.Since, ChangesCount: whole.ChangesCount, FoldedCount: whole.FoldedCount, Warnings: []string{},
	}
}

// withFindings adds what only the first page has, each list cut to its share of the reply, or a part of that.
func withFindings(whole *task.Diff, divisor int) task.Diff {
	page := newPage(whole)
	page.Warnings = append(page.Warnings, text.Fit(whole.Warnings, 4000/divisor)...)
	if more := len(whole.Warnings) - len(page.Warnings); more > 0 {
		page.Warnings = append(page.Warnings, fmt.Sprintf("and %d more warnings", more))
	}
	page.Comments, page.CommentsCount = fitComments(whole.Comments, 2500/divisor), whole.CommentsCount
	page.Commits, page.CommitsCount = text.Fit(whole.Commits, 1000/divisor), whole.CommitsCount
	page.Tasks = fitParts(whole.Tasks)
	page.ScopeViolations = text.Fit(first(whole.ScopeViolations, maxPaths), 3000/divisor)
	if shown, all := len(page.ScopeViolations), len(whole.ScopeViolations); shown < all {
		page.Warnings = append(page.Warnings, fmt.Sprintf("scope_violations shows %d of %d", shown, all))
	}
	page.UnsafeFiles = text.Fit(whole.UnsafeFiles, 2500/divisor)
	if shown, all := len(page.UnsafeFiles), len(whole.UnsafeFiles); shown < all {
		page.Warnings = append(page.Warnings, fmt.Sprintf("unsafe_files shows %d of %d", shown, all))
	}
	page.Conflicts = text.Fit(first(whole.Conflicts, maxPaths), 2000/divisor)
	clashes := slices.Clone(whole.ConflictsWith)
	for i := range clashes {
		clashes[i].Paths = first(clashes[i].Paths, 10)
	}
	page.ConflictsWith = text.Fit(clashes, 4000/divisor)
	if shown, all := len(page.ConflictsWith), len(clashes); shown < all {
		page.Warnings = append(page.Warnings, fmt.Sprintf("conflicts_with shows %d of %d tasks", shown, all))
	}
	for _, review := range whole.Reviews {
		review.Findings = text.Fit(review.Findings, 1500/divisor)
		page.Reviews = append(page.Reviews, review)
	}
	return page
}

// fitParts lists all of a batch's tasks, if need be without their revisions and with short notes.
func fitParts(parts []task.BatchPart) []task.BatchPart {
	const room = 7000
	if len(text.JSON(parts)) <= room {
		return parts
	}
	parts = slices.Clone(parts)
	for i, part := range parts {
		parts[i] = task.BatchPart{TaskID: part.TaskID, Included: part.Included, Note: text.Line(part.Note, 40)}
	}
	return parts
}

// fillPage adds as much as fits of the changes and the patch, which both start at the cursor.
func fillPage(page *task.Diff, changes []task.Change, patch string, at cursor) {
	page.NextCursor = at.String() // to keep room for it
	page.Changes = first(changes, max(1, len(text.Fit(changes, spare(page)))))
	if len(page.Changes) == len(changes) {
		page.Patch = fitText(patch, spare(page))
	}
	at.changes += len(page.Changes)
	at.bytes += int64(len(page.Patch))
	page.NextCursor = at.String()
	if len(page.Changes) == len(changes) && len(page.Patch) == len(patch) {
		page.NextCursor = ""
	}
}

// fitText returns the start of s that takes at most room bytes of JSON, in whole lines where it can.
func fitText(s string, room int) string {
	end := min(len(s), max(room, 0))
	for ; end > 0; end = end * 9 / 10 {
		for end < len(s) && end > 0 && !utf8.RuneStart(s[end]) {
			end--
		}
		if len(text.JSON(s[:end])) <= room {
			break
		}
	}
	if line := strings.LastIndexByte(s[:end], '\n'); end < len(s) && line >= 0 {
		end = line + 1
	}
	return s[:end]
}
