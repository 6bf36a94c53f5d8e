package worktree

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/go-git/go-git/v5/plumbing"

	"github.com/coppice/coppice/worktree/internal/git"
	"github.com/coppice/coppice/worktree/internal/objects"
)

const ownEmail = "coppice@localhost"

var ownIdentity = []string{
	"GIT_AUTHOR_NAME=Coppice", "GIT_AUTHOR_EMAIL=" + ownEmail,
	"GIT_COMMITTER_NAME=Coppice", "GIT_COMMITTER_EMAIL=" + ownEmail,
}

// ownSignature is Coppice's name and the time, as a commit and a reflog have them.
func ownSignature() string {
	now := time.Now()
	return fmt.Sprintf("Coppice <%s> %d %s", ownEmail, now.Unix(), now.Format("-0700"))
}

// InternalCommit wraps a tree in a commit for Coppice's own use. It is unsigned and by Coppice, so it needs no
// identity and runs no signer. Empty and repeated parents are left out.
func (r Repo) InternalCommit(ctx context.Context, tree TreeID, message string, parents ...CommitID) (Point, error) {
	reader := r.Reader(ctx)
	defer reader.Close()
	content, found := "tree "+string(tree)+"\n", reader.has(string(tree))
	for i, parent := range parents {
		if parent != "" && !slices.Contains(parents[:i], parent) {
			content, found = content+"parent "+string(parent)+"\n", found && reader.has(string(parent))
		}
	}
	if !found {
		return Author{git: r.Git().Env(ownIdentity...)}.Commit(ctx, tree, message, parents...)
	}
	by := ownSignature()
	content += fmt.Sprintf("author %s\ncommitter %s\n\n%s\n", by, by, message)
	commit, err := reader.archived.Write(objects.Object{Kind: plumbing.CommitObject, Content: []byte(content)}, len(tree))
	return Point{Commit: CommitID(commit), Tree: tree}, err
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
	encoding commitEncoding
	// names has variables for git that say who commits. They are UTF-8, and converted with the message.
	names []string
}

// Author reads how the user commits in this checkout.
func (r Repo) Author(ctx context.Context) (Author, error) {
	a := Author{git: r.Git()}
	settings, err := a.git.Lookup(ctx, "config", "-z", "--type=bool-or-str", "--get-regexp",
		`^(commit\.gpgsign|i18n\.commitencoding)$`)
	if err != nil {
		return a, err
	}
	for _, setting := range git.Split(settings) {
		if key, value, _ := strings.Cut(setting, "\n"); key == "commit.gpgsign" {
			a.Signs = value != "false"
		} else {
			a.encoding = encodingNamed(value)
		}
	}
	if a.git.Run(ctx, "var", "GIT_COMMITTER_IDENT") != nil {
		a.Anonymous, a.git = true, a.git.Env(ownIdentity...)
	}
	if a.encoding.Encoding != nil {
		a.names, err = a.readNames(ctx)
	}
	return a, err
}

func (a Author) readNames(ctx context.Context) (names []string, err error) {
	for _, role := range []string{"GIT_AUTHOR", "GIT_COMMITTER"} {
		identity, err := a.git.Line(ctx, "var", role+"_IDENT")
		if err != nil {
			return nil, err
		}
		name, _, _ := strings.Cut(identity, " <")
		names = append(names, role+"_NAME="+a.encoding.decode(name))
	}
	return names, nil
}

// Commit makes a commit and moves no ref. Empty and repeated parents are left out. The message is UTF-8, and the
// commit is in the user's encoding unless that cannot hold the message and the names.
func (a Author) Commit(ctx context.Context, tree TreeID, message string, parents ...CommitID) (Point, error) {
	if texts, fits := a.encoding.encodeAll(append([]string{message}, a.names...)); fits && a.encoding.Encoding != nil {
		inEncoding := a
		inEncoding.git = a.git.Config("i18n.commitEncoding=" + a.encoding.name).Env(texts[1:]...)
		point, err := inEncoding.commitTree(ctx, tree, texts[0], parents)
		if err != nil {
			return point, err
		}
		// git's own tables may lack a character, or the whole encoding.
		read, err := a.git.Line(ctx, "rev-list", "-1", "--no-commit-header", "--encoding=UTF-8", "--format=%B",
			string(point.Commit))
		if err != nil || strings.TrimSpace(read) == strings.TrimSpace(message) {
			return point, err
		}
	}
	a.git = a.git.Config("i18n.commitEncoding=UTF-8").Env(a.names...)
	return a.commitTree(ctx, tree, message, parents)
}

func (a Author) commitTree(ctx context.Context, tree TreeID, message string, parents []CommitID) (Point, error) {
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
