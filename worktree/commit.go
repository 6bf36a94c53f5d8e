package worktree

import (
	"context"

	"github.com/coppice/coppice/worktree/internal/git"
)

const ownEmail = "coppice@localhost"

var ownIdentity = []string{
	"GIT_AUTHOR_NAME=Coppice", "GIT_AUTHOR_EMAIL=" + ownEmail,
	"GIT_COMMITTER_NAME=Coppice", "GIT_COMMITTER_EMAIL=" + ownEmail,
}

// InternalCommit wraps a tree in a commit for Coppice's own use. It is unsigned and by Coppice, so it needs no
// identity and runs no signer. Empty and repeated parents are left out.
func (r Repo) InternalCommit(ctx context.Context, tree TreeID, message string, parents ...CommitID) (Point, error) {
	return Author{git: r.Git().Env(ownIdentity...)}.Commit(ctx, tree, message, parents...)
}

// CommitIfChanged returns parent if that is a commit with the tree, and else an InternalCommit on top of it.
func (r Repo) CommitIfChanged(ctx context.Context, parent Point, tree TreeID, message string) (Point, error) {
	if parent.Commit != "" && parent.Tree == tree {
		return parent, nil
	}
	return r.InternalCommit(ctx, tree, message, parent.Commit)
}

// An Author makes commits as the user would: with their identity, and signed if
// they sign.
type Author struct {
	// Anonymous is set where git knows no identity, so that commits are by Coppice.
	Anonymous bool
	// Signs is set where commit.gpgSign is on, so that a commit runs the user's signer.
	Signs bool

	git git.Git
	// asAuthor makes a copied commit's author its committer too.
	asAuthor bool
}

// Author reads how the user commits in this checkout.
func (r Repo) Author(ctx context.Context) (Author, error) {
	signs, err := r.Git().Lookup(ctx, "config", "--type=bool", "commit.gpgSign")
	a := Author{Signs: signs == "true", git: r.Git()}
	if a.git.Run(ctx, "var", "GIT_COMMITTER_IDENT") != nil {
		a.Anonymous, a.git = true, a.git.Env(ownIdentity...)
	}
	return a, err
}

// Commit makes a commit and moves no ref. Empty and repeated parents are left out.
func (a Author) Commit(ctx context.Context, tree TreeID, message string, parents ...CommitID) (Point, error) {
	args := []string{"commit-tree", "--no-gpg-sign"}
	if a.Signs {
		args[1] = "--gpg-sign"
	}
	for _, parent := range nonEmpty[string](parents) {
		args = append(args, "-p", parent) // git passes over a repeated parent
	}
	commit, err := a.git.Stdin(message+"\n").Line(ctx, append(args, string(tree))...)
	return Point{Commit: CommitID(commit), Tree: tree}, err
}
