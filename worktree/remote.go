package worktree

import (
	"context"
	"strings"
)

const remotePrefix = "refs/remotes/"

// RemoteBranch returns the remote-tracking branch that a revision names, such as origin/main for origin or for
// @{upstream}. It returns "" for any other revision.
func (r Repo) RemoteBranch(ctx context.Context, revision string) string {
	// git fails in many ways on a bad name.
	ref, _ := r.Git().Lookup(ctx, "rev-parse", "--quiet", "--verify", "--symbolic-full-name", "--end-of-options", revision)
	if name, isRemote := strings.CutPrefix(ref, remotePrefix); isRemote {
		return name
	}
	return ""
}

// TipOf is Tip for the full name of a local or remote-tracking branch.
func (r Repo) TipOf(ctx context.Context, ref string) (Point, error) {
	if !strings.HasPrefix(ref, remotePrefix) {
		return r.Tip(ctx, strings.TrimPrefix(ref, branchPrefix))
	}
	commit, err := r.Shared().Resolve(ctx, ref)
	if err != nil {
		return Point{}, err
	}
	return r.PointAt(ctx, commit)
}

// LocalBranch returns the local branch that stands for a remote-tracking one: that of the same name, or else the
// one that is checked out here if it tracks that. It returns "" if there is none.
func (r Repo) LocalBranch(ctx context.Context, remoteBranch string) (string, error) {
	_, name, _ := strings.Cut(remoteBranch, "/")
	if tip, err := r.Tip(ctx, name); err != nil || tip.Commit != "" {
		return name, err
	}
	if r.RemoteBranch(ctx, "@{upstream}") != remoteBranch {
		return "", ctx.Err()
	}
	return r.Branch(ctx)
}
