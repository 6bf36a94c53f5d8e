package workspace

import (
	"context"
	"fmt"
	"slices"

	"github.com/coppice/coppice/runner/internal/secret"
	"github.com/coppice/coppice/runner/internal/state"
	"github.com/coppice/coppice/worktree"
)

// WorkRef is the task's one ref in the user's repository. It has the task's work on the user's commit, for people
// to read. Coppice itself needs only the state folder.
func (w Workspace) WorkRef() string { return w.refFolder() + "/work" }

func (w Workspace) refFolder() string { return "refs/coppice/" + w.Task().ID }

// RestoreWorkRef makes sure that WorkRef has the work, even if somebody has deleted it or its objects.
func (w Workspace) RestoreWorkRef(ctx context.Context) error {
	if ref := w.worktree().Ref; ref.Of == w.worktree().Work.Tree && w.repo.IsWhole(ctx, w.WorkRef(), ref.Commit) {
		return nil
	}
	return w.writeWorkRef(ctx)
}

// updateWorkRef only warns if it fails, since the work is safe without it.
func (w Workspace) updateWorkRef(ctx context.Context) {
	if wt := w.worktree(); wt.Ref.Of == wt.Work.Tree {
		return
	}
	if err := w.writeWorkRef(ctx); err != nil {
		w.Warn(fmt.Sprintf("the work is saved in the state folder, but %s could not be written: %v", w.WorkRef(), err))
	}
}

func (w Workspace) writeWorkRef(ctx context.Context) error {
	wt, id := w.worktree(), w.Task().ID
	tree, err := w.workOnUpstream(ctx)
	if err != nil {
		return err
	}
	withheld, err := w.pendingSecrets(ctx)
	if err != nil {
		return err
	}
	tree, err = w.repo.TakePaths(ctx, worktree.TakeRequest{Into: tree, From: wt.Upstream().Tree, Paths: withheld})
	if err != nil {
		return err
	}
	work, err := w.repo.InternalCommit(ctx, tree, id+": the task's work", wt.Upstream().Commit)
	if err != nil {
		return err
	}
	var ref state.WorkRef
	if len(withheld) == 0 { // or else it is written again, since the user may yet land those
		ref.Of = wt.Work.Tree
	}
	if ref.Commit, err = w.export(ctx, work.Commit); err != nil {
		return err
	}
	if err := w.repo.SetRefs(ctx, map[string]worktree.CommitID{w.WorkRef(): ref.Commit}); err != nil {
		return err
	}
	return w.Update(func(t *state.Task) error {
		t.Worktree.Ref = ref
		return nil
	})
}

// pendingSecrets lists the files that must stay out of WorkRef, which git push --mirror would publish.
func (w Workspace) pendingSecrets(ctx context.Context) (paths []string, err error) {
	pending := Edit{From: w.worktree().PendingBase.Tree, To: w.worktree().Work.Tree}
	if pending.Changes, err = w.repo.Changes(ctx, pending.From, pending.To); err != nil {
		return nil, err
	}
	screen := w.Screen(ctx)
	defer screen.Close()
	files, err := screen.Secrets(pending)
	for _, file := range files {
		paths = append(paths, string(file.Path))
	}
	return paths, err
}

// checkPushable fails if the agent's commits up to tip hold a secret, and so may not go on a branch of the user's.
func (w Workspace) checkPushable(ctx context.Context, tip worktree.CommitID) error {
	written, err := w.repo.WrittenOffBranches(ctx, tip, w.worktree().Upstream().Commit)
	if err != nil {
		return err
	}
	screen := w.Screen(ctx)
	defer screen.Close()
	files, err := screen.Secrets(Edit{Changes: written})
	if err != nil || len(files) == 0 {
		return err
	}
	return fmt.Errorf("they hold files that are unsafe to push: %s", DescribeUnsafe(JoinUnsafe(files)))
}

// workOnUpstream returns the user's commit's tree with the task's own changes, landed and pending. A carried file
// is in it only if the task changed it, and one that looks like a credential not even then, nor under a new name.
func (w Workspace) workOnUpstream(ctx context.Context) (tree worktree.TreeID, err error) {
	wt := w.worktree()
	tree = wt.Upstream().Tree
	for _, l := range wt.Parts() {
		tree, _, err = w.repo.Overlay(ctx, worktree.ThreeWay{Base: l.BaseBefore.Tree, Ours: tree, Theirs: l.BaseAfter.Tree})
		if err != nil {
			return "", err
		}
	}
	credentials, err := w.carriedCredentials(ctx)
	if err != nil || len(credentials) == 0 {
		return tree, err
	}
	reverse, err := w.repo.Changes(ctx, tree, wt.Upstream().Tree)
	if err != nil {
		return "", err
	}
	return w.repo.EditTree(ctx, tree, slices.DeleteFunc(reverse, func(back worktree.Change) bool {
		sameFile := func(c worktree.Change) bool { return c.Path == back.Path || c.NewID == back.OldID }
		return !slices.ContainsFunc(credentials, sameFile)
	}))
}

// carriedCredentials returns the user's uncommitted changes to files that look like credentials.
func (w Workspace) carriedCredentials(ctx context.Context) ([]worktree.Change, error) {
	return w.credentialsAdded(ctx, w.worktree().Upstream().Tree, w.worktree().PendingBase.Tree)
}

// credentialsAdded returns the new and changed files that are named like credentials.
func (w Workspace) credentialsAdded(ctx context.Context, from, to worktree.TreeID) ([]worktree.Change, error) {
	changes, err := w.repo.Changes(ctx, from, to)
	return slices.DeleteFunc(changes, func(c worktree.Change) bool {
		return c.Status == 'D' || secret.ByName(c.Path) == ""
	}), err
}

// Unpin deletes the task's refs from the user's repository, except WorkRef if keepWork is set.
func (w Workspace) Unpin(ctx context.Context, keepWork bool) error {
	if keepWork {
		if err := w.RestoreWorkRef(ctx); err != nil {
			return err
		}
	}
	refs, err := w.repo.Refs(ctx, w.refFolder())
	if err != nil {
		return err
	}
	deletions := map[string]worktree.CommitID{}
	for ref := range refs {
		if stays := keepWork && ref == w.WorkRef() || w.Task().FirstFormat && isSetAside(ref); !stays {
			deletions[ref] = ""
		}
	}
	return w.repo.SetRefs(ctx, deletions)
}
