package workspace

import (
	"context"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/coppice/coppice/runner/internal/agentconfig"
	"github.com/coppice/coppice/runner/internal/owncode"
	"github.com/coppice/coppice/runner/internal/project"
	"github.com/coppice/coppice/runner/text"
	"github.com/coppice/coppice/worktree"
)

// standInsName is the folder that has a worktree's own build folders and virtual environments.
const standInsName = "stand-ins"

// codeMove describes the checkouts whose paths must lead to a worktree of the task's instead.
func (w Workspace) codeMove(checkout worktree.Repo) owncode.Move {
	m := owncode.Move{To: checkout.Root, State: w.store.Config.Home}
	m.Siblings = filepath.Join(filepath.Dir(checkout.Root), "task_")
	tasks := filepath.Dir(w.store.WorktreePath(w.repo, w.Task().ID))
	for _, other := range append(w.repo.CheckoutsOutside(tasks), w.repo) {
		if other.Root != "" && !w.store.IsWorktree(other.Root) && !slices.Contains(m.From, other.Root) {
			m.From = append(m.From, other.Root)
		}
	}
	return m
}

// environment returns what makes a program in dir, a folder of a worktree, run that worktree's code.
func (w Workspace) environment(checkout worktree.Repo, dir string) (owncode.Environment, error) {
	return w.codeMove(checkout).Environment(dir, w.fileFor(checkout, standInsName))
}

func (w Workspace) folders(checkout worktree.Repo) []owncode.Folder {
	return slices.Collect(owncode.Folders(checkout.Root, checkout.Abs(w.Task().Subdir)))
}

// adopt makes files and folders that came from another checkout the worktree's own.
func (w Workspace) adopt(ctx context.Context, checkout worktree.Repo, brought []string) error {
	brought = slices.DeleteFunc(slices.Clone(brought), agentconfig.IsLocal)
	adopted, err := w.codeMove(checkout).Adopt(brought)
	if err != nil {
		return err
	}
	if len(adopted.Dropped) > 0 {
		w.Warn("left out of the worktree, since they are set up to build another checkout: " + text.Some(adopted.Dropped))
	}
	limit := adopted.Built
	// A spare's files are older than the worktree, and a check may use a build folder that Coppice cannot see.
	if made, err := os.Stat(checkout.Abs(".git")); err == nil && !w.isOwn(checkout) && made.ModTime().After(limit) {
		limit = made.ModTime()
	}
	if limit.IsZero() {
		return nil
	}
	return checkout.Touch(ctx, limit.Add(time.Nanosecond))
}

// relink leads the tree's own links to the worktree, where they have the path of another checkout. It returns the
// dependencies that the others lead to.
func (w Workspace) relink(
	ctx context.Context, checkout worktree.Repo, folders []owncode.Folder,
) (outside []owncode.Dependency, changed bool, err error) {
	links, err := checkout.TrackedLinks(ctx)
	if err != nil {
		return nil, false, err
	}
	for _, folder := range folders {
		links = append(links, folder.Links...)
	}
	if len(links) == 0 {
		return nil, false, nil
	}
	m := w.codeMove(checkout)
	for _, link := range sortedUnion(links) {
		moved, err := m.Relink(link)
		if err != nil {
			return nil, false, err
		}
		target, _ := os.Readlink(checkout.Abs(link))
		outside, changed = append(outside, owncode.Outside(link, target)...), changed || moved
	}
	return outside, changed, nil
}

// linkDependencies makes those that lie beside the repository resolve, or warns.
func (w Workspace) linkDependencies(checkout worktree.Repo, folders []owncode.Folder, known []owncode.Dependency) {
	m := owncode.Move{To: checkout.Root}
	for _, folder := range folders {
		known = append(known, m.Dependencies(folder)...)
	}
	if len(known) == 0 {
		return
	}
	p, _ := project.Load(w.store, w.repo) // it finds the checkout even if the settings are faulty
	seen := map[string]bool{}
	for _, d := range known {
		if seen[d.Path] || p.Checkout.Root == "" || strings.Contains(p.Setup, d.Path) {
			continue
		}
		seen[d.Path] = true
		if warning := m.Link(p.Checkout.Root, d); warning != "" {
			w.Warn(warning)
		}
	}
}
