package workspace

import (
	"context"
	"path/filepath"

	"github.com/coppice/coppice/runner/internal/owncode"
)

// Moved reports whether the task's folder has yet to be joined to its repository from the place that the state
// folder was moved or copied to.
func (w Workspace) Moved() bool { return w.Present() && w.Checkout().FormerRoot() != "" }

// FollowMove does that, so that a person or another task can use git there. The caller holds the task's lock.
func (w Workspace) FollowMove(ctx context.Context) error {
	if !w.Task().Finished() || !w.Moved() {
		return nil
	}
	return w.reconnect(ctx)
}

// adoptInstalled makes the virtual environments and packages in a folder that has moved run the code in its new place.
func (w Workspace) adoptInstalled() {
	checkout := w.Checkout()
	former := checkout.FormerRoot()
	if former == "" {
		return
	}
	var installed []string
	for _, folder := range w.folders(checkout) {
		for _, name := range folder.Names {
			path := filepath.Join(folder.Path, name)
			if name == "node_modules" || exists(filepath.Join(checkout.Root, path, "pyvenv.cfg")) {
				installed = append(installed, path)
			}
		}
	}
	if _, err := (owncode.Move{From: []string{former}, To: checkout.Root}).Adopt(installed); err != nil {
		w.Warn("what is installed in the worktree may still run the code in " + former + ": " + err.Error())
	}
}
