package watch

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/coppice/coppice/runner/internal/state"
	"github.com/coppice/coppice/runner/internal/store"
	"github.com/coppice/coppice/runner/internal/transcript"
	"github.com/coppice/coppice/runner/internal/workspace"
	"github.com/coppice/coppice/runner/task"
	"github.com/coppice/coppice/runner/text"
)

// History tells what a task, or each task of a batch, was asked, what it did and what that cost.
func (w Watcher) History(ctx context.Context, req task.HistoryRequest) (*task.History, error) {
	if req.BatchID == "" {
		t, err := w.Finder.Find(ctx, cmp.Or(req.TaskID, store.Latest), "")
		if err != nil {
			return nil, task.About("task_id", err)
		}
		return new(historyOf(ctx, t)), ctx.Err()
	}
	if req.TaskID != "" {
		return nil, task.Invalid("batch_id", "name a task or a batch, not both")
	}
	members, err := w.Finder.Batch(ctx, req.BatchID)
	if err != nil {
		return nil, err
	}
	h := &task.History{BatchID: members[0].Batch.ID, Warnings: members.Gaps()}
	for _, t := range members {
		one := historyOf(ctx, t)
		h.Tasks = append(h.Tasks, one)
		h.Total.Add(one.Total)
	}
	return h, ctx.Err()
}

func historyOf(ctx context.Context, t *state.Task) task.History {
	h := task.History{
		TaskID: t.ID, Name: t.Name, Status: t.Turn().Status(), Review: t.Review(), ForkOf: t.Source().Task,
		Landings: []task.PastLanding{}, Warnings: []string{},
	}
	told, line := transcript.ByTurn(t.TranscriptFile), t.AncestryOf(len(t.Turns))
	for i, turn := range t.Turns {
		past := describeTurn(turn, told[i+1])
		past.Turn, past.TakenBack = i+1, turn.Undone || !slices.Contains(line, i+1)
		if err := addFiles(ctx, t, turn, &past); err != nil && len(h.Warnings) == 0 {
			h.Warnings = append(h.Warnings, fmt.Sprintf("the files of turn %d cannot be read: %s", i+1, text.Line(err.Error(), 200)))
		}
		h.Turns = append(h.Turns, past)
		h.Total.Add(totalOf(past))
	}
	if t.Worktree != nil {
		h.Target, h.Landings = t.Worktree.Target, describeLandings(ctx, t)
	}
	return h
}

func totalOf(past task.PastTurn) task.Total {
	total := task.Total{Turns: 1, Usage: past.Usage, DurationSeconds: past.DurationSeconds}
	if past.CostUnknown {
		total.CostUnknownTurns = 1
	}
	return total
}

func describeTurn(turn *state.Turn, told transcript.Told) task.PastTurn {
	past := task.PastTurn{
		Kind: turn.Kind(), Prompt: cmp.Or(told.Prompt, turn.Prompt), Status: turn.Status(), Started: turn.Started,
		DurationSeconds: turn.Elapsed(), Synced: turn.Sync, CostUnknown: turn.Ran(), Comments: told.Comments,
	}
	if turn.Lineage.Rewound {
		past.FromTurn = turn.Lineage.FromTurn
	}
	if !turn.Lineage.NoAgent {
		past.Backend, past.Model = turn.Settings.Backend, turn.ModelID
	}
	for _, m := range told.Messages {
		if !slices.Contains(turn.Messages, m.ID) {
			past.Messages = append(past.Messages, m.Text)
		}
	}
	r := turn.Result
	switch {
	case r == nil:
		return past
	case turn.Lineage.Applied: // its result may carry an earlier turn's failure
		past.Status, past.FinishedReason = task.Success, task.Completed
		return past
	case r.Answer != nil:
		past.Response = r.Response
	}
	past.FinishedReason, past.Error, past.Verify, past.Usage = r.FinishedReason, r.Error, r.Verify, r.Usage
	unpriced := func(run task.BackendRun) bool { return run.Usage.TotalTokens > 0 && run.Usage.CostUSD == 0 }
	past.CostUnknown = turn.Ran() && r.Usage.CostUSD == 0 || slices.ContainsFunc(r.WorkedBy, unpriced)
	return past
}

// addFiles adds what a turn changed, if it was audited.
func addFiles(ctx context.Context, t *state.Task, turn *state.Turn, past *task.PastTurn) error {
	before, after := turn.Ends()
	if t.Repo == nil || before.Tree == "" || after.Tree == "" {
		return nil
	}
	past.Revision = string(after.Tree)
	changes, err := t.Repo.Diff(ctx, cmp.Or(turn.Rebased, before).Tree, after.Tree, nil)
	if err == nil {
		past.Files, past.FilesCount = workspace.DescribeChanges(changes), len(changes)
	}
	return err
}

// describeLandings marks each one that was undone, in place of listing its undo.
func describeLandings(ctx context.Context, t *state.Task) []task.PastLanding {
	described := []task.PastLanding{}
	var standing []int
	for _, l := range t.Worktree.Landings {
		if last := len(standing) - 1; l.Undo && last >= 0 {
			described[standing[last]].Undone, standing = true, standing[:last]
		} else if !l.Undo {
			past := task.PastLanding{
				Strategy: l.Strategy, Target: cmp.Or(l.Target, l.Checkout.Root), Revision: string(l.BaseAfter.Tree), Found: l.Found,
			}
			if l.Published != nil {
				past.URL = l.Published.URL
			}
			paths, _ := t.Repo.ChangedPaths(ctx, l.BaseBefore.Tree, l.BaseAfter.Tree) // the turns have warned
			if past.FilesCount = len(paths); l.Target != "" && !l.Found {
				past.Commit = string(l.To.Commit)
			}
			standing, described = append(standing, len(described)), append(described, past)
		}
	}
	return described
}

// Transcript returns one page of what was said and done in a task. A number past the last page gives the last.
func (w Watcher) Transcript(ctx context.Context, taskID string, page int) (*task.TranscriptPage, error) {
	t, err := w.Finder.Find(ctx, taskID, "")
	if err != nil {
		return nil, err
	}
	read, err := transcript.Page(t.TranscriptFile, page)
	if err != nil {
		return nil, err
	}
	for i, entry := range read.Entries {
		read.Entries[i].Step = entry.Step.Within(t.WorkDir())
	}
	return read, nil
}
