package workspace

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"github.com/coppice/coppice/runner/internal/config"
	"github.com/coppice/coppice/runner/text"
	"github.com/coppice/coppice/worktree/snapshot"
)

// No snapshot holds a file such as .env, and a turn in place can overwrite the user's only copy. So such files are
// copied before the turn, and the copies of those that changed stay with the task.

// CopiesDir is the folder for the earlier versions of what a turn in place changed outside its snapshots.
func (w Workspace) CopiesDir(turn int) string {
	return w.store.File(w.Task().ID, fmt.Sprint("before-turn-", turn))
}

func (w Workspace) copies() snapshot.Copies {
	root := w.Task().Cwd
	if w.Task().Repo != nil {
		root = w.repo.Root
	}
	return snapshot.Copies{Root: root, Dir: w.CopiesDir(len(w.Task().Turns))}
}

// saveCopies copies what a snapshot of the user's checkout leaves out.
func (w Workspace) saveCopies(ctx context.Context, files *snapshot.Files) error {
	home, inside := config.Within(w.repo.Root, w.store.Config.Home)
	// In a state folder that git does not ignore, the copies could enter a snapshot or a commit.
	if w.Task().Turn().ReadOnly || inside && !files.Ignores(filepath.ToSlash(home)) {
		return nil
	}
	paths, err := w.pathsToCopy(ctx, files)
	if err != nil {
		return err
	}
	p, _ := w.project() // with faulty settings, the caches are copied too
	return w.copies().Save(ctx, paths, slices.Concat(p.Cache, w.stateFolders()))
}

// pathsToCopy is all that is outside the snapshot. In a repository of dotfiles, it is at most the task's own folder.
func (w Workspace) pathsToCopy(ctx context.Context, files *snapshot.Files) ([]string, error) {
	if !holdsHome(w.repo.Root) {
		return files.OutsideTree(ctx)
	}
	if subdir := w.Task().Subdir; !holdsHome(w.Task().Cwd) && files.Ignores(subdir) {
		return []string{subdir}, nil
	}
	return nil, nil
}

// SaveCopiesOutsideGit copies the files of a task's folder that is in no checkout.
func (w Workspace) SaveCopiesOutsideGit(ctx context.Context) error {
	if holdsHome(w.Task().Cwd) || w.Task().Turn().ReadOnly {
		return nil
	}
	entries, err := os.ReadDir(w.Task().Cwd)
	if err != nil {
		return err
	}
	var paths []string
	for _, entry := range entries {
		paths = append(paths, entry.Name())
	}
	return w.copies().Save(ctx, paths, w.stateFolders())
}

// holdsHome spots a folder that is no project: it has the user's keys, and other programs change it all the time.
func holdsHome(dir string) bool {
	_, holds := config.Within(dir, config.Resolve(config.ExpandHome("~")))
	return holds
}

// stateFolders lists Coppice's own folders among those that are copied.
func (w Workspace) stateFolders() (folders []string) {
	for _, dir := range []string{w.store.Config.Home, w.store.Config.Transcripts} {
		if path, inside := config.Within(w.copies().Root, dir); inside {
			folders = append(folders, filepath.ToSlash(path))
		}
	}
	return folders
}

// KeepChangedCopies deletes the copies that are not needed, and says where the others are.
func (w Workspace) KeepChangedCopies() {
	copies := w.copies()
	kept, lost, err := copies.KeepChanged()
	if err != nil {
		w.Warn(fmt.Sprintf("could not tell which of the copies in %s are of changed files: %v",
			copies.Dir, err))
	}
	if len(kept) > 0 {
		w.Warn(fmt.Sprintf("these files, which no snapshot holds, changed during the turn, and their earlier versions "+
			"are in %s: %s", copies.Dir, text.Some(kept)))
	}
	if len(lost) > 0 {
		w.Warn("these files changed during the turn, and have no copy, since they were too large, too many or unreadable: " + text.Some(lost))
	}
}
