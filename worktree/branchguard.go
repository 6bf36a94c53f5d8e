package worktree

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
)

// A branchGuard takes back what hooks do to the user's branch, which the scratch worktree
// shares with them. The user may commit there meanwhile, and that must stay.
type branchGuard struct {
	scratch Repo
	branch  string
	was     CommitID
	// logged is the branch's log before the hooks ran, and kept says whether git keeps one.
	logged []string
	kept   bool
}

// guardBranch reads the tip last, so that it has every commit that the log shows as old.
func (r Repo) guardBranch(ctx context.Context, branch string) (g branchGuard, err error) {
	g = branchGuard{scratch: r, branch: branch}
	if g.was, err = r.Tip(ctx, branch); err != nil || g.was == "" {
		return g, err
	}
	if g.kept, err = holds(r.Git().Run(ctx, "reflog", "exists", g.ref())); !g.kept {
		return g, err
	}
	if g.logged, err = r.moves(ctx, g.ref()); err == nil {
		g.was, err = r.Tip(ctx, branch)
	}
	return g, err
}

func (g branchGuard) ref() string { return "refs/heads/" + g.branch }

// moves lists the latest entries of a ref's log, newest first, as commit, time and reason.
func (r Repo) moves(ctx context.Context, ref string) ([]string, error) {
	entries, err := r.Git().Fields(ctx, "log", "-z", "--walk-reflogs", "--no-show-signature", "--max-count=1000", "--date=unix", "--format=%H %gd %gs", ref, "--")
	for i, entry := range entries {
		commit, rest, _ := strings.Cut(entry, " ")
		_, rest, _ = strings.Cut(rest, "@{")
		entries[i] = commit + " " + rest
	}
	return entries, err
}

// takeBack returns a HookError if a hook has moved the branch. A hook's move is in the log
// of the scratch worktree's HEAD too. Older entries say nothing: gc leaves gaps in them.
func (g branchGuard) takeBack(ctx context.Context) error {
	tip, err := g.scratch.Tip(ctx, g.branch)
	if err != nil || tip == g.was || tip == "" {
		return err
	}
	moves, err := g.scratch.moves(ctx, g.ref())
	fromScratch, scratchErr := g.scratch.moves(ctx, "HEAD")
	moves = slices.DeleteFunc(moves, func(move string) bool { return slices.Contains(g.logged, move) })
	byHook := func(move string) bool { return slices.Contains(fromScratch, move) }
	if err := cmp.Or(err, scratchErr); err != nil || !slices.ContainsFunc(moves, byHook) {
		return err
	}
	var first string
	for len(moves) > 0 && byHook(moves[0]) {
		first, moves = moves[0], moves[1:]
	}
	before := string(g.was)
	if len(moves) > 0 {
		before, _, _ = strings.Cut(moves[0], " ")
	}
	if slices.ContainsFunc(moves, byHook) || len(moves) == 0 && !g.kept && !g.addsToTip(ctx, first) {
		return &HookError{fmt.Sprintf("a commit hook made a commit of its own, which stays on %s because yours may be among them; see git reflog %[1]s", g.branch)}
	}
	update := []string{g.ref(), before, string(tip)}
	if before == "" {
		update = []string{"-d", g.ref(), string(tip)}
	}
	if err := g.scratch.patient().Run(ctx, append([]string{"update-ref", "-m", "coppice: take back a hook's commit"}, update...)...); err != nil {
		return err
	}
	return &HookError{fmt.Sprintf("a commit hook made a commit of its own, %.12s, which was taken back", tip)}
}

// addsToTip reports whether a move is a plain commit on the old tip, so that no unlogged
// move came before it.
func (g branchGuard) addsToTip(ctx context.Context, move string) bool {
	commit, reason, _ := strings.Cut(move, " ")
	parent, err := g.scratch.Resolve(ctx, commit+"^")
	return err == nil && parent == g.was && (strings.Contains(reason, "} commit: ") || strings.Contains(reason, "} commit (initial): "))
}
