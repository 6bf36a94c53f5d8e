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

// foldersAndMissingAgentFiles returns the worktree's folders, and the agents' instructions and settings that the
// user's checkout has in those and the worktree lacks. It reads the two checkouts side by side.
func (w Workspace) foldersAndMissingAgentFiles(users, checkout worktree.Repo) (folders []owncode.Folder, missing []string) {
	listed := make(chan string, owncode.MaxFolders)
	go func() {
		defer close(listed)
		for folder := range owncode.Folders(checkout.Root, checkout.Abs(w.Task().Subdir)) {
			if folders = append(folders, folder); users.Root != "" && !folder.Nested && w.isOwn(checkout) {
				listed <- folder.Path
			}
		}
	}()
	var found []string
	for folder := range listed {
		found = append(found, agentconfig.LocalFiles(users.Root, folder)...)
	}
	return folders, slices.DeleteFunc(found, func(path string) bool { return exists(checkout.Abs(path)) })
}
