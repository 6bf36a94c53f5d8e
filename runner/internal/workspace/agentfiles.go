package workspace

import (
	"slices"

	"github.com/coppice/coppice/runner/internal/agentconfig"
	"github.com/coppice/coppice/runner/internal/owncode"
	"github.com/coppice/coppice/runner/internal/project"
	"github.com/coppice/coppice/worktree"
)

// AgentFiles returns what the task's folder would have an agent run.
func (w Workspace) AgentFiles() agentconfig.Set {
	t := w.Task()
	if t.Worktree == nil {
		return project.AgentFiles(w.store, t.Repo, t.Cwd)
	}
	own := project.AgentFiles(w.store, new(w.Checkout()), t.WorkDir())
	if len(own.Untrusted()) == 0 {
		return own
	}
	// The user's checkout is the easier place to trust them, if it has the same.
	theirs := project.AgentFiles(w.store, t.Repo, t.Cwd)
	differing := own.Where(func(f agentconfig.File) bool {
		return !slices.ContainsFunc(theirs.Files, func(same agentconfig.File) bool {
			return same.Path == f.Path && same.Digest == f.Digest
		})
	})
	if len(differing.Untrusted()) == 0 {
		own.TrustIn = theirs.TrustIn
	}
	return own
}

// missingAgentFiles lists the agents' instructions and settings that the user's checkout has in the worktree's
// folders, and the worktree lacks.
func missingAgentFiles(users, checkout worktree.Repo, folders []owncode.Folder) (missing []string) {
	for _, folder := range folders {
		if users.Root != "" && !folder.Nested {
			missing = append(missing, agentconfig.LocalFiles(users.Root, folder.Path)...)
		}
	}
	return slices.DeleteFunc(missing, func(path string) bool { return exists(checkout.Abs(path)) })
}
