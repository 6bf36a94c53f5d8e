//go:build unix

package worktree_test

import (
	"errors"
	"os"
	"testing"

	"github.com/coppice/coppice/worktree"
	"github.com/coppice/coppice/worktree/pool"
	wt "github.com/coppice/coppice/worktree/worktreetest"
)

func writeHook(t *testing.T, r worktree.Repo, name, script string) {
	wt.Same(t, "writing the hook", os.WriteFile(r.Abs("../hook"), []byte("#!/bin/sh\n"+script), 0o600), nil)
	// A file that this process had open could still be busy in a child that another test is starting.
	wt.Sh(t, r.Root, "mkdir -p .git/hooks; cp ../hook .git/hooks/"+name+"; chmod +x .git/hooks/"+name)
}

// judge runs the hooks in a scratch worktree, on a commit that adds a file to main.
func judge(t *testing.T, r worktree.Repo) (message string, err error) {
	ctx, parent := t.Context(), point(t, r, "main").Commit
	head := wt.Must(r.InternalCommit(ctx, treeAfter(t, r, "touch new"), "merged", parent))
	wt.Same(t, "exporting", r.Export(ctx, head.Commit), nil)
	scratch, _, err := pool.Pool{Repo: r}.Add(ctx, r.Abs("../scratch"), head)
	wt.Same(t, "making the worktree", err, nil)
	result, err := wt.Must(r.Hooks(ctx)).BeforeCommit(
		ctx,
		scratch,
		worktree.ProposedCommit{Head: head, Parent: parent, Branch: "main", Message: "Add"},
	)
	if result.Failure != nil {
		return "", result.Failure
	}
	if err == nil && result.Staged != head.Tree {
		return "", errRestaged
	}
	return result.Message, err
}

var errRestaged = errors.New("the hooks changed what is staged")

func TestHooksSeeTheCommitStagedOnItsBranch(t *testing.T) {
	t.Parallel()
	r := wt.New(t, wt.Simple)
	writeHook(t, r, "commit-msg", `echo $(git branch --show-current; git diff --cached --name-only) >>"$1"`)
	wt.Same(t, "the message", wt.Must(judge(t, r)), "Add\nmain new")
}

func TestTheUsersCommitsSurviveWhateverAHookDoesMeanwhile(t *testing.T) {
	t.Parallel()
	const (
		user  = "env -i PATH=$PATH HOME=$HOME git -C ../repo commit -q --no-verify --allow-empty -m user; "
		hook  = "git commit -q --no-verify --allow-empty -m hook; "
		noLog = wt.Simple + "git config core.logAllRefUpdates false; rm -r .git/logs"
	)
	for name, c := range map[string]struct{ repository, hook, history string }{
		"a stash":          {wt.Simple, user + "git stash -q --keep-index; git stash pop -q --index; exit 1", "user first"},
		"a reset":          {wt.Simple, user + "git reset -q --hard HEAD", "user first"},
		"commits on top":   {wt.Simple, user + hook + hook, "user first"},
		"an amend":         {wt.Simple, user + "git commit -q --no-verify --amend -m hook", "user first"},
		"a commit beneath": {wt.Simple, hook + user + "exit 0", "user first"},
		"a log with a gap": {wt.Simple + `git commit -q --allow-empty -m old; git commit -q --allow-empty --amend -m mine
			git reflog expire --expire-unreachable=now --all`, hook, "mine first"},
		"an amend, with an empty log": {wt.Simple + "git reflog expire --expire=now --all", "git commit -q --no-verify --amend -m hook", "first"},
		"a scrubbed environment":      {wt.Simple, "env -i PATH=$PATH HOME=$HOME " + hook, "first"},
		"a commit, with no log":       {noLog, hook, "first"},
		"on top, with no log":         {noLog, user + hook, "user first"},
		"an unborn branch":            {"git init -q", hook, ""},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			r := wt.New(t, c.repository)
			writeHook(t, r, "pre-commit", c.hook)
			_, err := judge(t, r)
			wt.Same(t, "a HookError, and a changed index",
				[]bool{errors.As(err, new(*worktree.HookError)), errors.Is(err, errRestaged)}, []bool{name != "a reset", name == "a reset"})
			wt.Same(t, "the branch", wt.Sh(t, r.Root, "git log --branches --format=%s"), c.history)
		})
	}
}

func TestHooksDifferWhenAGuardChanges(t *testing.T) {
	t.Parallel()
	r := wt.New(t, "git init -q; mkdir -p .git/hooks")
	was := wt.Must(r.Hooks(t.Context()))
	for _, step := range []struct {
		script         string
		differs, guard bool
	}{
		{"echo a >post-commit; chmod +x post-commit; echo a >pre-commit", false, false},
		{"chmod +x pre-commit", true, true},
		{"touch pre-commit", false, true},
		{"echo b >pre-commit", true, true},
		{"mv pre-commit commit-msg", true, true},
		{"rm commit-msg", true, false},
		{"git config hook.lint.event pre-commit", true, true},
		{"git config hook.lint.command lint", true, true},
	} {
		wt.Sh(t, r.Abs(".git/hooks"), step.script)
		now := wt.Must(r.Hooks(t.Context()))
		wt.Same(t, step.script, []bool{now != was, now.Guard}, []bool{step.differs, step.guard})
		was = now
	}
}
