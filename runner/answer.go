package runner

import (
	"context"

	"github.com/coppice/coppice/runner/internal/control"
	"github.com/coppice/coppice/runner/param"
	"github.com/coppice/coppice/runner/task"
)

// Answer answers a request of a task's agent. It does not wait for the agent.
func (r *Runner) Answer(ctx context.Context, req task.AnswerRequest) (*task.Answered, error) {
	if err := param.Check(&req); err != nil {
		return nil, err
	}
	if err := r.ownTask(ctx, "task_id", &req.TaskID, ""); err != nil {
		return nil, err
	}
	t, err := r.finder.Find(ctx, req.TaskID, "")
	if err != nil {
		return nil, task.About("task_id", err)
	}
	return control.Answer(r.finder.Store, t, req)
}
