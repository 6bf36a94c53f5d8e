package workspace

import (
	"context"
	"fmt"
	"os"
	"path"
	"slices"

	"github.com/coppice/coppice/runner/internal/backend"
	"github.com/coppice/coppice/runner/internal/config"
	"github.com/coppice/coppice/runner/internal/project"
	"github.com/coppice/coppice/runner/text"
	"github.com/coppice/coppice/worktree"
	"github.com/coppice/coppice/worktree/snapshot"
)

// prepare gives a new checkout what it needs to run its own code: submodules, included files, caches, the checkout
// hook and setup. It returns the included paths, which may enter no tree, and whether it may have written anything.
func (w Workspace) prepare(ctx context.Context, checkout worktree.Repo) (private []string, wrote bool, err error) {
	p, err := w.project()
	if err != nil {
		return nil, false, err
	}
	if err := p.Trusted(p.Setup); err != nil {
		return nil, false, err
	}
	w.tearDown(ctx, checkout) // something else may have deleted an earlier folder at this path
	warnings, err := checkout.CloneSubmodules(ctx, w.repo)
	if w.Warn(warnings...); err != nil {
		return nil, false, err
	}
	patterns, err := p.Includes()
	if err != nil {
		return nil, false, fmt.Errorf("%s: %w", project.IncludeName, err)
	}
	included, wrote, err := w.bringFiles(ctx, checkout, p, patterns)
	if err != nil {
		return nil, false, err
	}
	hook, err := p.Checkout.CheckoutHook(ctx)
	if err != nil {
		return nil, false, err
	}
	runs := p.Setup != "" || hook.Exists()
	if runs || len(patterns) > 0 || w.worktree().HasSetup {
		if err := w.runSetup(ctx, checkout, p, hook, setupNote{Includes: patterns}); err != nil {
			return nil, false, err
		}
	}
	private = slices.Concat(included, rawPaths(w.worktree().Included))
	return private, wrote || runs || len(private) > 0 || exists(checkout.Abs(".gitmodules")), nil
}

// bringFiles gives a new checkout the files that its tree lacks, and leads its links to itself.
func (w Workspace) bringFiles(
	ctx context.Context, checkout worktree.Repo, p project.Project, patterns []byte,
) (included []string, wrote bool, err error) {
	folders, agentFiles := w.foldersAndMissingAgentFiles(p.Checkout, checkout)
	dependencies, relinked, err := w.relink(ctx, checkout, folders)
	if err != nil {
		return nil, false, err
	}
	copied, err := w.include(ctx, snapshot.CopyRequest{From: p.Checkout, To: checkout, Patterns: patterns, Paths: agentFiles})
	if err != nil {
		return nil, false, err
	}
	var cached []string
	if w.isOwn(checkout) { // a check must not pass on what another task built
		cached = w.pool().ReuseCaches(ctx, checkout, p.Cache)
	}
	if len(cached) > 0 {
		w.Emit(backend.Note{Text: "cache folders come from an earlier task"})
	}
	if len(copied.New) > 0 {
		folders = w.folders(checkout) // go.work is often included
	}
	w.linkDependencies(checkout, folders, dependencies)
	return copied.Sources, relinked || len(cached) > 0, w.adopt(ctx, checkout, slices.Concat(copied.New, cached))
}

func (w Workspace) include(ctx context.Context, req snapshot.CopyRequest) (snapshot.Copied, error) {
	copied, err := snapshot.CopyIgnored(ctx, req)
	if err != nil {
		return copied, fmt.Errorf("%s: %w", project.IncludeName, err)
	}
	if len(copied.Shared) > 0 {
		w.Warn("these included links lead to folders that cannot be copied, so the task shares those with you: " +
			text.Some(copied.Shared))
	}
	return copied, nil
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
			active := config.Resolve(os.Getenv("VIRTUAL_ENV")) == w.repo.Abs(name) // the task gets a layer over it
			if exists(w.repo.Abs(name)) && !exists(checkout.Abs(name)) && !active {
				w.Warn(fmt.Sprintf("the checkout has %s and the worktree does not; %s",
					name, essential.remedy))
			}
		}
	}
}
