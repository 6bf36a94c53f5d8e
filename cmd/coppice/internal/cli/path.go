package cli

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/coppice/coppice/runner/task"
)

func (a *app) pathCommand() *cobra.Command {
	var ref task.Ref
	return &cobra.Command{
		Use:     "path TASK",
		Short:   "Print the folder that a task works in",
		Example: `  cd "$(coppice path fix-auth)"`,
		Args:    oneTask(&ref.TaskID),
		RunE: a.withRunner(func(ctx context.Context, _ []string) error {
			path, err := a.runner.Path(ctx, ref)
			if err != nil {
				return err
			}
			a.show(map[string]string{"path": path}, func() { say("%s", path) })
			return nil
		}),
	}
}
