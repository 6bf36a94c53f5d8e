package merge

import (
	"cmp"
	"slices"
	"strings"

	"github.com/coppice/coppice/runner/internal/workspace"
	"github.com/coppice/coppice/runner/param"
	"github.com/coppice/coppice/runner/task"
)

// forOneTask are the arguments that neither a batch nor a list of tasks takes.
var forOneTask = []string{"task_id", "paths", "message", "branch", "keep_task_side", "dry_run"}

// checkArguments refuses arguments that do not go together, and fills in the strategy.
func checkArguments(req *task.MergeRequest) error {
	if len(req.TaskIDs) == 0 {
		req.TaskIDs = nil
	}
	if strings.TrimSpace(req.TaskID+req.BatchID) == "" && req.TaskIDs == nil {
		return task.Invalid("", "missing required argument: task_id, or else batch_id or task_ids")
	}
	if err := checkGiven(req); err != nil {
		return err
	}
	if !req.Undo {
		req.Strategy = cmp.Or(req.Strategy, task.StrategySquash)
	}
	switch {
	case req.Strategy == task.StrategyApply && req.Message != "":
		return task.Invalid("message", "apply makes no commit; leave it out")
	case req.Strategy != task.StrategyBranch && req.Branch != "":
		return task.Invalid("branch", "it needs the strategy branch").Give("target", "", "to name the branch to land on")
	case req.VerifyTogether:
		if err := checkTogether(req); err != nil {
			return err
		}
	}
	return workspace.CheckShortRevision("revision", req.Revision)
}

// checkGiven refuses an argument that a batch, a list of tasks or an undo does not take.
func checkGiven(req *task.MergeRequest) error {
	forUndo := []string{"task_id", "task_ids", "batch_id", "undo", "message", "dry_run", "wait_ms", "allow_unfinished"}
	if req.TaskID != "" {
		forUndo = append(forUndo, "revision")
	}
	for _, p := range param.Of(req) {
		switch {
		case !p.Given():
		case req.TaskIDs != nil && p.Name == "batch_id":
			return task.Invalid(p.Name, "give either a batch or a list of tasks")
		case req.TaskIDs != nil && (slices.Contains(forOneTask, p.Name) || p.Name == "revision"):
			return task.Invalid(p.Name, "it is for one task, so it cannot go with a list of tasks")
		case req.BatchID != "" && slices.Contains(forOneTask, p.Name):
			return task.Invalid(p.Name, "it is for one task, so it cannot go with a batch")
		case req.Undo && !slices.Contains(forUndo, p.Name):
			return task.Invalid(p.Name, "undo takes back the last landing as it was made; leave it out")
		}
	}
	return nil
}

func checkTogether(req *task.MergeRequest) error {
	switch {
	case req.TaskID != "":
		return task.Invalid("verify_together", "it is for a batch or a list of tasks; leave it out for one task")
	case req.SkipChecks:
		return task.Invalid("skip_checks", "it leaves no check to run together; give one or the other")
	case req.Strategy == task.StrategyApply, req.Strategy == task.StrategyBranch:
		return task.Invalid("strategy", "tasks that are verified together land as commits on one branch, and %s does "+
			"not do that", req.Strategy).Give("strategy", string(task.StrategySquash), "")
	}
	return nil
}
