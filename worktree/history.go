package worktree

import (
	"context"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/coppice/coppice/worktree/internal/git"
)

// A Commit is one of an agent's commits.
type Commit struct {
	Point
	Parents []string
	Message string
	// authorship is its author and date, as variables for git.
	authorship []string
}

// History returns the commits on the first-parent line to head that none of the
// excluded commits has, oldest first and without Coppice's own bookkeeping.
func (r Repo) History(ctx context.Context, head string, excluded ...string) ([]Commit, error) {
	const fields = 7
	args := []string{"rev-list", "--reverse", "--first-parent", "--no-commit-header", "--encoding=UTF-8", "--date=raw",
		"--format=%H%x00%T%x00%P%x00%an%x00%ae%x00%ad%x00%B%x00", head, "--not"}
	out, _, err := r.git().Capture(ctx, append(args, slices.DeleteFunc(excluded, func(commit string) bool { return commit == "" })...)...)
	var history []Commit
	for f := range slices.Chunk(git.Split(strings.TrimSuffix(out, "\n")), fields) {
		if len(f) == fields && f[4] != ownEmail {
			history = append(history, Commit{
				Point: Point{Commit: strings.TrimSpace(f[0]), Tree: f[1]}, Parents: strings.Fields(f[2]), Message: strings.TrimSpace(f[6]),
				authorship: []string{"GIT_AUTHOR_NAME=" + f[3], "GIT_AUTHOR_EMAIL=" + f[4], "GIT_AUTHOR_DATE=" + f[5]},
			})
		}
	}
	return history, err
}

// Redo makes c again with another tree and parent, or returns it if both are its own.
func (a Author) Redo(ctx context.Context, c Commit, tree, parent string) (Point, error) {
	if tree == c.Tree && slices.Equal(c.Parents, []string{parent}) && a.sign != signed {
		return c.Point, nil
	}
	a.git = a.git.Env(c.authorship...)
	return a.Commit(ctx, tree, c.Message, parent)
}

// Fork returns the latest commit that both a and b have, or "".
func (r Repo) Fork(ctx context.Context, a, b string) (string, error) {
	return r.git().Lookup(ctx, "merge-base", "--end-of-options", a, b)
}

// RefsWith lists the branches, remote-tracking branches and tags that have commit, by
// their full names.
func (r Repo) RefsWith(ctx context.Context, commit string) ([]string, error) {
	refs, err := r.git().Line(ctx, "for-each-ref", "--format=%(refname)", "--contains="+commit, "refs/heads", "refs/remotes", "refs/tags")
	return strings.FieldsFunc(refs, func(c rune) bool { return c == '\n' }), err
}

// LeftBehind returns the commits that a worktree's HEAD was moved off, by a checkout,
// a reset or an unfinished rebase, and that no branch, no pin of owner and none of
// kept leads to. Only the worktree's reflog has them, and that goes when it does.
func (r Repo) LeftBehind(ctx context.Context, owner string, kept ...string) ([]string, error) {
	if !exists(r.GitDir) {
		return nil, nil
	}
	log, err := r.git().Line(ctx, "log", "--walk-reflogs", "--no-show-signature", "--format=%H %gs", "HEAD", "--")
	if err != nil {
		return nil, err
	}
	var left []string
	for _, rebase := range rebaseDirs {
		if original, err := os.ReadFile(filepath.Join(r.GitDir, rebase, "orig-head")); err == nil {
			if commit, _ := r.Resolve(ctx, strings.TrimSpace(string(original))); commit != "" {
				left = append(left, commit)
			}
		}
	}
	for entries := strings.Split(log, "\n"); len(entries) > 1; entries = entries[1:] {
		to, action, _ := strings.Cut(entries[0], " ")
		from, _, _ := strings.Cut(entries[1], " ")
		if from != to && (strings.HasPrefix(action, "checkout:") || strings.HasPrefix(action, "reset:")) {
			left = append(left, from)
		}
	}
	if len(left) == 0 {
		return nil, nil
	}
	unheld, err := r.git().Line(ctx, slices.Concat([]string{"rev-list"}, left, []string{"--not", "--branches", "--tags", "--remotes", "--glob=" + pinPrefix(owner)}, kept)...)
	return slices.DeleteFunc(sortedUnion(left), func(commit string) bool { return !strings.Contains(unheld, commit) }), err
}
