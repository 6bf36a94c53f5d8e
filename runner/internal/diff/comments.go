package diff

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/coppice/coppice/runner/internal/state"
	"github.com/coppice/coppice/runner/task"
	"github.com/coppice/coppice/worktree"
)

// Draft ties a new comment to its lines, which the diff must show.
func (w *Work) Draft(ctx context.Context, comment task.NewComment) (state.Draft, error) {
	path, err := w.repoPath(comment.Path)
	if err != nil {
		return state.Draft{}, err
	}
	c, err := w.changeAt(ctx, path)
	if err != nil {
		return state.Draft{}, err
	}
	place := task.Place{Path: task.Path(c.Path), Side: cmp.Or(comment.Side, usualSide(c)), Line: comment.Line}
	if comment.EndLine > comment.Line {
		place.EndLine = comment.EndLine
	}
	if place.Side == task.OldSide {
		place.Path = task.Path(cmp.Or(c.OldPath, c.Path))
	}
	switch {
	case comment.EndLine > 0 && (comment.Line == 0 || comment.EndLine < comment.Line):
		return state.Draft{}, task.Invalid("", "a range needs a first line, and cannot end before that")
	case c.Status == 'A' && place.Side == task.OldSide, c.Status == 'D' && place.Side == task.NewSide:
		return state.Draft{}, task.Invalid("", "%s has no %s side in the diff", place.Path, place.Side)
	}
	for _, line := range []int{place.Line, place.EndLine} {
		if line == 0 {
			continue
		}
		if _, err := w.hunkAt(ctx, c, place.Side, line); err != nil {
			return state.Draft{}, err
		}
	}
	return w.Quote(ctx, state.Draft{Comment: task.Comment{Place: place, Text: comment.Text}, Tree: w.side(place.Side)})
}

// DraftFinding ties a reviewer's finding to the revision that it read, whether or not the diff shows that place.
func (w *Work) DraftFinding(ctx context.Context, review task.AgentReview, f task.Finding) (state.Draft, error) {
	draft := state.Draft{Tree: worktree.TreeID(review.Revision), Comment: task.Comment{
		Place: task.Place{Path: f.File, Side: task.NewSide, Line: max(0, f.Line)},
		Text:  f.Severity + ": " + f.Problem, From: task.FromAgent, Author: fmt.Sprintf("%s, in %s", review.Backend, review.ReviewTaskID),
	}}
	if f.Fix != "" {
		draft.Text += "\nSuggested fix: " + f.Fix
	}
	return w.Quote(ctx, draft)
}

// Quote gives a draft its lines. If the tree lacks them, the draft is outdated from the start.
func (w *Work) Quote(ctx context.Context, draft state.Draft) (state.Draft, error) {
	if draft.Path == "" {
		return draft, nil
	}
	reader := w.repo.Reader(ctx)
	defer reader.Close()
	entry, err := reader.Entry(draft.Tree, string(draft.Path))
	if err != nil || draft.Line == 0 {
		return draft, err
	}
	found := false
	if entry.IsFile() || entry.IsLink() {
		draft.Quote, found, err = reader.Lines(entry.ID, linesOf(draft.Place))
	}
	draft.Quote, draft.Outdated = strings.ToValidUTF8(draft.Quote, "\uFFFD"), !found
	return draft, err
}

func linesOf(p task.Place) worktree.LineRange {
	return worktree.LineRange{Start: p.Line - 1, End: max(p.Line, p.EndLine)}
}

// Comments returns drafts with their places as they are now.
func (w *Work) Comments(ctx context.Context, drafts []state.Draft) ([]task.Comment, error) {
	comments := []task.Comment{}
	for _, draft := range drafts {
		place, found, err := w.locate(ctx, draft)
		if err != nil {
			return nil, fmt.Errorf("find the lines of %s: %w", draft.ID, err)
		}
		if draft.Outdated = draft.Outdated || !found; !draft.Outdated {
			draft.Place = place
		}
		comments = append(comments, draft.Comment)
	}
	return comments, nil
}

// locate follows a draft's lines from its own tree to its side of the work.
func (w *Work) locate(ctx context.Context, draft state.Draft) (place task.Place, found bool, err error) {
	place, between := draft.Place, treePair{draft.Tree, w.side(draft.Side)}
	changes, err := w.changes(ctx, between)
	i := slices.IndexFunc(changes, func(c worktree.Change) bool { return cmp.Or(c.OldPath, c.Path) == string(place.Path) })
	if i < 0 {
		return place, true, err
	}
	c := changes[i]
	if place.Path = task.Path(c.Path); c.Status == 'D' || place.Line == 0 {
		return place, c.Status != 'D', nil
	}
	hunks, err := w.hunksOf(ctx, between, c)
	if errors.Is(err, worktree.ErrNoLines) {
		return place, false, nil
	}
	lines := follow(linesOf(place), hunks)
	if place.Line, place.EndLine = lines.Start+1, 0; lines.End > place.Line {
		place.EndLine = lines.End
	}
	return place, lines.End > 0, err
}
