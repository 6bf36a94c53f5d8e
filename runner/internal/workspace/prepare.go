package workspace

import (
	"context"
	"fmt"
	"path"
	"path/filepath"
	"slices"

	"github.com/coppice/coppice/runner/internal/backend"
	"github.com/coppice/coppice/runner/internal/project"
	"github.com/coppice/coppice/runner/task"
	"github.com/coppice/coppice/runner/text"
	"github.com/coppice/coppice/worktree"
	"github.com/coppice/coppice/worktree/snapshot"
)

// prepare gives a new checkout what it needs to run: submodules, included files, caches and setup. It returns
// the included paths, which may enter no tree, and whether it may have written anything.
func (w Workspace) prepare(ctx context.Context, checkout worktree.Repo) (private []string, wrote bool, err error) {
	p, err := project.Load(w.store, w.repo)
	if err != nil {
		return nil, false, err
	}
	if err := p.Trusted(p.Setup); err != nil {
		return nil, false, err
	}
	warnings, err := checkout.CloneSubmodules(ctx, w.repo)
	if w.Warn(warnings...); err != nil {
		return nil, false, err
	}
	var included []string
	patterns, err := p.Includes()
	if len(patterns) > 0 {
		included, err = snapshot.CopyIgnored(ctx, snapshot.CopyRequest{From: p.Checkout, To: checkout, Patterns: patterns})
	}
	if err != nil {
		return nil, false, fmt.Errorf("%s: %w", project.IncludeName, err)
	}
	// A check must not pass on what another task built.
	cached := checkout.Root == w.worktree().Path && w.pool().ReuseCaches(ctx, checkout, p.Cache)
	if cached {
		w.Emit(backend.Note{Text: "cache folders come from an earlier task"})
	}
	if p.Setup != "" {
		// Once a confined agent has had the files, setup may run scripts that it wrote.
		var writable []string
		if limits := w.Task().Rules().Writable; limits != nil && w.worktree().BaseFinal {
			writable = slices.Concat(limits, checkout.WritablePaths())
		}
		ran, err := w.shell(ctx, shellStep{"Setup", p.Setup, checkout, checkout.Root, writable})
		if err != nil {
			return nil, false, err
		}
		if !ran.Passed {
			return nil, false, &SetupError{ran}
		}
	}
	private = slices.Concat(included, rawPaths(w.worktree().Included))
	return private, p.Setup != "" || cached || len(private) > 0 || exists(checkout.Abs(".gitmodules")), nil
}

// A SetupError is a setup command that failed.
type SetupError struct{ Ran *task.Verify }

func (e *SetupError) Error() string {
	return fmt.Sprintf("the setup command of %s failed: %s\n%s",
		project.ConfigName, text.Line(e.Ran.Command, 200), text.Tail(e.Ran.OutputTail, 2000))
}

// warnOfMissingEssentials names what most projects cannot run without.
func (w Workspace) warnOfMissingEssentials(checkout worktree.Repo) {
	if w.repo.Root == "" {
		return
	}
	const install = "have setup in " + project.ConfigName + " install it"
	for _, essential := range []struct{ name, remedy string }{
		{".env", "list it in " + project.IncludeName},
		{"node_modules", install + ", or list it in " + project.IncludeName},
		{".venv", install},
	} {
		for _, name := range slices.Compact([]string{essential.name, path.Join(w.Task().Subdir, essential.name)}) {
			if exists(filepath.Join(w.repo.Root, name)) && !exists(filepath.Join(checkout.Root, name)) {
				w.Warn(fmt.Sprintf("the checkout has %s and the worktree does not; %s",
					name, essential.remedy))
			}
		}
	}
}

// updateSetup runs a setup that was added or changed after the folder was made.
func (w Workspace) updateSetup(context.Context) error { return nil }

// tearDown undoes what setup did outside a checkout that is about to be removed.
func (w Workspace) tearDown(context.Context, worktree.Repo) {}
