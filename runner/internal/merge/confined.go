package merge

import (
	"github.com/coppice/coppice/runner/internal/state"
	"github.com/coppice/coppice/runner/internal/workspace"
)

// checkHost returns the merge in whose name a check of several tasks' work runs, and a workspace that holds the check to
// the confinement of them all. The host is the last task that was ever confined, since Coppice ignores the git config
// of such a task's worktrees, or else it is otherwise.
func checkHost(merges []*merge, otherwise *merge) (*merge, workspace.Workspace) {
	host := otherwise
	var tasks []*state.Task
	for _, m := range merges {
		if tasks = append(tasks, m.task()); m.task().WasConfined() {
			host = m
		}
	}
	return host, host.space.SharedWith(tasks)
}
