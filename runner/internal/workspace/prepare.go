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

// prepare gives a new checkout what it needs to run: submodules, included files,
// caches and setup. It returns the files as they are after that. bare is a snapshot
// from before, or nil; it is returned if there was nothing to add, and else closed.
func (w Workspace) prepare(
	ctx context.Context, checkout worktree.Repo, bare *snapshot.Files,
) (files *snapshot.Files, err error) {
	defer func() {
		if bare != nil && bare != files {
			bare.Close()
		}
	}()
	p, err := project.Load(w.store, w.repo)
	if err != nil {
		return nil, err
	}
	if err := p.Trusted(p.Setup); err != nil {
		return nil, err
	}
	warnings, err := checkout.CloneSubmodules(ctx, w.repo)
	if w.Warn(warnings...); err != nil {
		return nil, err
	}
	var included []string
	patterns, err := p.Includes()
	if len(patterns) > 0 {
		included, err = snapshot.CopyIgnored(ctx, snapshot.CopyRequest{From: p.Checkout, To: checkout, Patterns: patterns})
	}
	if err != nil {
		return nil, fmt.Errorf("%s: %w", project.IncludeName, err)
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
			return nil, err
		}
		if !ran.Passed {
			return nil, &SetupError{ran}
		}
	}
	private := slices.Concat(included, rawPaths(w.worktree().Included))
	if bare != nil && p.Setup == "" && !cached && len(private) == 0 && !exists(checkout.Abs(".gitmodules")) {
		return bare, nil
	}
	return snapshot.ReadFiles(ctx, checkout, private...)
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
