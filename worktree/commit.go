package worktree

import (
	"context"
	"slices"

	"github.com/coppice/coppice/worktree/internal/git"
)

const (
	ownEmail = "coppice@localhost"
	signed   = "--gpg-sign"
	unsigned = "--no-gpg-sign"
)

var ownIdentity = []string{
	"GIT_AUTHOR_NAME=Coppice", "GIT_AUTHOR_EMAIL=" + ownEmail,
	"GIT_COMMITTER_NAME=Coppice", "GIT_COMMITTER_EMAIL=" + ownEmail,
}

// Record wraps a tree in a bookkeeping commit: unsigned, and by Coppice, so that
// it needs no identity. Empty and repeated parents are left out.
func (r Repo) Record(ctx context.Context, tree, message string, parents ...string) (Point, error) {
	commit, err := commitTree(ctx, r.git().Env(ownIdentity...), tree, message, parents, unsigned)
	return Point{Commit: commit, Tree: tree}, err
}

// An Author makes commits as the user would: with their identity, and signed if
// they sign.
type Author struct {
	// Anonymous is set where git knows no identity, and Coppice's own stands in.
	Anonymous bool

	git  git.Git
	sign string
}

// Author reads how the user commits in this checkout.
func (r Repo) Author(ctx context.Context) (Author, error) {
	a := Author{git: r.git(), sign: unsigned}
	signs, err := a.git.Lookup(ctx, "config", "--type=bool", "commit.gpgSign")
	if signs == "true" {
		a.sign = signed
	}
	if a.git.Run(ctx, "var", "GIT_COMMITTER_IDENT") != nil {
		a.Anonymous, a.git = true, a.git.Env(ownIdentity...)
	}
	return a, err
}

// Commit makes a commit and moves no ref. An empty parent is left out.
func (a Author) Commit(ctx context.Context, tree, message string, parents ...string) (Point, error) {
	commit, err := commitTree(ctx, a.git, tree, message, parents, a.sign)
	return Point{Commit: commit, Tree: tree}, err
}

func commitTree(ctx context.Context, g git.Git, tree, message string, parents []string, sign string) (string, error) {
	args := []string{"commit-tree", sign}
	for _, parent := range parents {
		if parent != "" && !slices.Contains(args, parent) {
			args = append(args, "-p", parent)
		}
	}
	return g.Stdin(message+"\n").Line(ctx, append(args, tree)...)
}
