package publish

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/coppice/coppice/runner/internal/revise"
	"github.com/coppice/coppice/runner/internal/state"
	"github.com/coppice/coppice/runner/task"
)

// A Follower sees a pull request through, unattended. All that it must remember is in the tasks' records and the
// publication, so a new one carries on where the last stopped.
type Follower struct {
	Publisher
	Reviser revise.Reviser
	// Rounds bounds the agents' turns, and Interval is the time between two looks at a request with nothing new.
	Rounds   int
	Interval time.Duration
	// Report is given each reply, Say each step, and Transcript the agents' output.
	Report     func(*task.Published)
	Say        func(string)
	Transcript func(string)

	used int
}

// ErrRoundsUsed says that the request is still open.
var ErrRoundsUsed = errors.New("the rounds are used")

// Follow publishes, and then repeats feedback, sync, turn and push. It returns the last reply: a request that is merged
// or closed, or a refusal that no sync can mend.
func (f *Follower) Follow(ctx context.Context, req task.PublishRequest) (*task.Published, error) {
	req.PullRequest = true
	for {
		reply, err := f.publish(ctx, req)
		if err != nil || reply.Failed() || reply.State != task.RequestOpen {
			return reply, err
		}
		// What was said of the work as it then was does not hold for the next round's.
		req = task.PublishRequest{TaskID: reply.TaskID, BatchID: reply.BatchID, PullRequest: true}
		if f.used >= f.Rounds {
			return reply, ErrRoundsUsed
		}
		if reply, err = f.awaitNews(ctx, req); err != nil || reply.Failed() || reply.State != task.RequestOpen {
			return reply, err
		}
		if err := f.respond(ctx, reply); err != nil {
			return reply, err
		}
	}
}

// publish pushes what is new, after one sync if that is what a refusal needs.
func (f *Follower) publish(ctx context.Context, req task.PublishRequest) (*task.Published, error) {
	if err := f.awaitTasks(ctx, req); err != nil {
		return nil, err
	}
	reply, err := f.publishWithRetries(ctx, req)
	mendable := []task.Code{task.RefusedRejected, task.RefusedConflict, task.RefusedDependency}
	if err != nil || !slices.Contains(mendable, reply.Refused) || reply.Commit == "" {
		return reply, err
	}
	turns := f.used
	if err := f.sync(ctx, reply.Tasks); err != nil {
		return reply, err
	}
	if req.Revision = ""; f.used > turns { // nobody has read what the agent made of the conflict
		req.Gates = task.Gates{}
	}
	return f.publishWithRetries(ctx, req)
}

// awaitTasks waits for any turn that is under way, as one that an earlier follower started.
func (f *Follower) awaitTasks(ctx context.Context, req task.PublishRequest) error {
	wait := task.WaitRequest{BatchID: req.BatchID, IgnoreAttention: true}
	if req.TaskID != "" {
		wait.TaskIDs = []string{req.TaskID}
	}
	_, err := f.Reviser.Watcher.Wait(ctx, wait, nil)
	return cmp.Or(err, ctx.Err())
}

// publishWithRetries repeats a call while the forge or the remote cannot be reached, at the pace that it asks for.
func (f *Follower) publishWithRetries(ctx context.Context, req task.PublishRequest) (*task.Published, error) {
	const longest = 15 * time.Minute
	for pause := f.Interval; ; pause = min(2*pause, longest) {
		reply, err := f.Publish(ctx, req, time.Time{})
		if err != nil {
			return nil, err
		} else if reply.Refused != task.RefusedUnreachable {
			f.Report(reply)
			return reply, nil
		}
		pause = max(pause, reply.RetryAfter)
		f.Say(fmt.Sprintf("%s; trying again in %s", reply.Problem.Cause, pause))
		if err := sleep(ctx, pause); err != nil {
			return nil, err
		}
	}
}

func sleep(ctx context.Context, pause time.Duration) error {
	select {
	case <-time.After(pause):
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

// awaitNews reads the feedback until there is something to act on, or the request has ended.
func (f *Follower) awaitNews(ctx context.Context, req task.PublishRequest) (*task.Published, error) {
	req = task.PublishRequest{TaskID: req.TaskID, BatchID: req.BatchID, Feedback: true, WritersOnly: true}
	for first := true; ; first = false {
		reply, err := f.publishWithRetries(ctx, req)
		if err != nil || reply.Failed() || reply.State != task.RequestOpen || len(f.withDrafts(reply.Tasks)) > 0 {
			return reply, err
		}
		if reply.NeedsSync && !first { // a forge takes a moment to see that a push has settled a conflict
			return reply, nil
		}
		if err := sleep(ctx, f.Interval); err != nil {
			return nil, err
		}
	}
}

// withDrafts returns those of the tasks that have a draft which may be sent unattended.
func (f *Follower) withDrafts(ids []string) []string {
	return slices.DeleteFunc(slices.Clone(ids), func(id string) bool {
		t, err := f.Store.Get(id)
		return err != nil || !slices.ContainsFunc(t.Drafts.Comments, func(d state.Draft) bool { return !d.NoWriteAccess })
	})
}

// respond syncs if that is needed, and gives the agents their drafts.
func (f *Follower) respond(ctx context.Context, news *task.Published) error {
	if news.NeedsSync {
		if err := f.sync(ctx, news.Tasks); err != nil {
			return err
		}
	}
	for _, id := range f.withDrafts(news.Tasks) {
		if f.used >= f.Rounds {
			return nil
		}
		f.Say("sending the feedback to " + id)
		revised, sent, err := f.Reviser.Revise(ctx, task.ReviseRequest{Ref: task.Ref{TaskID: id}, Send: true, WritersOnly: true})
		if err != nil {
			return err
		} else if sent == nil {
			return revised.Problem
		}
		if err := f.awaitTurn(ctx, sent); err != nil {
			return err
		}
	}
	return nil
}

// sync takes in the branch and the target, and hands any conflict to the task's agent.
func (f *Follower) sync(ctx context.Context, ids []string) error {
	for _, id := range ids {
		if err := f.Refresh(ctx, id, ""); err != nil {
			return err
		}
		revised, _, err := f.Reviser.Revise(ctx, task.ReviseRequest{Ref: task.Ref{TaskID: id}, Sync: true})
		switch {
		case err != nil:
			return err
		case revised.SyncTurn > 0:
			f.Say("synced " + id)
			continue
		case !revised.Failed() || revised.Refused == task.RefusedEmpty:
			continue
		case revised.Refused != task.RefusedConflict:
			return revised.Problem
		case f.used >= f.Rounds:
			return ErrRoundsUsed
		}
		f.Say("handing a conflict to " + id)
		started, _, err := f.Reviser.Submitter.Submit(ctx, task.Request{ContinueTask: id, Sync: true, Prompt: "Resolve the conflicts"}, nil)
		if err != nil {
			return err
		}
		if err := f.awaitTurn(ctx, started); err != nil {
			return err
		}
	}
	return nil
}

// awaitTurn uses a round. If the follower is stopped, the turn goes on.
func (f *Follower) awaitTurn(ctx context.Context, t *state.Task) error {
	f.used++
	for {
		w, err := f.Reviser.Watcher.Watch(ctx, task.WatchRequest{TaskID: t.ID, Wait: true, Cursor: new(int(t.Turn().Offset))}, f.Transcript)
		switch {
		case err != nil || ctx.Err() != nil:
			return cmp.Or(err, ctx.Err())
		case w.Result != nil && w.Result.Failed():
			return task.Refuse(task.RefusedUnfinished, "%s ended as %s: %s", t.Label(), w.FinishedReason, w.Result.Error).
				Do(task.ActionContinue, t.ID, "and then follow it again")
		case w.Result != nil:
			return nil
		}
		for _, request := range w.Requests {
			f.Say(t.ID + " waits for an answer to " + request.ID)
			if _, err := f.Reviser.Watcher.AwaitAnswer(ctx, t, request.ID, time.Time{}); err != nil {
				return err
			}
		}
	}
}
