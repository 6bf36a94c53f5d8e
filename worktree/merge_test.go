//go:build unix

package worktree_test

import (
	"testing"

	"github.com/coppice/coppice/worktree"
	wt "github.com/coppice/coppice/worktree/worktreetest"
)

func TestMain(m *testing.M) { wt.Main(m) }

func point(t *testing.T, r worktree.Repo, revision string) worktree.Point {
	return wt.Must(r.PointAt(t.Context(), wt.Must(r.Resolve(t.Context(), revision))))
}

// treeAfter returns HEAD's tree as a script changes it, and puts the checkout back.
func treeAfter(t *testing.T, r worktree.Repo, script string) worktree.TreeID {
	return worktree.TreeID(wt.Sh(t, r.Root, script+"; git add -A; git write-tree; git reset -q --hard"))
}

func TestThreeWayMerge(t *testing.T) {
	t.Parallel()
	r, ctx := wt.New(t, wt.Simple), t.Context()
	const top, bottom = "(echo 0; seq 1 30) >src/a.txt", "seq 1 31 >src/a.txt"
	// overlaid is the outcome of Overlay, and also that of Merge where nothing conflicts.
	for name, c := range map[string]struct{ ours, theirs, conflicts, overlaid string }{
		"one side changed":               {":", top, "[]", top},
		"the same change":                {top, top, "[]", top},
		"two ends of one file":           {top, bottom, "[]", "seq 0 31 >src/a.txt"},
		"a rename and an edit":           {"mv src/a.txt a", bottom, "[]", bottom + "; mv src/a.txt a"},
		"a new file in a renamed folder": {"mv src lib", "echo n >src/n", "[]", "mv src lib; mkdir src; echo n >src/n"},
		"the same line":                  {top + "; echo 1 >src/b.txt", "echo 2 >src/b.txt", "[src/b.txt]", top + "; echo 2 >src/b.txt"},
		"an edit and a removal":          {"echo 1 >src/b.txt", "rm src/b.txt", "[src/b.txt]", "rm src/b.txt"},
		"a file and a folder":            {"echo 1 >x", "mkdir x; echo 2 >x/y", "[x]", "mkdir x; echo 2 >x/y"},
	} {
		trees := worktree.ThreeWay{
			Base:   point(t, r, "HEAD").Tree,
			Ours:   treeAfter(t, r, c.ours),
			Theirs: treeAfter(t, r, c.theirs),
		}
		tree, conflicts, err := r.Overlay(ctx, trees)
		wt.Same(t, name, []any{tree, conflicts, err}, []any{treeAfter(t, r, c.overlaid), c.conflicts, nil})
	}
}

func TestOnlyAMergesOwnMarkersCount(t *testing.T) {
	t.Parallel()
	r := wt.New(t, wt.Simple)
	base := point(t, r, "HEAD").Tree
	merged, conflicts, err := r.Merge(t.Context(), worktree.ThreeWay{
		Base:   base,
		Ours:   treeAfter(t, r, "echo 1 >src/b.txt; echo '<<<<<<< HEAD' >example"),
		Theirs: treeAfter(t, r, "echo 2 >src/b.txt"),
	})
	wt.Same(t, "the conflicts", []any{conflicts, err}, "[[src/b.txt] <nil>]")
	wt.Same(t, "files with markers", wt.Must(r.WithMarkers(t.Context(), base, merged)), "[src/b.txt]")
}
