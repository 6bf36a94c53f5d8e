package merge

import (
	"cmp"
	"context"

	"github.com/coppice/coppice/runner/task"
)

// A checkSelection is what must pass on the merged tree.
type checkSelection struct {
	// verify is the command, which runs in the folder verifyDir.
	verify, verifyDir string
}

// selectCheck takes the call's command, else the task's, else the repository's.
func (m *merge) selectCheck(_ context.Context) error {
	if m.req.Verify != "" && m.store.Config.DenyAutoApprove {
		return task.Invalid("verify", "refused, because AGY_MCP_DENY_AUTO_APPROVE is set")
	}
	m.verify, m.verifyDir = cmp.Or(m.req.Verify, m.task().Rules().Check), m.task().Subdir
	if m.verify != "" {
		return nil
	}
	m.verify, m.verifyDir = m.project.Verify, ""
	return m.project.Trusted(m.verify)
}
