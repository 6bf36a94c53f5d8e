package worktree

import (
	"context"
	"fmt"
	"slices"
	"strings"
)

// A branchGuard takes back commits that hooks make on the user's branch, which the scratch worktree has checked
// out too. Commits that the user makes meanwhile must stay.
type branchGuard struct {
	scratch Repo
	branch  string
	was     Point
	hasLog  bool
	// oldMoves is the branch's reflog before the hooks ran.
	oldMoves []string
}

func (r Repo) guardBranch(ctx context.Context, branch string) (g branchGuard, err error) {
	g = branchGuard{scratch: r, branch: branch}
	if g.was, err = r.Tip(ctx, branch); err != nil || g.was.Commit == "" {
		return g, err
	}
	if g.hasLog, err = yesOrNo(r.Git().Run(ctx, "reflog", "exists", g.ref())); !g.hasLog {
		return g, err
	}
	if g.oldMoves, err = r.moves(ctx, g.ref()); err != nil {
		return g, err
	}
	// Read the tip again, so that it has any commit that reached oldMoves in the meantime.
	g.was, err = r.Tip(ctx, branch)
	return g, err
}

func (g branchGuard) ref() string { return "refs/heads/" + g.branch }

// moves lists the latest entries of a ref's log, newest first, as commit, time and reason.
func (r Repo) moves(ctx context.Context, ref string) ([]string, error) {
	entries, err := r.Git().Fields(ctx, "log", "-z", "--walk-reflogs", "--no-show-signature", "--max-count=1000",
		"--date=unix", "--format=%H %gd %gs", ref, "--")
	for i, entry := range entries {
		commit, rest, _ := strings.Cut(entry, " ")
		_, rest, _ = strings.Cut(rest, "@{")
		entries[i] = commit + " " + rest
	}
	return entries, err
}

// takeBack returns a HookError if a hook has moved the branch, and moves it back if no commit of the user's would
// be lost. A move is a hook's if it is also in the reflog of the scratch worktree's HEAD. Only new entries are
// compared, since gc leaves gaps in the old ones.
func (g branchGuard) takeBack(ctx context.Context) error {
	tip, err := g.scratch.Tip(ctx, g.branch)
	if err != nil || tip == g.was || tip.Commit == "" {
		return err
	}
	moves, err := g.scratch.moves(ctx, g.ref())
	if err != nil {
		return err
	}
	fromScratch, err := g.scratch.moves(ctx, "HEAD")
	if err != nil {
		return err
	}
	// The same commit made twice in one second gives equal entries, so each old one is dropped only once.
	slices.Reverse(moves)
	for _, old := range g.oldMoves {
		if i := slices.Index(moves, old); i >= 0 {
			moves = slices.Delete(moves, i, i+1)
		}
	}
	slices.Reverse(moves)
	byHook := func(move string) bool { return slices.Contains(fromScratch, move) }
	if !slices.ContainsFunc(moves, byHook) {
		return nil
	}
	var first string
	for len(moves) > 0 && byHook(moves[0]) {
		first, moves = moves[0], moves[1:]
	}
	before := string(g.was.Commit)
	if len(moves) > 0 {
		before, _, _ = strings.Cut(moves[0], " ")
	}
	if slices.ContainsFunc(moves, byHook) || len(moves) == 0 && !g.hasLog && !g.addsToTip(ctx, first) {
		return &HookError{fmt.Sprintf("a commit hook made a commit of its own, which stays on %s "+
			"because yours may be among them; see git reflog %[1]s", g.branch)}
	}
	update := []string{g.ref(), before, string(tip.Commit)}
	if before == "" {
		update = []string{"-d", g.ref(), string(tip.Commit)}
	}
	if err := g.scratch.waitingForRefs().Run(ctx,
		append([]string{"update-ref", "-m", "coppice: take back a hook's commit"}, update...)...); err != nil {
		return err
	}
	return &HookError{fmt.Sprintf("a commit hook made a commit of its own, %.12s, which was taken back", tip.Commit)}
}

// addsToTip reports whether a move is a plain commit on the old tip, which shows that no move is missing from the
// reflog before it.
func (g branchGuard) addsToTip(ctx context.Context, move string) bool {
	commit, reason, _ := strings.Cut(move, " ")
	parent, err := g.scratch.Resolve(ctx, commit+"^")
	return err == nil && parent == g.was.Commit &&
		(strings.Contains(reason, "} commit: ") || strings.Contains(reason, "} commit (initial): "))
}
