package worktree

import (
	"context"
	"fmt"
	"strings"

	"github.com/coppice/coppice/worktree/internal/git"
	"github.com/coppice/coppice/worktree/internal/objects"
)

// A TreeID is the id of a git tree.
type TreeID string

// A CommitID is the id of a git commit. "" is none, as on a branch that has no commit yet.
type CommitID string

// A Point is a commit together with its tree.
type Point struct {
	Commit CommitID `json:"commit"`
	Tree   TreeID   `json:"tree"`
}

// Resolve returns the commit that a revision names, or "" if there is none.
func (r Repo) Resolve(ctx context.Context, revision string) (CommitID, error) {
	if id, sure := r.refFiles().resolve(revision); sure && (id == "" || r.treeOf(ctx, CommitID(id)) != "") {
		return CommitID(id), nil
	}
	commit, err := r.Git().Lookup(ctx, "rev-parse", "--quiet", "--verify", "--end-of-options", revision+"^{commit}")
	return CommitID(commit), err
}

// PointAt returns a commit with its tree. The commit "" has the empty tree.
func (r Repo) PointAt(ctx context.Context, commit CommitID) (Point, error) {
	if tree := r.treeOf(ctx, commit); tree != "" && r.refFiles().isPlain() {
		return Point{Commit: commit, Tree: tree}, nil
	}
	args := []string{"rev-parse", "--verify", "--end-of-options", string(commit) + "^{tree}"}
	if commit == "" {
		args = []string{"mktree"}
	}
	tree, err := r.Git().Line(ctx, args...)
	return Point{Commit: commit, Tree: TreeID(tree)}, err
}

// treeOf returns a commit's tree, or "" if it would take git to find that.
func (r Repo) treeOf(ctx context.Context, commit CommitID) TreeID {
	reader := r.Reader(ctx)
	defer reader.Close()
	tree, _ := reader.findCommit(commit)
	return tree
}

// Branch returns the branch that is checked out, or "" on a detached HEAD.
func (r Repo) Branch(ctx context.Context) (string, error) {
	if ref, _, sure := r.refFiles().head(); sure {
		return strings.TrimPrefix(ref, branchPrefix), nil
	}
	ref, err := r.Git().Lookup(ctx, "symbolic-ref", "--quiet", "HEAD")
	return strings.TrimPrefix(ref, "refs/heads/"), err
}

// Tip returns the end of a local branch; no commit and the empty tree if there is no such branch. A symbolic
// ref does not count: moving it would move the real branch without updating the checkout that has it.
func (r Repo) Tip(ctx context.Context, branch string) (Point, error) {
	r, err := r.holderOf(ctx, branch)
	if err != nil {
		return Point{}, err
	}
	ref := "refs/heads/" + branch // if git would refuse the name, it equals no ref that git lists
	if branches, sure := r.refFiles().list("refs/heads"); sure && objects.IsID(branches[ref]) && !reservedBranch(branch) {
		return r.PointAt(ctx, CommitID(branches[ref]))
	}
	listed, _, err := r.Git().Capture(ctx, "for-each-ref", "--format=%(refname) %(symref) %(objectname) %(tree)", ref)
	if err != nil {
		return Point{}, err
	}
	for line := range strings.SplitSeq(listed, "\n") {
		if fields := strings.Split(line, " "); fields[0] == ref && fields[1] == "" && !reservedBranch(branch) {
			return Point{Commit: CommitID(fields[2]), Tree: TreeID(fields[3])}, nil
		}
	}
	return r.PointAt(ctx, "")
}

// CheckNewBranch says why no branch could be made with this name, or returns nil.
func (r Repo) CheckNewBranch(ctx context.Context, name string) error {
	if valid, err := r.ValidBranch(ctx, name); err != nil {
		return err
	} else if !valid {
		return fmt.Errorf("%q is not a valid branch name", name)
	}
	top, _, _ := strings.Cut(name, "/")
	taken, err := r.Shared().Git().Line(ctx, "for-each-ref", "--format=%(refname:lstrip=2)", "refs/heads/"+top)
	for other := range strings.SplitSeq(taken, "\n") {
		if strings.HasPrefix(other+"/", name+"/") || strings.HasPrefix(name, other+"/") {
			return fmt.Errorf("the branch %s exists already", other)
		}
	}
	return err
}

func reservedBranch(name string) bool {
	return name == "" || strings.HasPrefix(name, "-") || name == "HEAD" || name == "@"
}

// Contains reports whether commit is tip or one of its ancestors.
func (r Repo) Contains(ctx context.Context, tip, commit CommitID) (bool, error) {
	if tip == commit && tip != "" {
		return true, nil
	}
	has, err := yesOrNo(r.Git().Run(ctx, "merge-base", "--is-ancestor", "--end-of-options", string(commit), string(tip)))
	if git.ExitCode(err) != 0 && git.ExitCode(r.Direct().Run(ctx, "cat-file", "-e", string(commit))) == 1 {
		return false, nil // only the archive has the commit, and not its history
	}
	return has, err
}

// yesOrNo reads the result of a command that answers "no" with exit status 1.
func yesOrNo(err error) (bool, error) {
	if git.ExitCode(err) == 1 {
		return false, nil
	}
	return err == nil, err
}

// Refs returns the commits of the user's refs in a folder such as refs/coppice, by their full names.
func (r Repo) Refs(ctx context.Context, folder string) (map[string]CommitID, error) {
	listed, _, err := r.Shared().Direct().Capture(ctx, "for-each-ref", "--format=%(refname) %(objectname)", folder)
	refs := map[string]CommitID{}
	for line := range strings.Lines(listed) {
		name, commit, _ := strings.Cut(strings.TrimSuffix(line, "\n"), " ")
		refs[name] = CommitID(commit)
	}
	return refs, err
}

// UsersRefs returns the id of each ref that is neither Coppice's nor git's own. HEAD has its ref, if it is on one.
func (r Repo) UsersRefs(ctx context.Context) (map[string]string, error) {
	listed, _, err := r.listRefs(ctx)
	if err != nil {
		return nil, err
	}
	refs := map[string]string{}
	for name, id := range listed {
		if target, isSymbolic := strings.CutPrefix(id, symbolicPrefix); isSymbolic {
			id = listed[target]
		}
		if !strings.HasPrefix(name, coppiceRefs+"/") && !strings.HasPrefix(name, "refs/prefetch/") {
			refs[name] = id
		}
	}
	if branch, _ := r.Branch(ctx); branch != "" {
		refs["HEAD"] = branchPrefix + branch
		return refs, nil
	}
	head, err := r.Resolve(ctx, "HEAD")
	refs["HEAD"] = string(head)
	return refs, err
}

// IsWhole reports whether a ref of the user's repository is at a commit that is on no branch, and has its objects.
func (r Repo) IsWhole(ctx context.Context, ref string, commit CommitID) bool {
	reader := r.Reader(ctx)
	defer reader.Close()
	if id, sure := r.Shared().refFiles().resolve(ref); sure && id == string(commit) {
		if missing, sure := r.notExported(reader, commit); sure && len(missing) == 0 {
			return true
		}
	}
	listed, err := r.Shared().Direct().Line(ctx,
		append([]string{"rev-list", "--objects", "--missing=allow-promisor", ref, "--not"}, usersRefs...)...)
	return err == nil && strings.HasPrefix(listed, string(commit))
}

// SetRefs points refs of the user's repository at commits that it has, and deletes those that are "". It writes
// all of them or none.
func (r Repo) SetRefs(ctx context.Context, refs map[string]CommitID) error {
	var commands strings.Builder
	for name, commit := range refs {
		if commit == "" {
			fmt.Fprintf(&commands, "delete %s\n", name)
		} else {
			fmt.Fprintf(&commands, "update %s %s\n", name, commit)
		}
	}
	return r.Shared().updateRefs(ctx, commands.String())
}

// MoveBranch moves a branch of the user's that nobody has checked out, if it is still at from. "" is no branch.
func (r Repo) MoveBranch(ctx context.Context, branch string, from, to CommitID) error {
	return r.Shared().waitingForRefs().Run(ctx, "update-ref", "-m", "coppice: the task's commits",
		branchPrefix+branch, string(to), string(from))
}

func (r Repo) updateRefs(ctx context.Context, commands string) error {
	if commands == "" {
		return nil
	}
	return r.waitingForRefs().Stdin(commands).Run(ctx, "update-ref", "--no-deref", "--stdin")
}

// holderOf returns r, unless that is a task's worktree which has only a copy of the branch. Then it returns the
// user's repository.
func (r Repo) holderOf(ctx context.Context, branch string) (Repo, error) {
	if !r.Isolated() {
		return r, nil
	}
	if own, err := r.Branch(ctx); err != nil || own == branch {
		return r, err
	}
	return r.Shared(), nil
}

// waitingForRefs makes git wait for locks on refs. With reftable, one lock covers the whole repository.
func (r Repo) waitingForRefs() git.Git {
	return r.Direct().Config("core.filesRefLockTimeout=2000", "core.packedRefsTimeout=5000", "reftable.lockTimeout=10000")
}
