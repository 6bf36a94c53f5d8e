package merge

import (
	"context"
	"fmt"

	"github.com/coppice/coppice/runner/internal/workspace"
	"github.com/coppice/coppice/runner/task"
	"github.com/coppice/coppice/runner/text"
	"github.com/coppice/coppice/worktree"
)

// warnOfLeftOut names the files that the agent committed and then took back. versions is all that a replay left out,
// which also has what stays pending or has landed before.
func (r *replayer) warnOfLeftOut(ctx context.Context, versions []worktree.Change) error {
	versions, err := r.space.TakenBack(ctx, r.worktree().PendingBase.Tree, r.worktree().Work.Tree, versions)
	if err != nil || len(versions) == 0 {
		return err
	}
	screen := r.space.Screen(ctx)
	defer screen.Close()
	unsafe, err := screen.Unsafe(workspace.Edit{Changes: versions})
	if err != nil {
		return err
	}
	var names []string // the unsafe ones come first, as the list may be cut
	named := map[string]bool{}
	for _, file := range workspace.JoinUnsafe(unsafe) {
		names, named[string(file.Path)] = append(names, workspace.DescribeUnsafe([]task.UnsafeFile{file})), true
	}
	for _, c := range versions {
		if !named[c.Path] {
			names, named[c.Path] = append(names, text.Some([]string{c.Path})), true
		}
	}
	r.warnings = append(r.warnings, "the agent committed files or edits and later took them back, so they are in no "+
		"diff and are left out of history: "+joinNamed(names))
	return nil
}

// warnOfRewrite says if the task's own branch loses commits by moving to tip.
func (r *replayer) warnOfRewrite(ctx context.Context, p Plan, tip worktree.CommitID) error {
	old := p.From.Commit
	if old == "" || old == p.Onto.Commit || old == tip {
		return nil
	}
	if kept, err := r.repo.Contains(ctx, tip, old); err != nil || kept {
		return err
	}
	r.warnings = append(r.warnings, fmt.Sprintf("%s is rewritten, and no longer has its commit %.12s; if you pushed "+
		"that, the remote has all that it held, and the next push must be forced", p.Target, old))
	return nil
}
