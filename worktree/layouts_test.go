//go:build unix

package worktree_test

import (
	"testing"
	"time"

	"github.com/coppice/coppice/audit"
	"github.com/coppice/coppice/worktree"
	"github.com/coppice/coppice/worktree/pool"
	"github.com/coppice/coppice/worktree/snapshot"
	wt "github.com/coppice/coppice/worktree/worktreetest"
)

// A layout is a kind of repository that has Files.
type layout struct {
	script string
	// sees must succeed in a new worktree.
	sees string
	// supported fails where this git cannot make the layout.
	supported string
	// onlyApply is set where the files cannot take a commit.
	onlyApply bool
}

const (
	upstream = "git init -q ../origin; cd ../origin; " + wt.Files + wt.Commit +
		"git commit -q --allow-empty -m second; git config uploadpack.allowFilter true; cd ../repo; "
	cloneURL = ` "file://${PWD%/*}/origin" .`
	hasCRLF  = "test $(wc -c <src/b.txt) = 3"
)

var layouts = map[string]layout{
	"separate git dir": {script: "git init -q --separate-git-dir ../elsewhere; " + wt.Files + wt.Commit},
	"shallow":          {script: upstream + "git clone -q --depth 1" + cloneURL},
	"partial":          {script: upstream + "git clone -q --filter=blob:none" + cloneURL},
	"alternates":       {script: upstream + "git clone -q --shared ../origin ."},
	"sparse":           {script: wt.Simple + "git sparse-checkout set src", sees: "test ! -e docs"},
	"sparse index":     {script: wt.Simple + "git sparse-checkout set --sparse-index src", sees: "test ! -e docs"},
	"sparse partial": {
		script: upstream + "git clone -q --filter=blob:none --sparse" + cloneURL + "; git sparse-checkout set src",
		sees:   "test ! -e docs",
	},
	"split index": {script: "git init -q; git config core.splitIndex true; " + wt.Files + wt.Commit},
	"many files":  {script: "git init -q; git config feature.manyFiles true; " + wt.Files + wt.Commit + "git status"},
	"autocrlf":    {script: wt.Simple + "git config core.autocrlf true; rm -r src; git checkout -q .", sees: hasCRLF},
	"eol": {
		script: "echo '*.txt text eol=crlf' >.gitattributes; " + wt.Simple + "rm -r src; git checkout -q .",
		sees:   hasCRLF,
	},
	"filters": {
		script: `git init -q; echo '*.txt filter=rot' >.gitattributes
			git config filter.rot.clean 'tr a-z n-za-m'; git config filter.rot.smudge 'tr a-z n-za-m'; ` + wt.Files + wt.Commit,
		sees: "grep -qx b src/b.txt; git show HEAD:src/b.txt | grep -qx o",
	},
	"git-lfs": {
		script:    "git init -q; git lfs install --local; git lfs track '*.txt'; " + wt.Files + wt.Commit,
		supported: "git lfs version",
		sees:      "grep -qx b src/b.txt; git show HEAD:src/b.txt | grep -q ^oid",
	},
	"reftable": {
		script:    "git init -q --ref-format=reftable; " + wt.Files + wt.Commit,
		supported: "git init -q --ref-format=reftable",
	},
	"assumed unchanged": {
		script:    wt.Simple + "git update-index --assume-unchanged src/a.txt; git update-index --skip-worktree src/b.txt",
		onlyApply: true,
	},
}

// fingerprint changes with the user's files, index, config and branches.
const fingerprint = `find . -name .git -prune -o -type f -exec git hash-object --no-filters {} + -print
	git hash-object "$(git rev-parse --git-path index)" "$(git rev-parse --git-path config)"; git for-each-ref`

// Each layout goes through all that a task does: a worktree, its audit, a commit, an apply and a run in place.
func TestEveryOrdinaryRepository(t *testing.T) {
	t.Parallel()
	for name, l := range layouts {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			if l.supported != "" && wt.Sh(t, t.TempDir(), "("+l.supported+") >/dev/null || echo no") == "no" {
				t.Skipf("not available here: %s", l.supported)
			}
			r, ctx := wt.New(t, l.script+"\necho carried >src/carried"), t.Context()
			before, head := wt.Sh(t, r.Root, fingerprint), point(t, r, "HEAD")
			monitor, files := wt.Must(snapshot.StartMonitor(ctx, r, r.StateDir, time.Now())), wt.Must(snapshot.ReadFiles(ctx, r))
			base := wt.Must(r.InternalCommit(ctx, files.Tree, "carried", head.Commit))
			wt.Same(t, "exporting the base", r.Export(ctx, base.Commit), nil)
			own, _, err := pool.Pool{Repo: r}.Add(ctx, r.Abs("../task"), base)
			wt.Same(t, "making the worktree", err, nil)
			baseline := wt.Must(wt.Must(snapshot.ReadFiles(ctx, own)).SaveBaseline(ctx, r.Abs("../baseline")))

			wt.Sh(t, own.Root, "grep -q carried src/carried; "+l.sees+`
				touch src/b.txt; echo 31 >>src/a.txt; mkdir extra; echo new >extra/new.txt; echo x >x.log`)
			first := wt.Must(baseline.Checkpoint(ctx, func(snapshot.Snapshot) error { return nil }))
			objects := r.Reader(ctx)
			defer objects.Close()
			touched := wt.Must(audit.Touched(objects, string(base.Tree), string(first.Tree)))
			wt.Same(t, "the audit", []any{touched, first.Ignored, first.ReadErrors},
				"[[extra/new.txt src/a.txt] [x.log] []]")
			wt.Same(t, "the diff", len(wt.Must(r.Diff(ctx, base.Tree, first.Tree, nil))), 2)
			wt.Same(t, "outside changes", wt.Must(monitor.Changes(ctx)), snapshot.OutsideChanges{})
			wt.Same(t, "the checkout", wt.Sh(t, r.Root, fingerprint), before)

			merge := func(trees worktree.ThreeWay) worktree.TreeID {
				tree, conflicts, err := r.Merge(ctx, trees)
				wt.Same(t, "merging", []any{conflicts, err}, "[[] <nil>]")
				return tree
			}
			if !l.onlyApply {
				tree := merge(worktree.ThreeWay{Base: base.Tree, Ours: head.Tree, Theirs: first.Tree})
				to := wt.Must(wt.Must(r.Author(ctx)).Commit(ctx, tree, "landed", head.Commit))
				wt.Same(t, "exporting it", r.Export(ctx, to.Commit), nil)
				wt.Same(t, "landing",
					r.Advance(ctx, worktree.AdvanceRequest{Branch: "main", From: head, To: to, Reason: "test"}), nil)
				wt.Same(t, "the commit", wt.Sh(t, r.Root, "git show --format= --name-only; git status --short"),
					"extra/new.txt src/a.txt ?? src/carried")
			}
			wt.Sh(t, own.Root, "rm src/b.txt; mkdir -p docs; echo more >docs/guide.md; echo more >docs/more.md")
			files = wt.Must(snapshot.ReadFiles(ctx, r))
			tree := merge(worktree.ThreeWay{Base: base.Tree, Ours: files.Tree, Theirs: wt.Must(baseline.Snapshot(ctx)).Tree})
			wt.Same(t, "applying", files.Land(ctx, tree), nil)
			wt.Same(t, "the files", wt.Sh(t, r.Root, "tail -1 src/a.txt; cat src/carried docs/*; ls src"),
				"31 carried more more a.txt carried")

			files = wt.Must(snapshot.ReadFiles(ctx, r))
			baseline = wt.Must(files.SaveBaseline(ctx, r.Abs("../baseline")))
			wt.Sh(t, r.Root, "echo again >>src/a.txt; rm src/carried")
			wt.Same(t, "in place", wt.Must(r.ChangedPaths(ctx, files.Tree, wt.Must(baseline.Snapshot(ctx)).Tree)),
				"[src/a.txt src/carried]")
			wt.Same(t, "removing", pool.Pool{Repo: r}.Remove(ctx, pool.Removal{Worktree: own}), nil)
			wt.Same(t, "worktrees", wt.Sh(t, r.Root, "git fsck --no-dangling; git worktree list | wc -l"), "1")
		})
	}
}
