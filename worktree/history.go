package worktree

import (
	"context"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/coppice/coppice/worktree/internal/disk"
	"github.com/coppice/coppice/worktree/internal/git"
	"github.com/coppice/coppice/worktree/internal/pathset"
)

// A Commit is one of an agent's commits.
type Commit struct {
	Point
	Parents []CommitID
	Message string
	// authorship is its author and date, as variables for git.
	authorship []string
	// mislabelled says that the commit is UTF-8 under the name of another encoding. The text here is repaired.
	mislabelled bool
}

// History returns the commits on the first-parent line to head that none of the excluded commits has, oldest
// first. It leaves out those that InternalCommit made.
func (r Repo) History(ctx context.Context, head CommitID, excluded ...CommitID) ([]Commit, error) {
	const fields = 8
	args := []string{"rev-list", "--reverse", "--first-parent", "--no-commit-header", "--encoding=UTF-8", "--date=raw",
		"--format=%H%x00%T%x00%P%x00%an%x00%ae%x00%ad%x00%B%x00%e%x00", string(head), "--not"}
	out, _, err := r.Git().Capture(ctx, append(args, nonEmpty[string](excluded)...)...)
	var history []Commit
	for f := range slices.Chunk(git.Split(strings.TrimSuffix(out, "\n")), fields) {
		if len(f) == fields && f[4] != ownEmail {
			labelled := encodingNamed(f[7])
			name, message := labelled.repair(f[3]), labelled.repair(f[6])
			history = append(history, Commit{
				Point:   Point{Commit: CommitID(strings.TrimSpace(f[0])), Tree: TreeID(f[1])},
				Parents: nonEmpty[CommitID](strings.Fields(f[2])), Message: strings.TrimSpace(message),
				authorship:  []string{"GIT_AUTHOR_NAME=" + name, "GIT_AUTHOR_EMAIL=" + f[4], "GIT_AUTHOR_DATE=" + f[5]},
				mislabelled: name != f[3] || message != f[6],
			})
		}
	}
	return history, err
}

// Recommit makes c again with another tree and parents. It returns c itself if neither differs and nothing needs
// signing or repair.
func (a Author) Recommit(ctx context.Context, c Commit, tree TreeID, parents ...CommitID) (Point, error) {
	if tree == c.Tree && slices.Equal(c.Parents, parents) && !a.Signs && !c.mislabelled {
		return c.Point, nil
	}
	a.names = slices.Concat(a.names, c.authorship) // the later of two variables counts
	if a.asAuthor {
		for _, variable := range c.authorship {
			a.names = append(a.names, strings.Replace(variable, "AUTHOR", "COMMITTER", 1))
		}
	}
	return a.Commit(ctx, tree, c.Message, parents...)
}

// Copier returns an Author whose Recommit gives the same id each time, since it commits as the first author did.
func (r Repo) Copier() Author { return Author{git: r.Git(), asAuthor: true} }

// MergeBase returns the latest commit that both a and b have, or "".
func (r Repo) MergeBase(ctx context.Context, a, b CommitID) (CommitID, error) {
	base, err := r.Git().Lookup(ctx, "merge-base", "--end-of-options", string(a), string(b))
	return CommitID(base), err
}

// RefsWith lists the branches, remote-tracking branches and tags that have commit, by
// their full names.
func (r Repo) RefsWith(ctx context.Context, commit CommitID) ([]string, error) {
	refs, err := r.Shared().Git().Line(ctx, "for-each-ref", "--format=%(refname)", "--contains="+string(commit),
		"refs/heads", "refs/remotes", "refs/tags")
	return strings.FieldsFunc(refs, func(c rune) bool { return c == '\n' }), err
}

// MovedOff returns the commits that a checkout, a reset or an unfinished rebase moved a worktree's HEAD off. Only
// the worktree's reflog may have them, and that is deleted with the worktree.
func (r Repo) MovedOff(ctx context.Context) ([]CommitID, error) {
	if r.neverMoved() {
		return nil, nil
	}
	log, err := r.refsView().Git().Line(ctx, "log", "--walk-reflogs", "--no-show-signature", "--format=%H %gs", "HEAD", "--")
	if err != nil {
		return nil, err
	}
	var left []string
	for _, rebase := range rebaseDirs {
		if original, err := os.ReadFile(filepath.Join(r.GitDir, rebase, "orig-head")); err == nil {
			if commit, _ := r.Resolve(ctx, strings.TrimSpace(string(original))); commit != "" {
				left = append(left, string(commit))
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
	return nonEmpty[CommitID](pathset.Union(left)), nil
}

// neverMoved reports whether a worktree's HEAD has plainly always been at one commit. It starts no git.
func (r Repo) neverMoved() bool {
	log, err := os.ReadFile(filepath.Join(r.GitDir, "logs", "HEAD"))
	commits := map[string]bool{}
	for line := range strings.Lines(string(log)) {
		_, rest, _ := strings.Cut(line, " ")
		to, _, _ := strings.Cut(rest, " ")
		commits[to] = true
	}
	isRebasing := slices.ContainsFunc(rebaseDirs, func(dir string) bool { return disk.Exists(filepath.Join(r.GitDir, dir)) })
	return err == nil && len(commits) == 1 && !isRebasing
}

// nonEmpty converts between ids and plain strings, and leaves out the empty ones.
func nonEmpty[To, From ~string](ids []From) (converted []To) {
	for _, id := range ids {
		if id != "" {
			converted = append(converted, To(id))
		}
	}
	return converted
}
