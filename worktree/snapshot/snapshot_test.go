//go:build unix

package snapshot_test

import (
	"fmt"
	"os"
	"slices"
	"testing"

	"github.com/coppice/coppice/worktree"
	"github.com/coppice/coppice/worktree/snapshot"
	wt "github.com/coppice/coppice/worktree/worktreetest"
)

func TestMain(m *testing.M) { wt.Main(m) }

// linked returns a new worktree of r's HEAD.
func linked(t *testing.T, r worktree.Repo) worktree.Repo {
	wt.Sh(t, r.Root, "git worktree add -q --detach ../task")
	return r.Linked(r.Abs("../task"))
}

// after runs a script between a baseline and a snapshot, and also returns all the files that it is seen to touch.
func after(t *testing.T, r worktree.Repo, script string) (s snapshot.Snapshot, touched []string) {
	files, dir := wt.Must(snapshot.ReadFiles(t.Context(), r)), t.TempDir()
	defer files.Close()
	// A file that was written in the same tick of the clock as the baseline would count as changed.
	wt.Sh(t, dir, `touch then; until touch now; [ -n "$(find now -newer then)" ]; do :; done`)
	wt.Must(files.SaveBaseline(t.Context(), dir))
	wt.Sh(t, r.Root, script)
	s = wt.Must(wt.Must(snapshot.OpenBaseline(r, dir)).Snapshot(t.Context()))
	r.Env = []string{"GIT_INDEX_FILE=" + dir + "/none"} // git diff-tree fails if the script has broken the index
	return s, slices.Sorted(slices.Values(append(wt.Must(r.ChangedPaths(t.Context(), files.Tree, s.Tree)), s.OutsideTree...)))
}

func TestNoTrickHidesAnEdit(t *testing.T) {
	t.Parallel()
	for name, script := range map[string]string{
		// The pause takes the edit out of the second in which git distrusts its index anyway.
		"restored time": `git config core.trustctime false; git config core.checkStat minimal
			cp -p src/b.txt ../was; sleep 1.1; echo x >src/b.txt; touch -r ../was src/b.txt`,
		"a lying filter": `echo 'src/b.txt filter=lie' >>"$(git rev-parse --git-path info/attributes)"
			git config filter.lie.clean 'echo b'; echo x >src/b.txt`,
		"core.worktree":  `echo x >src/b.txt; git config core.worktree "${PWD%/*}"`,
		"a broken index": `echo x >src/b.txt; echo garbage >"$(git rev-parse --git-path index)"`,
		"a locked index": `echo x >src/b.txt; touch "$(git rev-parse --git-path index).lock"; ! git commit -qam x`,
		"a named pipe":   "rm src/b.txt; mkfifo src/b.txt pipe",
	} {
		for _, inWorktree := range []bool{true, false} {
			t.Run(fmt.Sprint(name, " worktree ", inWorktree), func(t *testing.T) {
				t.Parallel()
				r := wt.New(t, wt.Simple)
				if inWorktree {
					r = linked(t, r)
				}
				wt.Sh(t, r.Root, "touch -t 202001010000 src/b.txt; git update-index --refresh")
				_, touched := after(t, r, script)
				wt.Same(t, "touched", touched, "[src/b.txt]")
			})
		}
	}
}

func TestWhatASnapshotSeesAmongIgnoredFiles(t *testing.T) {
	t.Parallel()
	const (
		out    = "echo out/ >>.gitignore; mkdir out; touch out/old; " + wt.Commit
		vendor = "echo vendor/ >>.gitignore; mkdir -p vendor/lib; echo theirs | tee vendor/a.txt >vendor/lib/guide.md; " + wt.Commit
	)
	for name, c := range map[string]struct{ before, script, touched, ignored string }{
		"ignored files are reported by folder": {
			"echo node_modules/ >>.gitignore; echo 1 | tee kept.log edited.log >.env; mkdir -p build/deep; echo 1 >build/deep/out",
			`mkdir -p node_modules/a; touch node_modules/a/1 node_modules/a/2; echo 2 >edited.log; rm .env
			echo 2 >build/deep/out; mkdir hide; echo '*' >hide/.gitignore; echo x >hide/secret`,
			"[]", "[.env edited.log hide/.gitignore hide/secret node_modules/]",
		},
		"a file that is added by force": {"", "touch x.log; git add -f x.log", "[x.log]", "[]"},
		"a folder in place of a file": {
			"", "rm src/*; mkdir src/a.txt; touch src/a.txt/x; echo a.txt/ >src/.gitignore; git init -q src/b.txt; touch src/b.txt/y",
			"[src/.gitignore src/a.txt src/b.txt src/b.txt/y]", "[src/a.txt/]",
		},
		"a folder that moves to where ignored files were": {
			out + "touch run.log", ": >.gitignore; mv docs out/docs; rm run.log; mv src run.log",
			"[.gitignore docs/guide.md out/docs/guide.md run.log/a.txt run.log/b.txt src/a.txt src/b.txt]", "[out/ run.log]",
		},
		"a file that only shares its name with a moved one": {
			vendor, ": >.gitignore; touch vendor/new; mv src/a.txt src/c.txt", "[.gitignore src/a.txt src/c.txt vendor/new]", "[vendor/]",
		},
		"a namesake deep in an ignored folder": {
			vendor, ": >.gitignore; touch vendor/new; git rm -rq docs", "[.gitignore docs/guide.md vendor/new]", "[vendor/]",
		},
		"a moved file whose place another takes": {
			out, "git mv docs out/v1; mkdir docs; echo shim >docs/guide.md", "[docs/guide.md out/v1/guide.md]", "[out/]",
		},
		"a moved file with other line endings": {
			`printf 'a\r\n' >docs/dos; touch docs/empty; ` + out + "git config core.autocrlf input",
			"git mv docs out/docs; mkdir docs; touch docs/empty",
			"[docs/dos docs/guide.md out/docs/dos out/docs/empty out/docs/guide.md]", "[out/]",
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s, touched := after(t, wt.New(t, wt.Simple+c.before), c.script)
			wt.Same(t, "touched", touched, c.touched)
			wt.Same(t, "ignored", s.Ignored, c.ignored)
		})
	}
}

func TestASubmoduleThatTheAgentChecksOutIsNoChange(t *testing.T) {
	t.Parallel()
	r := wt.New(t, `for name in deep lib; do
			git init -q ../$name; (cd ../$name; echo $name >file; [ $name = deep ] || git submodule add -q ../deep; `+wt.Commit+`)
		done
		git init -q; git submodule add -q "${PWD%/*}/lib"; `+wt.Files+wt.Commit+"git submodule --quiet deinit -f lib")
	const checkOut = "git submodule update -q --init --recursive; "
	for script, want := range map[string]string{
		"echo x >lib/stray":                "[[lib/stray] [lib]]",
		checkOut + "echo x >lib/deep/file": "[[lib/deep/file] [lib]]",
		checkOut + "cp lib/file copy":      "[[copy] []]",
	} {
		s, touched := after(t, linked(t, r), script)
		wt.Same(t, script, []any{touched, s.DirtyRepos}, want)
		wt.Sh(t, r.Root, "rm -rf ../task; git worktree prune")
	}
}

func TestLargeAndPrivateFilesStayOutOfTheTree(t *testing.T) {
	t.Parallel()
	r, ctx := wt.New(t, wt.Simple+"echo secret >key; touch large"), t.Context()
	wt.Same(t, "growing the file", os.Truncate(r.Abs("large"), snapshot.MaxUntrackedSize+1), nil)
	files := wt.Must(snapshot.ReadFiles(ctx, r, "key"))
	wt.Same(t, "left out", []any{files.Ignored, files.Oversized}, "[[key] [large]]")
	baseline := wt.Must(files.SaveBaseline(ctx, t.TempDir()))
	wt.Sh(t, r.Root, "echo more | tee -a key >>large")
	s := wt.Must(baseline.Snapshot(ctx))
	wt.Same(t, "the tree", s.Tree, wt.Sh(t, r.Root, "git rev-parse HEAD^{tree}"))
	wt.Same(t, "changed outside it", []any{s.Ignored, s.OutsideTree}, "[[key] [large]]")
}

func TestRollBackKeepsLaterEdits(t *testing.T) {
	t.Parallel()
	r := wt.New(t,
		wt.Simple+"git switch -qc to; seq 40 >src/a.txt; echo new | tee src/b.txt docs/guide.md >added; "+wt.Commit+"git switch -q main")
	tree := func(branch string) worktree.TreeID {
		return worktree.TreeID(wt.Sh(t, r.Root, "git rev-parse "+branch+"^{tree}"))
	}
	// Two files were written and staged, one was cut short, and the user has since edited another.
	wt.Sh(t, r.Root, "git checkout -q to added src/b.txt; seq 35 >src/a.txt; echo mine >docs/guide.md")
	kept := wt.Must(snapshot.RollBack(t.Context(), r, snapshot.RollBackRequest{From: tree("main"), To: tree("to"), Staged: true}))
	wt.Same(t, "kept", kept, "[docs/guide.md]")
	wt.Same(t, "the checkout", wt.Sh(t, r.Root, "git status --short; cat docs/guide.md"), "M docs/guide.md mine")
}

func TestCopyIgnoredOverwritesNothingAndFollowsNoLink(t *testing.T) {
	t.Parallel()
	r := wt.New(t, wt.Simple+"mkdir build; echo theirs | tee .env a.log unlisted.log untracked >build/out")
	to := linked(t, r)
	wt.Sh(t, to.Root, "echo mine >a.log; mkdir ../elsewhere; ln -s ../elsewhere build")
	wt.Must(snapshot.CopyIgnored(
		t.Context(),
		snapshot.CopyRequest{From: r, To: to, Patterns: []byte(".env\na.log\nbuild\nuntracked\n")}))
	wt.Same(t, "the worktree", wt.Sh(t, to.Root, "cat .env a.log; ls; ls ../elsewhere"),
		"theirs mine a.log build docs src")
}
