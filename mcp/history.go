package mcp

import (
	"cmp"
	"context"
	"slices"

	"github.com/coppice/coppice/runner"
	"github.com/coppice/coppice/runner/param"
	"github.com/coppice/coppice/runner/task"
	"github.com/coppice/coppice/runner/text"
)

// A watchRequest is watch_task's arguments.
type watchRequest struct {
	task.WatchRequest
	History bool   `json:"history,omitempty" short:"List its turns" help:"Give each turn's prompt, outcome and cost, in place of the transcript."`
	BatchID string `json:"batch_id,omitempty" short:"For history" help:"A batch whose history to give, in place of task_id."`
}

// historyPage returns as much of a history as fits. Its cursor counts turns, or a batch's tasks.
func historyPage(ctx context.Context, r *runner.Runner, req watchRequest) (*task.History, error) {
	if err := param.Check(&req); err != nil {
		return nil, err
	}
	for _, p := range param.Of(&req) {
		if p.Given() && !slices.Contains([]string{"history", "task_id", "batch_id", "cursor"}, p.Name) {
			return nil, task.Invalid(p.Name, "it cannot go with history")
		}
	}
	if !req.History {
		return nil, task.Invalid("batch_id", "it is for a batch's history").Give("history", "true", "").
			Do(task.ActionWait, "", "to follow a batch")
	}
	whole, err := r.History(ctx, task.HistoryRequest{TaskID: req.TaskID, BatchID: req.BatchID})
	if err != nil {
		return nil, err
	}
	from := *cmp.Or(req.Cursor, new(0))
	if from > len(whole.Turns)+len(whole.Tasks) {
		return nil, task.Invalid("cursor", "%d is past the end of this history; use 0 or a next_cursor", from)
	}
	rest := *whole
	rest.Turns, rest.Tasks = whole.Turns[min(from, len(whole.Turns)):], whole.Tasks[min(from, len(whole.Tasks)):]
	return fitHistory(rest, from), nil
}

// fitHistory gives each turn the same room, which shrinks to a floor. Then it ends the page early.
func fitHistory(rest task.History, from int) *task.History {
	const least = 300
	page := rest
	for room := 8000; spare(page) < 0 && room >= least; room = room * 2 / 3 {
		page = clipHistory(rest, room)
	}
	for count := len(page.Turns) + len(page.Tasks); spare(page) < 0 && count > 1; {
		count = count * 3 / 4
		page.Turns, page.Tasks, page.NextCursor = first(page.Turns, count), first(page.Tasks, count), from+count
	}
	return &page
}

// clipHistory gives each long field about room characters. A batch's task keeps its latest turns.
func clipHistory(h task.History, room int) task.History {
	const turnsInBatch, landings = 8, 20
	h.Clipped, h.Turns, h.Tasks = true, slices.Clone(h.Turns), slices.Clone(h.Tasks)
	h.Landings = h.Landings[max(0, len(h.Landings)-landings):]
	for i, one := range h.Tasks {
		one.Turns = one.Turns[max(0, len(one.Turns)-turnsInBatch):]
		h.Tasks[i] = clipHistory(one, room)
	}
	for i := range h.Turns {
		turn := &h.Turns[i]
		turn.Prompt, turn.Error = text.Head(turn.Prompt, room), text.Head(turn.Error, room)
		turn.Response, turn.Messages = text.Tail(turn.Response, room), text.Fit(turn.Messages, room)
		turn.Files, turn.Comments = text.Fit(turn.Files, room), fitComments(turn.Comments, room)
		if turn.Verify != nil {
			turn.Verify = new(clipCheck(*turn.Verify, room, room/4))
		}
	}
	return h
}
