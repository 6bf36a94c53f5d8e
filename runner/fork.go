package runner

import (
	"context"

	"github.com/coppice/coppice/runner/internal/recipe"
	"github.com/coppice/coppice/runner/task"
)

// Fork is Run for a new task that starts from the files, settings and conversation of a turn of another.
func (r *Runner) Fork(ctx context.Context, req task.ForkRequest, follow func(text string)) (task.Reply, error) {
	return r.run(ctx, &req, follow, func() (task.Request, *recipe.Job, error) {
		err := r.ownTask(ctx, "task_id", &req.TaskID, "")
		return task.Request{
			ForkTask: req.TaskID, FromTurn: req.FromTurn, Prompt: req.Prompt, Name: req.Name, Background: req.Background,
			WaitMS: req.WaitMS, Settings: task.Settings{Backend: req.Backend, Model: req.Model},
		}, nil, err
	})
}
