package worktree

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/coppice/coppice/worktree/internal/disk"
	"github.com/coppice/coppice/worktree/internal/git"
	"github.com/coppice/coppice/worktree/internal/pathset"
)

// Hooks are the commit hooks of one of the user's checkouts. Two values are equal if the hooks are the same.
type Hooks struct {
	// Guard says whether any of them can refuse or change a commit.
	Guard bool
	// Digest changes when the files of the guard hooks do, or the hooks in git's config.
	Digest string
	// Dir is the folder that they are in.
	Dir string
}

// A HookError is a hook that refused a commit, or made one.
type HookError struct{ Message string }

func (e *HookError) Error() string { return e.Message }

// guards are the hooks that can refuse or change a commit, in the order that git runs them.
var guards = []string{"pre-commit", "prepare-commit-msg", "commit-msg"}

// Hooks finds the checkout's hooks. It resolves their folder now, so that a core.hooksPath inside the repository
// means the user's copy, even when the hooks later run in a scratch worktree.
func (r Repo) Hooks(ctx context.Context) (h Hooks, err error) {
	dir, configured, err := r.findHooks(ctx)
	h.Dir = dir
	for _, name := range guards {
		file := filepath.Join(h.Dir, name)
		if isExecutable(file) {
			content, _ := os.ReadFile(file) // a program can be executable without being readable
			h.Guard, h.Digest = true, h.Digest+name+disk.Digest(string(content))
		}
		h.Guard = h.Guard || strings.Contains(configured, ".event "+name)
	}
	h.Digest = disk.Digest(h.Digest + configured)
	return h, err
}

// findHooks returns the hooks' folder, and the hooks that newer gits take from the config.
func (r Repo) findHooks(ctx context.Context) (dir, configured string, err error) {
	in := r.CommonDir
	if r.Exists() {
		in = r.Root
	}
	if dir, err = git.AsUser(in).Line(ctx, "rev-parse", "--path-format=absolute", "--git-path", "hooks"); err != nil {
		return "", "", err
	}
	configured, err = r.Git().Lookup(ctx, "config", "--get-regexp", `^hook\.`)
	return dir, configured, err
}

// A ProposedCommit is a commit for the hooks to judge.
type ProposedCommit struct {
	// Head is what the scratch worktree has checked out. Its tree is the one to be committed.
	Head   Point
	Parent CommitID
	// Branch, if set, is the branch whose tip is Parent.
	Branch  string
	Message string
}

// A HookResult is what the hooks made of a ProposedCommit.
type HookResult struct {
	Message string
	// Staged is the tree that they left in the index.
	Staged TreeID
	// Failure is set if one of them refused the commit.
	Failure *HookError
}

// BeforeCommit runs the hooks in a scratch worktree as if c were staged there. The error is a HookError if they did
// more than edit files and refuse.
func (h Hooks) BeforeCommit(ctx context.Context, in Repo, c ProposedCommit) (result HookResult, err error) {
	file := filepath.Join(in.GitDir, "COMMIT_EDITMSG")
	message, decode := in.messageForHooks(ctx, c.Message)
	if err := os.WriteFile(file, []byte(message+"\n"), 0o600); err != nil {
		return result, err
	}
	if err := in.Detach(ctx, cmp.Or(c.Parent, c.Head.Commit)); err != nil {
		return result, err
	}
	if c.Branch != "" {
		// Hooks often read the branch's name, to protect it or to find a ticket number.
		if err := in.Attach(ctx, AttachRequest{Branch: c.Branch, At: c.Parent}); err != nil {
			return result, err
		}
	}
	if result.Failure, err = h.runGuards(ctx, in, file); err != nil {
		return result, err
	}
	staged, err := in.Git().WriteTree(ctx)
	if err != nil && result.Failure != nil {
		return result, result.Failure // it may have left the index locked, or with conflicts
	} else if err != nil {
		return result, err
	}
	if err := in.Detach(ctx, c.Head.Commit); err != nil {
		return result, err
	}
	edited, err := os.ReadFile(file)
	result.Staged, result.Message = TreeID(staged), strings.TrimSpace(decode(string(edited)))
	return result, err
}

// runGuards runs the guard hooks until one fails. A commit that one makes reaches only the scratch worktree's own
// copy of the branch.
func (h Hooks) runGuards(ctx context.Context, in Repo, messageFile string) (failure *HookError, err error) {
	before, err := in.Resolve(ctx, "HEAD")
	if err != nil {
		return nil, err
	}
	for i, arguments := range [][]string{nil, {messageFile, "message"}, {messageFile}} {
		err := h.run(ctx, in, guards[i], arguments...)
		if errors.As(err, &failure) && ctx.Err() == nil {
			break
		} else if err != nil {
			return nil, err
		}
	}
	after, err := in.Resolve(ctx, "HEAD")
	if err == nil && after != before {
		const moved = "a commit hook made a commit of its own, or moved HEAD; your branch does not have that"
		err = cmp.Or(failure, &HookError{moved})
	}
	return failure, err
}

// Among returns those of a checkout's paths that are in the hooks' folder.
func (h Hooks) Among(in Repo, paths []string) []string {
	folder, err := filepath.Rel(in.Root, h.Dir)
	if err != nil || !filepath.IsLocal(folder) {
		return nil
	}
	folder = strings.TrimSuffix(filepath.ToSlash(folder), "/_") // husky's own scripts call those of the folder above
	return pathset.CoveredBy(paths, []string{folder})
}

// AfterCommit runs post-commit in the checkout that a commit has landed in.
func (h Hooks) AfterCommit(ctx context.Context, in Repo) error { return h.run(ctx, in, "post-commit") }

func (h Hooks) run(ctx context.Context, in Repo, name string, arguments ...string) error {
	g := git.AsUser(in.Root).Env(in.Env...).Env("PWD="+in.Root, "GIT_EDITOR=:").
		Config("core.hooksPath="+h.Dir, "core.logAllRefUpdates=true")
	_, output, err := g.Capture(ctx, append([]string{"hook", "run", "--ignore-missing", name, "--"}, arguments...)...)
	if git.ExitCode(err) != 0 {
		return &HookError{strings.TrimSpace(fmt.Sprintf("the %s hook failed:\n%s", name, output))}
	}
	return err
}
