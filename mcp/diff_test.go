package mcp

import (
	"context"
	"io"
	"slices"
	"strings"
	"testing"

	"github.com/coppice/coppice/runner/task"
	"github.com/coppice/coppice/runner/text"
)

func TestPagesJoinIntoOneDiffThatIsMadeOnce(t *testing.T) {
	patch := strings.Repeat("+\"é\" <tag>\n", 9000) + strings.Repeat("é", 30_000)
	whole := &task.Diff{
		From: strings.Repeat("a", 40), To: strings.Repeat("b", 40), ScopeViolations: manyPaths(900),
		ConflictsWith: slices.Repeat([]task.Clash{{Paths: manyPaths(50)}}, 40),
		Conflicts:     manyPaths(900), UnsafeFiles: slices.Repeat([]task.UnsafeFile{{Path: "p"}}, 900),
		Comments: slices.Repeat([]task.Comment{{Text: "Mend it."}}, 200), Commits: slices.Repeat([]task.Commit{{}}, 200),
		Reviews:  slices.Repeat([]task.AgentReview{{Findings: slices.Repeat([]task.Finding{{}}, 99)}}, 3),
		Warnings: slices.Repeat([]string{"Mind this."}, 900),
		Whole:    io.NewSectionReader(strings.NewReader(patch), 0, int64(len(patch))),
	}
	for _, path := range manyPaths(900) {
		whole.Changes = append(whole.Changes, task.Change{Path: path})
	}
	var calls []task.DiffRequest
	diff := func(_ context.Context, req task.DiffRequest) (*task.Diff, error) {
		calls = append(calls, req)
		return whole, nil
	}
	pager, req := &diffPager{diff: diff}, pageRequest{DiffRequest: task.DiffRequest{TaskID: "x"}}
	var joined task.Diff
	for number := 1; number == 1 || req.Cursor != ""; number++ {
		if number == 4 {
			pager = &diffPager{diff: diff} // the server has restarted
		}
		page, err := pager.page(t.Context(), req)
		if err != nil || len(text.JSON(page)) > 20_000 {
			t.Fatalf("page %d: %d bytes, %v", number, len(text.JSON(page)), err)
		}
		if (page.ScopeViolations != nil) != (number == 1) {
			t.Errorf("page %d has %d violations", number, len(page.ScopeViolations))
		}
		joined.Changes, joined.Patch = append(joined.Changes, page.Changes...), joined.Patch+page.Patch
		joined.Warnings, req.Cursor = append(joined.Warnings, page.Warnings...), page.NextCursor
	}
	if !slices.Equal(joined.Changes, whole.Changes) || joined.Patch != patch {
		t.Errorf("the pages have %d changes and %d bytes", len(joined.Changes), len(joined.Patch))
	}
	if len(calls) != 2 || calls[0].To != "" || calls[1].From != whole.From || calls[1].To != whole.To {
		t.Errorf("calls of the runner: %+v", calls)
	}
	if warnings := strings.Join(joined.Warnings, "\n"); !strings.Contains(warnings, "of 900") || !strings.Contains(warnings, "of 40 tasks") {
		t.Errorf("warnings: %s", warnings)
	}
	for _, req.Cursor = range []string{"x", cursor{whole.From, whole.Revision, 901, 0}.String()} {
		if _, err := pager.page(t.Context(), req); err == nil || task.AsProblem(err).Argument != "cursor" {
			t.Errorf("the cursor %s: %v", req.Cursor, err)
		}
	}
}
