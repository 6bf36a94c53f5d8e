package watch

import (
	"cmp"
	"context"
	"errors"
	"io/fs"
	"os"
	"slices"
	"unicode/utf8"

	"github.com/coppice/coppice/runner/internal/control"
	"github.com/coppice/coppice/runner/internal/state"
	"github.com/coppice/coppice/runner/internal/store"
	"github.com/coppice/coppice/runner/internal/supervisor"
	"github.com/coppice/coppice/runner/internal/transcript"
	"github.com/coppice/coppice/runner/task"
)

const (
	defaultTailLines = 400
	cursorPageBytes  = 16_000
	maxCandidates    = 5
)

// Watch returns a task's state, after waiting or cancelling if asked to.
func (w Watcher) Watch(ctx context.Context, req task.WatchRequest, follow Follower) (*task.Watch, error) {
	until := Deadline(req.WaitMS)
	switch {
	case req.Wait && req.Cancel:
		return nil, task.Invalid("cancel", "it cannot be combined with wait; a cancel returns when the task has ended")
	case req.TaskID != "" && req.StreamFile != "":
		return nil, task.Invalid("stream_file", "name a stream file or a task, not both")
	}
	record, notFound, err := w.pick(ctx, req)
	if record == nil {
		return notFound, err
	}
	if req.Acknowledge {
		if record, err = w.acknowledge(ctx, record); err != nil {
			return nil, err
		}
	}
	on := wait{records: []*state.Task{record}, until: until, follow: follow}
	if on.jobs, err = w.findJobs(ctx, follow, on.records); err != nil {
		return nil, err
	}
	endedBeforeCancel := req.Cancel && record.Finished() && !on.jobs.running(record)
	if req.Cancel {
		control.Cancel(w.Store, record)
		on.jobs.cancel()
	}
	if err := w.blockAsAsked(ctx, on, req); err != nil {
		return nil, err
	}
	reply, err := w.describe(on.records[0], req)
	if err != nil {
		return nil, err
	}
	reply.EndedBeforeCancel, reply.Job = endedBeforeCancel, on.jobs.describe(ctx, on.records[0])
	if reply.Job.Running() && reply.Finished {
		reply.Running, reply.Finished, reply.Phase = true, false, string(reply.Job.Kind)
	}
	return reply, nil
}

// blockAsAsked waits on one task for its end, for new output, or not at all.
func (w Watcher) blockAsAsked(ctx context.Context, on wait, req task.WatchRequest) error {
	if !req.Wait && !req.Cancel && req.WaitMS == nil {
		return nil
	}
	record := on.records[0]
	on.onOutput = req.Cursor != nil && !req.Wait && !req.Cancel
	on.done = func(now []*state.Task) bool {
		return endsWait(now[0], on.jobs, req) || on.onOutput && fileSize(record.StreamFile) > int64(*req.Cursor)
	}
	if on.follow != nil {
		piece, _ := read(record, req)
		on.offsets = []int64{piece.Start}
	}
	return w.block(ctx, on)
}

func endsWait(r *state.Task, js *jobs, req task.WatchRequest) bool {
	return r.Finished() && !js.running(r) || !req.Cancel && awaitsAnswer(r)
}

func fileSize(path string) int64 {
	if info, err := os.Stat(path); err == nil {
		return info.Size()
	}
	return 0
}

// pick returns the task to watch, or else the reply that offers candidates.
func (w Watcher) pick(ctx context.Context, req task.WatchRequest) (*state.Task, *task.Watch, error) {
	argument, ref := "task_id", req.TaskID
	if req.StreamFile != "" {
		argument, ref = "stream_file", req.StreamFile
	}
	if ref == "" && req.Cancel {
		return w.soleRunning(ctx)
	}
	record, err := w.Finder.Find(ctx, cmp.Or(ref, store.Latest), "")
	if errors.Is(err, store.ErrNotFound) {
		problem := task.Refuse(task.RefusedNotFound, "%w", err).Do(task.ActionList, "", "to see what there is")
		return nil, &task.Watch{Candidates: w.recent(ctx), Problem: problem}, nil
	} else if err != nil {
		return nil, nil, task.About(argument, err)
	}
	return record, nil, nil
}

// soleRunning picks the task for a cancel without a name, only if this process started just one.
func (w Watcher) soleRunning(ctx context.Context) (*state.Task, *task.Watch, error) {
	all, err := w.unfinished(ctx)
	if err != nil {
		return nil, nil, err
	}
	own := slices.DeleteFunc(slices.Clone(all), func(r *state.Task) bool { return !w.Finder.Started(r.ID) })
	if len(own) == 1 {
		return own[0], nil, nil
	}
	notFound := &task.Watch{Candidates: []task.Summary{}}
	notFound.Problem = task.Refuse(task.RefusedNotFound,
		"Nothing was cancelled: %d running tasks were started here", len(own)).Give("task_id", "", "to name one")
	for _, r := range all[:min(len(all), maxCandidates)] {
		notFound.Candidates = append(notFound.Candidates, r.Summary())
	}
	return nil, notFound, nil
}

// unfinished returns the running and queued tasks of the repositories that names are looked up in.
func (w Watcher) unfinished(ctx context.Context) (records []*state.Task, err error) {
	projects, err := w.Finder.Projects(ctx, "")
	for _, project := range projects {
		found, err := w.Store.Unfinished(project)
		if err != nil {
			return nil, err
		}
		for _, r := range found {
			r, err := supervisor.Current(ctx, w.Store, r.ID)
			if err == nil && !r.Finished() && w.Store.Config.Permits(r.Cwd) {
				records = append(records, r)
			}
		}
	}
	return records, err
}

func (w Watcher) recent(ctx context.Context) []task.Summary {
	if list, err := w.List(ctx, task.ListRequest{Limit: new(maxCandidates)}); err == nil {
		return list.Tasks
	}
	return []task.Summary{}
}

func read(r *state.Task, req task.WatchRequest) (transcript.Piece, error) {
	if req.Cursor != nil {
		return transcript.From(r.StreamFile, int64(*req.Cursor), cursorPageBytes)
	}
	return transcript.Tail(r.StreamFile, *cmp.Or(req.TailLines, new(defaultTailLines)))
}

func (w Watcher) describe(r *state.Task, req task.WatchRequest) (*task.Watch, error) {
	piece, err := read(r, req)
	deleted := errors.Is(err, fs.ErrNotExist)
	if err != nil && !deleted {
		return nil, err
	}
	if !deleted && req.Cursor != nil && int64(*req.Cursor) > piece.Size {
		return nil, task.Invalid("cursor",
			"%d is past the end of this task's transcript; use 0 or a next_cursor", *req.Cursor)
	}
	turn, progress := r.Turn(), transcript.ReadProgress(w.Store.Transcript(r).Progress)
	reply := &task.Watch{Found: true, TaskID: r.ID, Status: turn.Status(), Result: r.Result(turn), State: &task.State{
		File: r.StreamFile, Bytes: piece.Size, Modified: piece.Modified, NextCursor: piece.End, StreamDeleted: deleted,
		Running: !r.Finished(), Finished: r.Finished(), ResultReady: r.Finished(), Alert: turn.Alert,
		StepCount: progress.Count, Phase: phase(r, progress),
		ElapsedSeconds: turn.Elapsed(), UsageLatest: progress.Usage,
	}}
	if reply.Outstanding = r.Outstanding(); req.Brief {
		reply.NextCursor = piece.Size
		if reply.Result != nil {
			reply.Prompt, reply.Answer, reply.Notes, reply.RecipeOutput = "", nil, "", task.RecipeOutput{Verdict: reply.Verdict}
		}
	} else {
		reply.Excerpt = &task.Excerpt{
			Content: piece.Text, ContentLen: utf8.RuneCountInString(piece.Text),
			Clipped: piece.Start > 0, Steps: progress.Since(0),
		}
		if req.Cursor != nil {
			reply.Clipped, reply.Steps = piece.End < piece.Size, progress.Since(piece.Start)
		}
	}
	reply.MoreAfterCursor = req.Cursor != nil && reply.NextCursor < piece.Size
	return reply, nil
}

func phase(r *state.Task, progress transcript.Progress) string {
	steps := progress.Since(r.Turn().Offset)
	switch {
	case r.Finished():
		return "done"
	case r.Turn().Status() == task.Queued:
		return "queued"
	case awaitsAnswer(r):
		return "awaiting an answer"
	case len(steps) == 0:
		return "starting"
	}
	return steps[len(steps)-1].Label
}
