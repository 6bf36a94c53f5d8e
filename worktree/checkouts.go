package worktree

import (
	"context"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/coppice/coppice/worktree/internal/disk"
	"github.com/coppice/coppice/worktree/internal/git"
)

// CheckoutOf returns the checkout that has branch checked out, or is rebasing it.
// Another task's worktree has only a copy of the branch, and does not count. Where there is none, it
// returns the repository without a Root.
func (r Repo) CheckoutOf(ctx context.Context, branch string) (Repo, error) {
	if r.Exists() {
		if own, err := r.Branch(ctx); err != nil || own == branch {
			return r, err
		}
	}
	unlock, err := r.LockEntries(ctx)
	if err != nil {
		return Repo{}, err
	}
	out, _, err := r.Shared().Git().Capture(ctx, "worktree", "list", "--porcelain", "-z")
	unlock()
	if err != nil {
		return Repo{}, err
	}
	rebasing := slices.ContainsFunc(r.gitDirs(), func(dir string) bool { return rebases(dir, branch) })
	for entry := range strings.SplitSeq(strings.TrimSuffix(out, "\x00\x00"), "\x00\x00") {
		fields := git.Split(entry)
		path := strings.TrimPrefix(fields[0], "worktree ")
		onBranch := slices.Contains(fields, "branch refs/heads/"+branch)
		if !disk.Exists(path) || !onBranch && !rebasing || r.Linked(path).Isolated() {
			continue
		}
		checkout, err := Open(ctx, path, r.StateDir)
		if err != nil || onBranch || rebases(checkout.GitDir, branch) {
			return checkout, err
		}
	}
	return r.Shared(), nil
}

// Checkouts returns the repository's main checkout and its worktrees, some of which
// may not exist.
func (r Repo) Checkouts() []Repo { return r.checkoutsOf(r.gitDirs()) }

// CheckoutsOutside is Checkouts without those in dir, which it tells by their names and so need not read.
func (r Repo) CheckoutsOutside(dir string) []Repo {
	inside := map[string]bool{}
	entries, _ := os.ReadDir(dir)
	for _, entry := range entries {
		inside[entry.Name()] = true
	}
	return r.checkoutsOf(slices.DeleteFunc(r.gitDirs(), func(gitDir string) bool { return inside[filepath.Base(gitDir)] }))
}

func (r Repo) checkoutsOf(gitDirs []string) (checkouts []Repo) {
	for _, gitDir := range gitDirs {
		link := gitDir
		if text, err := os.ReadFile(filepath.Join(gitDir, "gitdir")); err == nil {
			link = strings.TrimSuffix(string(text), "\n")
			if !filepath.IsAbs(link) {
				link = filepath.Join(gitDir, link)
			}
		}
		if filepath.Base(link) == ".git" {
			r.Root, r.GitDir = filepath.Dir(link), gitDir
			checkouts = append(checkouts, r)
		}
	}
	return checkouts
}

func (r Repo) gitDirs() []string {
	dirs := []string{r.CommonDir}
	entries, _ := os.ReadDir(filepath.Join(r.CommonDir, "worktrees"))
	for _, entry := range entries {
		dirs = append(dirs, filepath.Join(r.CommonDir, "worktrees", entry.Name()))
	}
	return dirs
}

// rebaseDirs are where git keeps the state of an unfinished rebase.
var rebaseDirs = []string{"rebase-merge", "rebase-apply"}

// rebases reports whether a checkout is rebasing branch. Its HEAD is detached meanwhile, but the rebase will
// overwrite the branch when it ends.
func rebases(gitDir, branch string) bool {
	return slices.ContainsFunc(rebaseDirs, func(dir string) bool {
		name, _ := os.ReadFile(filepath.Join(gitDir, dir, "head-name"))
		return strings.TrimSuffix(string(name), "\n") == "refs/heads/"+branch
	})
}

// Bisecting reports whether a git bisect has yet to be reset, so that the files may be those of an old commit.
func (r Repo) Bisecting() bool { return disk.Exists(filepath.Join(r.GitDir, "BISECT_START")) }

// OperationInProgress names the operation that the checkout is in the middle of, or returns "".
func (r Repo) OperationInProgress(ctx context.Context) (string, error) {
	if operation, err := r.NamedOperation(ctx); err != nil || operation != "" {
		return operation, err
	}
	unmerged, err := r.Git().Line(ctx, "ls-files", "--unmerged")
	if unmerged != "" {
		return "conflict", err
	}
	return "", err
}

// NamedOperation is OperationInProgress for a checkout whose index is known to have no conflict.
func (r Repo) NamedOperation(ctx context.Context) (string, error) {
	type marker struct{ name, operation string }
	for _, s := range []marker{
		{"rebase-merge", "rebase"}, {"rebase-apply", "rebase"}, {"MERGE_HEAD", "merge"},
		{"sequencer", "cherry-pick or revert"},
	} {
		if disk.Exists(filepath.Join(r.GitDir, s.name)) {
			return s.operation, nil
		}
	}
	for _, s := range []marker{{"CHERRY_PICK_HEAD", "cherry-pick"}, {"REVERT_HEAD", "revert"}} {
		if !disk.Exists(filepath.Join(r.GitDir, s.name)) && !r.hasReftable() {
			continue // these are refs, so with reftable they have no file
		}
		if commit, err := r.Resolve(ctx, s.name); err != nil || commit != "" {
			return s.operation, err
		}
	}
	return "", nil
}
