package merge

import (
	"cmp"
	"slices"
	"strings"

	"github.com/coppice/coppice/runner/internal/workspace"
	"github.com/coppice/coppice/runner/param"
	"github.com/coppice/coppice/runner/task"
)

// forOneTask are the arguments that a batch does not take.
var forOneTask = []string{"task_id", "paths", "message", "branch", "keep_task_side", "dry_run"}

// checkArguments refuses arguments that do not go together, and fills in the strategy.
func checkArguments(req *task.MergeRequest) error {
	if strings.TrimSpace(req.TaskID+req.BatchID) == "" {
		return task.Invalid("", "missing required argument: task_id, or else batch_id")
	}
	forUndo := []string{"task_id", "batch_id", "undo", "message", "dry_run", "wait_ms", "allow_unfinished"}
	for _, p := range param.Of(req) {
		switch {
		case p.Given() && req.BatchID != "" && slices.Contains(forOneTask, p.Name):
			return task.Invalid(p.Name, "it is for one task, so it cannot go with a batch")
		case p.Given() && req.Undo && !slices.Contains(forUndo, p.Name):
			return task.Invalid(p.Name, "undo takes back the last landing as it was made; leave it out")
		}
	}
	if !req.Undo {
		req.Strategy = cmp.Or(req.Strategy, task.StrategySquash)
	}
	switch {
	case req.Strategy == task.StrategyApply && req.Message != "":
		return task.Invalid("message", "apply makes no commit; leave it out")
	case req.Strategy != task.StrategyBranch && req.Branch != "":
		return task.Invalid("branch", "it needs the strategy branch").Give("target", "", "to name the branch to land on")
	}
	return workspace.CheckShortRevision("revision", req.Revision)
}
