package runner

import (
	"context"
	"time"

	"github.com/coppice/coppice/runner/internal/control"
	"github.com/coppice/coppice/runner/param"
	"github.com/coppice/coppice/runner/task"
)

// Message tells a task's agent something, or withdraws a message. It does not wait for the agent.
func (r *Runner) Message(ctx context.Context, req task.MessageRequest) (*task.MessageReceipt, error) {
	if err := r.resolveLatestTask(ctx, "task_id", &req.TaskID, ""); err != nil {
		return nil, err
	}
	return checked(ctx, req, r.submitter.Message)
}

// Answer answers a request of a task's agent. It does not wait for the agent.
func (r *Runner) Answer(ctx context.Context, req task.AnswerRequest) (*task.Answered, error) {
	if err := param.Check(&req); err != nil {
		return nil, err
	}
	if err := r.resolveLatestTask(ctx, "task_id", &req.TaskID, ""); err != nil {
		return nil, err
	}
	t, err := r.finder.Find(ctx, req.TaskID, "")
	if err != nil {
		return nil, task.About("task_id", err)
	}
	return control.Answer(r.finder.Store, t, req)
}

// AwaitAnswer waits until a request is no longer open, and returns it if it still is. The zero time sets no limit.
func (r *Runner) AwaitAnswer(
	ctx context.Context, taskID, requestID string, until time.Time,
) (*task.AgentRequest, error) {
	t, err := r.finder.Find(ctx, taskID, "")
	if err != nil {
		return nil, err
	}
	return r.watcher.AwaitAnswer(ctx, t, requestID, until)
}
