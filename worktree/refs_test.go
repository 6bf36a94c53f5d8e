//go:build unix

package worktree_test

import (
	"errors"
	"testing"

	"github.com/coppice/coppice/worktree"
	wt "github.com/coppice/coppice/worktree/worktreetest"
)

// git allows in a branch's name every space but the ASCII one.
func TestABranchWithAWideSpaceInItsNameIsFound(t *testing.T) {
	t.Parallel()
	const branch = "my\u3000work\u00a0"
	r, ctx := wt.New(t, wt.Simple+"git checkout -qb "+branch+"; touch mine; "+wt.Commit+"git checkout -q main"), t.Context()
	wt.Same(t, "its tip", wt.Must(r.Tip(ctx, branch)).Commit, wt.Sh(t, r.Root, "git rev-parse "+branch))
	wt.Same(t, "its name is taken", r.CheckNewBranch(ctx, branch) != nil, true)
	wt.Same(t, "its checkout", wt.Must(r.CheckoutOf(ctx, branch)).Root, "")

	wt.Sh(t, r.Root, "git checkout -q "+branch+"; git rebase -q --exec false main || true")
	wt.Same(t, "its checkout in a rebase", wt.Must(r.CheckoutOf(ctx, branch)).Root, r.Root)
	wt.Same(t, "the operation", wt.Must(r.OperationInProgress(ctx)), "rebase")
}

func TestAdvanceWritesAllOrNothing(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		meanwhile string
		err       error
		want      string
	}{
		"an unrelated edit":   {"echo mine >docs/guide.md", nil, "next new M docs/guide.md"},
		"an edit to the file": {"echo mine >src/b.txt", worktree.ErrEdited, "first mine M src/b.txt"},
		"a commit":            {"git commit -q --allow-empty -m mine", worktree.ErrMoved, "mine b"},
		"a switch of branch":  {"git switch -qc other", worktree.ErrMoved, "first b"},
		"a locked index":      {"touch .git/index.lock", worktree.ErrLocked, "first b"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			r := wt.New(t, wt.Simple)
			from := point(t, r, "HEAD")
			to := wt.Must(r.InternalCommit(t.Context(), treeAfter(t, r, "echo new >src/b.txt"), "next", from.Commit))
			wt.Same(t, "exporting", r.Export(t.Context(), to.Commit), nil)
			wt.Sh(t, r.Root, c.meanwhile)
			err := r.Advance(t.Context(), worktree.AdvanceRequest{Branch: "main", From: from, To: to, Reason: "test"})
			if !errors.Is(err, c.err) {
				t.Errorf("got %v, want %v", err, c.err)
			}
			wt.Same(t, "the checkout",
				wt.Sh(t, r.Root, "git log -1 --format=%s main; cat src/b.txt; git status --short"), c.want)
		})
	}
}

func TestOnlyTheUsersCommitsAreSigned(t *testing.T) {
	t.Parallel()
	r, ctx := wt.New(t, wt.Simple), t.Context()
	head := point(t, r, "HEAD")
	wt.Same(t, "signs by default", wt.Must(r.Author(ctx)).Signs, false)
	wt.Sh(t, r.Root, "git config commit.gpgSign yes; git config gpg.program false")
	author := wt.Must(r.Author(ctx))
	_, err := author.Commit(ctx, head.Tree, "signed", head.Commit)
	wt.Same(t, "it signs, and a failing signer fails the commit", author.Signs && err != nil, true)

	internal := wt.Must(r.InternalCommit(ctx, head.Tree, "internal", "", head.Commit, head.Commit))
	wt.Same(t, "exporting it", r.Export(ctx, internal.Commit), nil)
	wt.Same(t, "an internal commit", wt.Sh(t, r.Root, "git log -1 --format='%an %P' "+string(internal.Commit)),
		"Coppice "+head.Commit)
	wt.Same(t, "the history has it", len(wt.Must(r.History(ctx, internal.Commit, "", head.Commit))) > 0, false)
}

func TestUnsharedCommitsAreThoseThatNothingElseKeeps(t *testing.T) {
	t.Parallel()
	r, ctx := wt.New(t,
		wt.Simple+`git switch -q --detach; git commit -q --allow-empty -m lost; git switch -q --detach main
		git commit -q --allow-empty -m tagged; git tag kept; git reset -q --hard main`), t.Context()
	lost, left := point(t, r, "HEAD@{3}").Commit, wt.Must(r.MovedOff(ctx))
	wt.Same(t, "how many were moved off", len(left), 2)
	wt.Same(t, "orphans", wt.Must(r.Unshared(ctx, left)), []any{lost})
	wt.Same(t, "beside a kept commit", wt.Must(r.Unshared(ctx, left, lost)), "[]")
}

func TestTrackedLinksAreFoundInEachVersionOfTheIndex(t *testing.T) {
	t.Parallel()
	r := wt.New(t, wt.Simple+"ln -s b.txt src/link; git add src; git update-index --skip-worktree docs/guide.md")
	for _, version := range []string{"3", "4"} {
		wt.Sh(t, r.Root, "git update-index --index-version "+version)
		wt.Same(t, "version "+version, wt.Must(r.TrackedLinks(t.Context())), "[src/link]")
	}
}
