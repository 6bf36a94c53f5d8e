package worktree

import (
	"context"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/coppice/coppice/worktree/internal/git"
	"github.com/coppice/coppice/worktree/internal/objects"
)

// An Ancestor is a commit's place in history.
type Ancestor struct {
	Point
	Parents []CommitID
	// Written is its author and date, which a rebase and an amend both keep.
	Written, Subject string
	// Internal says that InternalCommit made it, or the commit that it is a copy of.
	Internal bool
}

// Ancestry returns the heads and their ancestors, children first, without what the excluded commits have. Its error
// is ErrHistoryLost if git cannot follow them.
func (r Repo) Ancestry(ctx context.Context, heads []CommitID, excluded ...CommitID) ([]Ancestor, error) {
	const fields = 6
	out, _, err := r.Git().StdinLines(revisions(heads, excluded)).Capture(ctx, "rev-list", "--topo-order",
		"--no-commit-header", "--format=%H%x00%T%x00%P%x00%ae%x00%at%x00%s%x00", "--stdin")
	if git.ExitCode(err) > 0 {
		return nil, ErrHistoryLost
	}
	var ancestors []Ancestor
	for f := range slices.Chunk(git.Split(strings.TrimSuffix(out, "\n")), fields) {
		if len(f) == fields {
			ancestors = append(ancestors, Ancestor{
				Point:   Point{Commit: CommitID(strings.TrimSpace(f[0])), Tree: TreeID(f[1])},
				Parents: nonEmpty[CommitID](strings.Fields(f[2])),
				Written: f[3] + " " + f[4], Subject: f[5], Internal: f[3] == ownEmail,
			})
		}
	}
	return ancestors, err
}

func revisions(heads, excluded []CommitID) []string {
	lines := nonEmpty[string](heads)
	for _, commit := range nonEmpty[string](excluded) {
		lines = append(lines, "^"+commit)
	}
	return lines
}

// Outside returns the heads and their ancestors that none of others has. Those of others that are gone are passed over.
func (r Repo) Outside(ctx context.Context, heads, others []CommitID) ([]CommitID, error) {
	listed, err := r.Git().StdinLines(revisions(heads, others)).Line(ctx, "rev-list", "--ignore-missing", "--stdin")
	return nonEmpty[CommitID](strings.Fields(listed)), err
}

// Shares returns the latest commits that commit has in common with any of others.
func (r Repo) Shares(ctx context.Context, commit CommitID, others ...CommitID) ([]CommitID, error) {
	ids := nonEmpty[string](others)
	if commit == "" || len(ids) == 0 {
		return nil, nil
	}
	listed, err := r.Git().Lookup(ctx, append([]string{"merge-base", "--all", string(commit)}, ids...)...)
	return nonEmpty[CommitID](strings.Fields(listed)), err
}

// Parents returns a commit's parents, in order.
func (r Repo) Parents(ctx context.Context, commit CommitID) ([]CommitID, error) {
	listed, err := r.Git().Line(ctx, "rev-parse", string(commit)+"^@")
	return nonEmpty[CommitID](strings.Fields(listed)), err
}

// A HeadMove is one entry of a checkout's reflog.
type HeadMove struct {
	To CommitID
	// At is in seconds since 1970.
	At int64
	// Action is what git calls it, such as "reset" or "commit (amend)".
	Action string
	// Made says that the move made the commit.
	Made bool
}

// HeadMoves returns the reflog of the checkout's HEAD, oldest first. It is empty where there is none.
func (r Repo) HeadMoves(ctx context.Context) (moves []HeadMove, err error) {
	log, err := r.Git().Line(ctx, "log", "--walk-reflogs", "--no-show-signature", "--date=unix",
		"--format=%H %gd %gs", "HEAD", "--")
	if git.ExitCode(err) > 0 {
		return nil, nil
	}
	for line := range strings.Lines(log) {
		to, entry, _ := strings.Cut(strings.TrimSuffix(line, "\n"), " ")
		selector, entry, _ := strings.Cut(entry, " ")
		at, _ := strconv.ParseInt(strings.Trim(selector, "HEAD@{}"), 10, 64)
		action, detail, _ := strings.Cut(entry, ": ")
		moves = append(moves, HeadMove{To: CommitID(to), At: at, Action: action, Made: makesCommit(action, detail)})
	}
	slices.Reverse(moves)
	return moves, err
}

func makesCommit(action, detail string) bool {
	switch command, _, _ := strings.Cut(action, " "); command {
	case "commit", "revert", "am":
		return action != "am --abort"
	case "cherry-pick":
		return detail != "fast-forward"
	}
	steps := []string{"(pick)", "(reword)", "(edit)", "(squash)", "(fixup)", "(continue)", "(merge)"}
	return strings.HasPrefix(detail, "Merge made by") ||
		slices.ContainsFunc(steps, func(step string) bool { return strings.HasSuffix(action, step) })
}

// MergeHeads returns the commits that the checkout is in the middle of merging. It starts no git.
func (r Repo) MergeHeads() []CommitID { return r.commitsIn("MERGE_HEAD") }

// SquashSubject begins the message that git proposes for a squash.
const SquashSubject = "Squashed commit of the following:"

// SquashHead returns the commit that git merge --squash has left uncommitted, or "". It starts no git.
func (r Repo) SquashHead() CommitID {
	message, _ := os.ReadFile(filepath.Join(r.GitDir, "SQUASH_MSG"))
	return SquashedIn(string(message))
}

// SquashedIn returns the latest commit that git's message for a squash names, or "" for another message.
func SquashedIn(message string) CommitID {
	listed, isSquash := strings.CutPrefix(message, SquashSubject+"\n\ncommit ")
	if id, _, _ := strings.Cut(listed, "\n"); isSquash && objects.IsID(id) {
		return CommitID(id)
	}
	return ""
}

// commitsIn reads the ids that begin the lines of a file in the checkout's git folder.
func (r Repo) commitsIn(file string) (commits []CommitID) {
	data, _ := os.ReadFile(filepath.Join(r.GitDir, file))
	for line := range strings.Lines(string(data)) {
		if id, _, _ := strings.Cut(strings.TrimSpace(line), "\t"); objects.IsID(id) {
			commits = append(commits, CommitID(id))
		}
	}
	return commits
}

// GivenTip returns what a ref of the user's was at when the worktree last got a copy, or "". It starts no git.
func (r Repo) GivenTip(ref string) CommitID {
	if given, _ := r.given(); objects.IsID(given.Refs[ref]) {
		return CommitID(given.Refs[ref])
	}
	return ""
}

// UsersTips returns the ends of the user's refs, as they are now and as the worktree last got them.
func (r Repo) UsersTips(ctx context.Context) (tips []CommitID, err error) {
	now, err := r.Shared().refsToCopy(ctx)
	given, _ := r.given()
	for _, refs := range []map[string]string{now, given.Refs} {
		for _, id := range refs {
			if objects.IsID(id) {
				tips = append(tips, CommitID(id))
			}
		}
	}
	return tips, err
}

// RemoteTips returns what the checkout has fetched from remotes, or pushed to them.
func (r Repo) RemoteTips(ctx context.Context) ([]CommitID, error) {
	listed, err := r.Direct().Line(ctx, "for-each-ref", "--format=%(objectname)", "refs/remotes")
	return append(nonEmpty[CommitID](strings.Fields(listed)), r.commitsIn("FETCH_HEAD")...), err
}
