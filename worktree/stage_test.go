//go:build unix

package worktree_test

import (
	"testing"

	"github.com/coppice/coppice/worktree"
	wt "github.com/coppice/coppice/worktree/worktreetest"
)

// A landing must leave the files and the index just as git's own checkout does, and be able to take all of it back.
func TestAStagedChangeIsWhatGitWouldWrite(t *testing.T) {
	t.Parallel()
	const (
		swaps = `rm -r docs src/b.txt; echo file >docs; mkdir -p src/b.txt new/deep; echo in >src/b.txt/in; chmod +x src/a.txt
			ln -s ../src new/link; echo x >"new/deep/$(printf 'caf\303\251 x')"`
		rot = `printf '#!/bin/sh\ntr a-z n-za-m' >rot; chmod +x rot; git config filter.rot.clean ./rot
			git config filter.rot.smudge ./rot; git config filter.rot.required true; `
		outside = "echo more >>docs/guide.md; mkdir far; echo far >far/new; echo near >src/new; rm docs/old"
		files   = `find . -name .git -prune -o -type f -exec git hash-object --no-filters {} \; -print -o -print | sort
			find . -name .git -prune -o -type f -perm -100 -print -o -type l -print | sort
			git ls-files -st | sed 's/160000 [0-9a-f]*//'; git status --short`
	)
	for name, c := range map[string]struct{ first, change, then string }{
		"swaps of kind":          {change: swaps},
		"a git folder elsewhere": {change: swaps, then: "mv .git ../git; echo gitdir: ../git >.git"},
		"a filter script":        {first: rot + "echo '*.txt filter=rot' >.gitattributes", change: "echo new >src/b.txt"},
		"changed attributes": {
			first:  rot + "echo '*.md eol=crlf' | tee docs/.gitattributes >.gitattributes",
			change: "echo '*.txt filter=rot eol=crlf' >.gitattributes; rm docs/.gitattributes; echo n | tee src/*.txt >docs/guide.md",
		},
		"a submodule":    {change: "rm src/b.txt; git init -q src/b.txt; git -C src/b.txt -c user.name=a -c user.email=a@b commit -q --allow-empty -m s", then: "rm -rf src/b.txt; git checkout -q ."},
		"sparse":         {first: "touch docs/old", change: outside, then: "git sparse-checkout set src"},
		"a sparse index": {first: "touch docs/old", change: outside, then: "git sparse-checkout set --sparse-index src"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			script := wt.Simple + c.first + "\ngit add -A; git commit -q --allow-empty -m more; git switch -qc to\n" + c.change +
				"\ngit add -A; git commit -qm to; git switch -qf main; rm -rf src docs; git checkout -q .\n" + c.then
			r, ctx := wt.New(t, script), t.Context()
			before, from, to := wt.Sh(t, r.Root, files), point(t, r, "main"), point(t, r, "to")
			stage := r.Stage(r.StageName())
			wt.Same(t, "writing", stage.Write(ctx, worktree.WriteRequest{From: from.Tree, To: to.Tree, Index: r.Git(), Sparse: true}), nil)
			wt.Same(t, "left", wt.Must(stage.TakeBack(nil)), "[]")
			wt.Same(t, "removing", stage.Remove(), nil)
			wt.Same(t, "taken back", wt.Sh(t, r.Root, files), before)

			wt.Same(t, "landing", r.Advance(ctx, worktree.AdvanceRequest{Branch: "main", From: from, To: to, Reason: "test"}), nil)
			stage = r.Stage(r.StageName())
			wt.Must(stage.Load())
			stage.Tidy()
			wt.Same(t, "removing", stage.Remove(), nil)
			wt.Same(t, "landed", wt.Sh(t, r.Root, files), wt.Sh(t, wt.New(t, script+"\ngit merge -q to").Root, files))
		})
	}
}
