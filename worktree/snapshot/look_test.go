//go:build linux

package snapshot_test

import (
	"os"
	"strings"
	"testing"
	"time"

	"github.com/coppice/coppice/worktree/snapshot"
	wt "github.com/coppice/coppice/worktree/worktreetest"
)

// A step is a change by the user, and whether the look after it must be a full scan.
type step struct {
	script string
	full   bool
}

func TestALookGivesWhatAFullScanDoes(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		setup string
		steps []step
	}{
		"plain edits": {"", []step{
			{"true", false},
			{"echo x >src/b.txt; mkdir -p new/deep; echo n >new/deep/n; ln -s nowhere link", false},
			{"echo b >src/b.txt; rm src/a.txt; chmod +x docs/guide.md", false},
			{"mv docs moved; mv new docs; rm link; mkdir link; touch link/in", false},
			{"rm -r src; echo file >src", false},
		}},
		"ignored files": {"mkdir build; echo kept >build/tracked; git add -f build; git commit -qm build", []step{
			{"touch a.log build/new; mkdir build/sub src/build; touch build/sub/x src/build/x", false},
			{"echo more >>build/tracked; rm a.log; mkdir a.log; touch a.log/in", false},
			{"mv src/build src/seen", false},
			{"echo '!a.log' >>.gitignore", true},
			{"echo seen >>.git/info/exclude", true},
			{"mkdir self; echo '*' >self/.gitignore; touch self/in", true},
			{"echo in >self/.gitignore", true},
			{"touch self/more", false},
		}},
		"staged work": {"echo staged >src/b.txt; git mv src/a.txt a; git add src", []step{
			{"echo again >>src/b.txt; echo back >src/a.txt", false},
			{"git add src", false},
			{"git commit -qm staged", false},
			{"git rm -q --cached a; git rm -q docs/guide.md", false},
			{"git reset -q --soft HEAD~", false},
			{"git stash -qu", false},
			{"touch x.log; git add -f x.log", true},
			{"echo x >x.log; git commit -qam log", false},
			{"git rm -q --cached x.log", true},
			{"touch later; git add -N later", true},
			{"rm later; git reset -q", true},
			{"echo c >src/c", false},
		}},
		"settings": {"printf 'crlf\\r\\n' >dos; git add dos; git commit -qm dos; git config core.autocrlf input; git config core.fileMode false", []step{
			{"printf 'more\\r\\n' | tee -a dos src/b.txt >new; chmod +x docs/guide.md new", false},
			{"git config core.fileMode true", true},
			{"echo '* -text' >.gitattributes", true},
			{"git config core.ignoreCase true", true},
			{"mv docs Docs", true},
		}},
		"flags": {"git update-index --assume-unchanged src/a.txt; git update-index --skip-worktree src/b.txt", []step{
			{"echo hidden | tee -a src/a.txt >src/b.txt", false},
			{"rm src/b.txt", true},
		}},
		"other repositories": {"git init -q sub; git -C sub commit -q --allow-empty -m one; git add sub 2>/dev/null; git commit -qm sub", []step{
			{"git -C sub commit -q --allow-empty -m two; touch sub/inside", false},
			{"mkfifo pipe", true},
			{"git init -q docs/nested; touch docs/nested/in", true},
			{"rm -rf docs/nested/.git", true},
		}},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			r := wt.New(t, wt.Simple+c.setup)
			wt.Must(snapshot.Look(t.Context(), r)).Close()
			if _, err := os.Stat(r.ManifestFile()); err != nil {
				t.Skip("this file system's stamps are not relied on")
			}
			traced, trace := r, r.Abs("../trace")
			traced.Env = []string{"GIT_TRACE=" + trace}
			for _, s := range c.steps {
				wt.Sh(t, r.Root, ": >../trace; "+s.script)
				look, scan := wt.Must(snapshot.Look(t.Context(), traced)), wt.Must(snapshot.ReadFiles(t.Context(), r))
				describe := func(f *snapshot.Files) []any {
					return []any{f.Head, f.Tree, f.Untracked, f.Ignored, f.Repos, f.Staged, f.Uncommitted}
				}
				wt.Same(t, "after "+s.script, describe(look), describe(scan))
				wt.Same(t, "a full scan after "+s.script, strings.Contains(string(wt.Must(os.ReadFile(trace))), "git status"), s.full)
				look.Close()
				scan.Close()
			}
		})
	}
}

func TestADamagedManifestIsNotUsed(t *testing.T) {
	t.Parallel()
	r := wt.New(t, wt.Simple)
	wt.Must(snapshot.Look(t.Context(), r)).Close()
	wt.Sh(t, r.Root, "sed -i s/b.txt/c.txt/ ../state/manifests/*; echo x >src/b.txt")
	look := wt.Must(snapshot.Look(t.Context(), r))
	defer look.Close()
	head := wt.Must(r.PointAt(t.Context(), look.Head))
	wt.Same(t, "the change", wt.Must(r.ChangedPaths(t.Context(), head.Tree, look.Tree)), "[src/b.txt]")
}

func TestARuleFileThatOnlyTheIndexHasStillHolds(t *testing.T) {
	t.Parallel()
	r := wt.New(t, wt.Simple+"git update-index --skip-worktree .gitignore; rm .gitignore")
	wt.Must(snapshot.Look(t.Context(), r)).Close()
	wt.Sh(t, r.Root, "touch new.log")
	look := wt.Must(snapshot.Look(t.Context(), r))
	defer look.Close()
	wt.Same(t, "what is ignored", look.Ignored, "[new.log]")
}

func TestABaselineOfAFileThatIsAssumedUnchanged(t *testing.T) {
	t.Parallel()
	r := wt.New(t, wt.Simple+"git update-index --assume-unchanged src/b.txt")
	wt.Must(snapshot.Look(t.Context(), r)).Close()
	wt.Sh(t, r.Root, "echo mine >src/b.txt")
	look := wt.Must(snapshot.Look(t.Context(), r))
	defer look.Close()
	baseline := wt.Must(look.SaveBaseline(t.Context(), r.Abs("../baseline")))
	wt.Sh(t, r.Root, "echo theirs >src/b.txt; echo '*.tmp' >>.gitignore")
	changed := wt.Must(r.ChangedPaths(t.Context(), look.Tree, wt.Must(baseline.Snapshot(t.Context())).Tree))
	wt.Same(t, "what changed", changed, "[.gitignore src/b.txt]")
}

func TestTheMonitorOutlastsItsObjects(t *testing.T) {
	t.Parallel()
	r := wt.New(t, wt.Simple+"echo staged >src/b.txt; git add src")
	monitor := wt.Must(snapshot.StartMonitor(t.Context(), r, r.StateDir, time.Now()))
	defer monitor.Close()
	wt.Sh(t, r.Root, "rm -rf ../state/archive/*/objects/??; echo edited >src/a.txt")
	changed := wt.Must(monitor.Changes(t.Context())).Files
	wt.Same(t, "what changed", []any{len(changed), changed[0].Path}, "[1 src/a.txt]")
}
