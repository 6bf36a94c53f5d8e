package worktree

import (
	"context"
	"slices"
	"strings"

	"github.com/coppice/coppice/worktree/internal/git"
)

// A Titled is a commit with the first line of its message.
type Titled struct {
	Commit  CommitID
	Subject string
}

// HasRemote reports whether the repository has anywhere to push to.
func (r Repo) HasRemote(ctx context.Context) (bool, error) {
	remotes, err := r.Shared().Git().Line(ctx, "remote")
	return remotes != "", err
}

// Unpushed returns the commits of tip that no remote-tracking branch and no excluded commit has, newest first.
func (r Repo) Unpushed(ctx context.Context, tip CommitID, excluded ...CommitID) (commits []Titled, err error) {
	args := []string{"rev-list", "--no-commit-header", "--encoding=UTF-8", "--format=%H %s", string(tip), "--not", "--remotes"}
	out, _, err := r.Shared().Git().Capture(ctx, slices.Concat(args, nonEmpty[string](excluded), []string{"--"})...)
	for line := range strings.Lines(out) {
		commit, subject, _ := strings.Cut(strings.TrimSuffix(line, "\n"), " ")
		commits = append(commits, Titled{CommitID(commit), subject})
	}
	return commits, err
}

// WrittenOffBranches returns each version of a file that the commits of tip write, leaving out the commits that a
// branch of the user's, or an excluded commit, has.
func (r Repo) WrittenOffBranches(ctx context.Context, tip CommitID, excluded ...CommitID) ([]Change, error) {
	args := []string{"log", "--format=", "--raw", "-z", "--no-abbrev", "-M", "--root", "--diff-merges=first-parent",
		"--diff-filter=AMRT", "--no-show-signature", "--no-color", string(tip), "--not", "--branches", "--remotes"}
	out, _, err := r.Shared().Git().Capture(ctx, slices.Concat(args, nonEmpty[string](excluded), []string{"--"})...)
	if err != nil {
		return nil, err
	}
	return parseRaw(git.Split(out))
}
