package worktree

import (
	"context"
	"fmt"
	"os"
	"strings"

	"github.com/coppice/coppice/worktree/internal/git"
)

// CloneSubmodules fills r's submodules from those that source has checked out, and
// returns what a user should know about the rest. It clones them itself, since
// git submodule update would use the network and write to the shared config.
func (r Repo) CloneSubmodules(ctx context.Context, source Repo) (warnings []string, err error) {
	if !exists(r.abs(".gitmodules")) || !source.Exists() {
		return nil, nil
	}
	entries, err := r.git().Fields(ctx, "ls-files", "-z", "--stage")
	if err != nil {
		return nil, err
	}
	for _, entry := range entries {
		about, path, _ := strings.Cut(entry, "\t")
		if !strings.HasPrefix(about, gitlinkMode) || !exists(r.abs(path)) {
			continue
		}
		commit := strings.Fields(about)[1]
		local, checkedOut := source.openNested(ctx, path)
		if !checkedOut {
			continue
		}
		if !source.SubmoduleHas(ctx, path, commit) {
			warnings = append(warnings, fmt.Sprintf("the submodule %q was not cloned from your copy, which lacks the commit %.12s", path, commit))
			continue
		}
		more, err := local.cloneTo(ctx, r.abs(path), commit)
		if err != nil {
			return nil, fmt.Errorf("submodule %q: %w", path, err)
		}
		warnings = append(warnings, more...)
		if edits, _ := local.git().Line(ctx, "status", "--porcelain", "--ignore-submodules"); edits != "" {
			warnings = append(warnings, fmt.Sprintf("uncommitted changes inside the submodule %q are not in the worktree", path))
		}
	}
	return warnings, nil
}

func (r Repo) cloneTo(ctx context.Context, dir, commit string) (warnings []string, err error) {
	// A clone from a path links the objects, so it is quick and stands alone.
	offline := []string{"GIT_ALLOW_PROTOCOL=file", "GIT_NO_LAZY_FETCH=1"}
	if err := git.In(os.TempDir()).Env(offline...).Run(ctx, "clone", "--quiet", "--no-checkout", "--template=", "--origin=origin", "--", r.GitDir, dir); err != nil {
		return nil, err
	}
	clone, err := Open(ctx, dir, r.StateDir)
	if err != nil {
		return nil, err
	}
	if err := clone.git().Env(offline...).Run(ctx, "checkout", "--quiet", "--detach", commit, "--"); err != nil {
		return nil, err
	}
	// Left as it is, origin would let a push reach the user's copy.
	url, err := r.git().Lookup(ctx, "config", "remote.origin.url")
	if err != nil {
		return nil, err
	}
	repoint := []string{"remote", "set-url", "--", "origin", url}
	if url == "" {
		repoint = []string{"remote", "remove", "origin"}
	}
	if err := clone.git().Run(ctx, repoint...); err != nil {
		return nil, err
	}
	return clone.CloneSubmodules(ctx, r)
}

// SubmoduleHas reports whether the submodule at path is checked out and has commit.
func (r Repo) SubmoduleHas(ctx context.Context, path, commit string) bool {
	if !r.Exists() {
		return false
	}
	nested, ok := r.openNested(ctx, path)
	return ok && nested.git().Env("GIT_ALLOW_PROTOCOL=file").Run(ctx, "cat-file", "-e", commit+"^{commit}") == nil
}
