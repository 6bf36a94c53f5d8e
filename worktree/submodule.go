package worktree

import (
	"context"
	"fmt"
	"os"
	"strings"

	"github.com/coppice/coppice/worktree/internal/disk"
	"github.com/coppice/coppice/worktree/internal/git"
)

// CloneSubmodules fills r's submodules from those that source has checked out, and warns of what it could not
// bring along. It does not use git submodule update, which would use the network and write to the shared config.
func (r Repo) CloneSubmodules(ctx context.Context, source Repo) (warnings []string, err error) {
	if !disk.Exists(r.Abs(".gitmodules")) || !source.Exists() {
		return nil, nil
	}
	entries, err := r.Git().Fields(ctx, "ls-files", "-z", "--stage")
	if err != nil {
		return nil, err
	}
	for _, entry := range entries {
		about, path, _ := strings.Cut(entry, "\t")
		if !strings.HasPrefix(about, git.GitlinkMode) || !disk.Exists(r.Abs(path)) {
			continue
		}
		commit := CommitID(strings.Fields(about)[1])
		local, checkedOut := source.OpenNested(ctx, path)
		if !checkedOut {
			continue
		}
		if !source.SubmoduleHas(ctx, path, commit) {
			warnings = append(warnings,
				fmt.Sprintf("the submodule %q was not cloned from your copy, which lacks the commit %.12s", path, commit))
			continue
		}
		more, err := local.cloneTo(ctx, r.Abs(path), commit)
		if err != nil {
			return nil, fmt.Errorf("submodule %q: %w", path, err)
		}
		warnings = append(warnings, more...)
		if edits, _ := local.Git().Line(ctx, "status", "--porcelain", "--ignore-submodules"); edits != "" {
			warnings = append(warnings,
				fmt.Sprintf("uncommitted changes inside the submodule %q are not in the worktree", path))
		}
	}
	return warnings, nil
}

func (r Repo) cloneTo(ctx context.Context, dir string, commit CommitID) (warnings []string, err error) {
	// A clone from a path hard-links the objects, so it is quick and does not depend on its source.
	offline := []string{"GIT_ALLOW_PROTOCOL=file", "GIT_NO_LAZY_FETCH=1"}
	if err := git.In(os.TempDir()).Env(offline...).Run(ctx,
		"clone", "--quiet", "--no-checkout", "--template=", "--origin=origin", "--", r.GitDir, dir); err != nil {
		return nil, err
	}
	clone, err := Open(ctx, dir, r.StateDir)
	if err != nil {
		return nil, err
	}
	if err := clone.Direct().Env(offline...).Run(ctx, "checkout", "--quiet", "--detach", string(commit), "--"); err != nil {
		return nil, err
	}
	// origin now names the user's copy, which a push must not reach.
	url, err := r.Git().Lookup(ctx, "config", "remote.origin.url")
	if err != nil {
		return nil, err
	}
	repoint := []string{"remote", "set-url", "--", "origin", url}
	if url == "" {
		repoint = []string{"remote", "remove", "origin"}
	}
	if err := clone.Direct().Run(ctx, repoint...); err != nil {
		return nil, err
	}
	clone.nested = true
	return clone.CloneSubmodules(ctx, r)
}

// SubmoduleHas reports whether the submodule at path is checked out and has commit.
func (r Repo) SubmoduleHas(ctx context.Context, path string, commit CommitID) bool {
	if !r.Exists() {
		return false
	}
	nested, ok := r.OpenNested(ctx, path)
	return ok &&
		nested.Git().Env("GIT_ALLOW_PROTOCOL=file").Run(ctx, "cat-file", "-e", string(commit)+"^{commit}") == nil
}

// OpenNested returns the repository whose top folder is path, if there is one.
func (r Repo) OpenNested(ctx context.Context, path string) (Repo, bool) {
	if _, err := r.Lstat(path + "/.git"); err != nil {
		return Repo{}, false
	}
	nested, err := Open(ctx, r.Abs(path), r.StateDir)
	nested.nested = true
	return nested, err == nil && nested.Root == r.Abs(path)
}
