//go:build unix

package worktree_test

import (
	"fmt"
	"testing"

	"github.com/coppice/coppice/worktree"
	wt "github.com/coppice/coppice/worktree/worktreetest"
)

func TestKeepingSmallCommitsAddsNoPacks(t *testing.T) {
	t.Parallel()
	r := wt.New(t, "git init -q; for i in $(seq 40); do echo $i >$i; done; "+wt.Commit)
	for i, script := range []string{
		"true",
		"echo loose >1; git commit -qam loose",
		"echo packed >2; git commit -qam packed; git gc -q",
		"git checkout -q --orphan unrelated; echo unrelated >3; git commit -qam unrelated",
	} {
		head := wt.Sh(t, r.Root, script+"; git rev-parse HEAD")
		request := worktree.KeepRequest{Owner: fmt.Sprint("task", i), Commits: []worktree.CommitID{worktree.CommitID(head)}}
		wt.Same(t, script, r.Keep(t.Context(), request), nil)

		archive := string(worktree.Archives(r.StateDir)[0])
		wt.Same(t, script+": the packs", wt.Sh(t, archive, "ls objects/pack/*.pack | wc -l"), "1")
		files := "git archive " + head + " | tar -xO"
		wt.Same(t, script+": the files", wt.Sh(t, archive, files), wt.Sh(t, r.Root, files))
	}
}
