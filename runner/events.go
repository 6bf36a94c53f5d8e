package runner

import (
	"context"
	"errors"
	"fmt"

	"github.com/coppice/coppice/runner/internal/notify"
	"github.com/coppice/coppice/runner/internal/state"
	"github.com/coppice/coppice/runner/internal/store"
	"github.com/coppice/coppice/runner/task"
)

// OffersEvents reports whether the config lets MCP clients subscribe to events.
func (r *Runner) OffersEvents() bool { return r.config.MCPEvents }

// Subscribe sends tasks' attention to a client's webhook, after the webhook answers a challenge.
func (r *Runner) Subscribe(ctx context.Context, req task.SubscribeRequest) (*task.Subscription, error) {
	tasks, err := r.subscribedTasks(ctx, &req)
	if err != nil {
		return nil, err
	}
	defer notify.StartSender(r.finder.Store)
	return notify.Subscribe(ctx, r.finder.Store, notify.SystemGuard(), req, tasks)
}

// Unsubscribe ends the subscription that the same name, arguments and URL made.
func (r *Runner) Unsubscribe(ctx context.Context, req task.SubscribeRequest) error {
	if _, err := r.subscribedTasks(ctx, &req); err != nil && !errors.Is(err, store.ErrNotFound) {
		return err
	}
	return notify.Unsubscribe(r.finder.Store, req)
}

// subscribedTasks returns the tasks that a subscription names, and puts ids in place of names.
func (r *Runner) subscribedTasks(ctx context.Context, req *task.SubscribeRequest) ([]*state.Task, error) {
	switch filter := &req.Arguments; {
	case !r.OffersEvents():
		return nil, fmt.Errorf("events are off; set mcp_events = true in %s", r.config.Path)
	case req.Name != task.EventName:
		return nil, task.Invalid("name", "the only event is %s", task.EventName)
	case filter.TaskID != "":
		record, err := r.finder.Find(ctx, filter.TaskID, "")
		if err != nil {
			return nil, task.About("task_id", err)
		}
		filter.TaskID = record.ID
		return []*state.Task{record}, nil
	case filter.BatchID != "":
		members, err := r.finder.Batch(ctx, filter.BatchID)
		if err != nil {
			return nil, err
		}
		filter.BatchID = members[0].Batch.ID
		return members, nil
	}
	return nil, r.finder.Store.Init()
}
