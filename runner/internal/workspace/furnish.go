package workspace

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path"
	"path/filepath"
	"slices"

	"github.com/coppice/coppice/runner/internal/backend"
	"github.com/coppice/coppice/runner/internal/project"
	"github.com/coppice/coppice/runner/internal/text"
	"github.com/coppice/coppice/runner/task"
	"github.com/coppice/coppice/worktree"
)

// Restore makes sure that the worktree is on disk with the task's latest work,
// and saves the record.
func (w Workspace) Restore(ctx context.Context) (warnings []string, err error) {
	wt := w.record.Worktree
	if w.Present() {
		_, err := w.Capture(ctx)
		return nil, err
	}
	if exists(wt.Path) {
		if warnings, err = w.Remove(ctx); err != nil {
			return warnings, err
		}
	}
	// Until it is whole, the folder must not be mistaken for the task's work.
	wt.Ready = false
	if err := w.store.Save(w.record); err != nil {
		return warnings, err
	}
	checkout, bare, err := w.pool().Add(ctx, wt.Path, wt.Work)
	if err != nil {
		return warnings, fmt.Errorf("make the worktree: %w", err)
	}
	more, err := w.handOut(ctx, checkout, bare)
	if warnings = append(warnings, more...); err != nil {
		return warnings, errors.Join(err, w.dispose(context.WithoutCancel(ctx), checkout, nil))
	}
	wt.Ready, wt.HandedOut = true, true
	if err := w.store.Save(w.record); err != nil {
		return warnings, err
	}
	return warnings, w.putBack()
}

// putBack empties the attic into the worktree. Every capture calls it first, in
// case a restore was cut short.
func (w Workspace) putBack() error {
	wt := w.record.Worktree
	if len(wt.Kept) == 0 {
		return nil
	}
	if err := w.Checkout().PutBack(rawPaths(wt.Kept), w.attic()); err != nil {
		return err
	}
	wt.Kept = nil
	return w.store.Save(w.record)
}

// handOut furnishes a new checkout of the task's work, takes its baseline, and
// puts HEAD where the agent left it.
func (w Workspace) handOut(ctx context.Context, checkout worktree.Repo, bare *worktree.Files) (warnings []string, err error) {
	wt := w.record.Worktree
	files, warnings, err := w.furnish(ctx, checkout, bare)
	if err != nil {
		return warnings, err
	}
	defer files.Close()
	switch {
	case files.Tree == wt.Work.Tree:
	case wt.HandedOut:
		// The work has what setup changed the first time, and the agent's edits to that.
		err = files.Apply(ctx, wt.Work.Tree)
	default:
		var base worktree.Point
		if base, err = w.repo.Record(ctx, files.Tree, "What setup changed", wt.Base.Commit); err == nil {
			wt.Base, wt.Pending, wt.Work, wt.Head = base, base, base, base.Commit
		}
	}
	if err != nil {
		return warnings, err
	}
	wt.Private, wt.Synced.Unwritten = storedPaths(files.Private), false
	if _, err := files.SaveBaseline(ctx, w.baselineDir()); err != nil {
		return warnings, err
	}
	if files.Head != wt.Head {
		if err := checkout.SetHead(ctx, wt.Head); err != nil {
			return warnings, err
		}
	}
	if !wt.HandedOut && !w.record.Turn().ReadOnly {
		warnings = append(warnings, w.missingEssentials(checkout)...)
	}
	warning, err := w.attachBranch(context.WithoutCancel(ctx), checkout)
	return append(warnings, warning...), err
}

// furnish gives a new checkout what it needs to run: submodules, included files,
// caches and setup. It returns the files as they are after that, which is bare, a snapshot
// from before that may be nil, if there was nothing to add.
func (w Workspace) furnish(ctx context.Context, checkout worktree.Repo, bare *worktree.Files) (files *worktree.Files, warnings []string, err error) {
	defer func() {
		if bare != nil && bare != files {
			bare.Close()
		}
	}()
	p, err := project.Load(w.store, w.repo)
	if err == nil {
		err = p.Trusted(p.Setup)
	}
	if err != nil {
		return nil, nil, err
	}
	if warnings, err = checkout.CloneSubmodules(ctx, w.repo); err != nil {
		return nil, warnings, err
	}
	var included []string
	patterns, err := p.Includes()
	if len(patterns) > 0 {
		included, err = p.Checkout.CopyIgnored(ctx, patterns, checkout)
	}
	if err != nil {
		return nil, warnings, fmt.Errorf("%s: %w", project.IncludeName, err)
	}
	// A check must not pass on what another task built.
	cached := checkout.Root == w.record.Worktree.Path && w.pool().Unshelve(ctx, checkout, p.Cache)
	if cached {
		w.Emit(backend.Note{Text: "cache folders come from an earlier task"})
	}
	if p.Setup != "" {
		// Once a confined agent has had the files, setup may run scripts that it wrote.
		var writable []string
		if limits := w.record.Turn().Writable; limits != nil && w.record.Worktree.HandedOut {
			writable = slices.Concat(limits, checkout.CommitPlaces())
		}
		ran, err := w.shell(ctx, "Setup", p.Setup, checkout, checkout.Root, writable)
		if err != nil {
			return nil, warnings, err
		} else if !ran.Passed {
			return nil, warnings, &SetupError{ran}
		}
	}
	private := slices.Concat(included, rawPaths(w.record.Worktree.Private))
	if bare != nil && p.Setup == "" && !cached && len(private) == 0 && !exists(filepath.Join(checkout.Root, ".gitmodules")) {
		return bare, warnings, nil
	}
	files, err = checkout.Files(ctx, private...)
	return files, warnings, err
}

// A SetupError is a setup command that failed.
type SetupError struct{ Ran *task.Verify }

func (e *SetupError) Error() string {
	return fmt.Sprintf("the setup command of %s failed: %s\n%s", project.ConfigName, text.Line(e.Ran.Command, 200), text.Tail(e.Ran.OutputTail, 2000))
}

// Release takes the worktree off a branch that is about to be moved under it.
func (w Workspace) Release(ctx context.Context, branch string) error {
	if checkout := w.Checkout(); checkout.Exists() {
		if own, err := checkout.Branch(ctx); err != nil || own == branch {
			return cmp.Or(err, checkout.Detach(ctx, w.record.Worktree.Head))
		}
	}
	return nil
}

// attachBranch comes last, so that a start that fails leaves no branch.
func (w Workspace) attachBranch(ctx context.Context, checkout worktree.Repo) (warnings []string, err error) {
	wt := w.record.Worktree
	if wt.Branch == "" {
		return nil, nil
	}
	if !wt.HandedOut {
		if wt.Carries() {
			warnings = append(warnings, fmt.Sprintf("%s starts with a commit of uncommitted work; do not push it before merge_task with the strategy branch has rewritten it", wt.Branch))
		}
		return warnings, checkout.Attach(ctx, wt.Branch, wt.Head, true)
	}
	tip, err := w.repo.Tip(ctx, wt.Branch)
	if err != nil {
		return nil, err
	}
	holder, err := w.repo.Holder(ctx, wt.Branch)
	if err != nil || tip != wt.Head || holder.Root != "" {
		return []string{fmt.Sprintf("%s has moved on or is checked out elsewhere, so the worktree is on a detached HEAD", wt.Branch)}, err
	}
	return nil, checkout.Attach(ctx, wt.Branch, wt.Head, false)
}

// missingEssentials names what most projects cannot run without.
func (w Workspace) missingEssentials(checkout worktree.Repo) (warnings []string) {
	if w.repo.Root == "" {
		return nil
	}
	const install = "have setup in " + project.ConfigName + " install it"
	for _, essential := range [][2]string{
		{".env", "list it in " + project.IncludeName},
		{"node_modules", install + ", or list it in " + project.IncludeName},
		{".venv", install},
	} {
		for _, name := range slices.Compact([]string{essential[0], path.Join(w.record.Subdir, essential[0])}) {
			if exists(filepath.Join(w.repo.Root, name)) && !exists(filepath.Join(checkout.Root, name)) {
				warnings = append(warnings, fmt.Sprintf("the checkout has %s and the worktree does not; %s", name, essential[1]))
			}
		}
	}
	return warnings
}

func exists(path string) bool {
	_, err := os.Lstat(path)
	return err == nil
}
