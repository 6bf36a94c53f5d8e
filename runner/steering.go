package runner

import (
	"context"

	"github.com/coppice/coppice/runner/task"
)

// Message tells a task's agent something, or withdraws a message. It does not wait for the agent.
func (r *Runner) Message(ctx context.Context, req task.MessageRequest) (*task.MessageReceipt, error) {
	if err := r.ownTask(ctx, "task_id", &req.TaskID, ""); err != nil {
		return nil, err
	}
	return checked(ctx, req, r.submitter.Message)
}
