//go:build unix

package pool_test

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/coppice/coppice/worktree"
	"github.com/coppice/coppice/worktree/pool"
	wt "github.com/coppice/coppice/worktree/worktreetest"
)

func TestMain(m *testing.M) { wt.Main(m) }

// warmPool returns a pool with one spare, of a Simple repository that script has changed.
func warmPool(t *testing.T, script string) pool.Pool {
	t.Parallel()
	p := pool.Pool{Repo: wt.New(t, wt.Simple+script), Size: 1, MaxBytes: 1 << 20}
	wt.Same(t, "spares", wt.Must(p.Warm(t.Context(), 1)), 1)
	return p
}

// add makes a worktree of HEAD, and reports whether it came from a spare.
func add(t *testing.T, p pool.Pool, name string) (added worktree.Repo, fromSpare bool) {
	head := wt.Must(p.Repo.PointAt(t.Context(), wt.Must(p.Repo.Resolve(t.Context(), "HEAD"))))
	spares := wt.Must(filepath.Glob(p.Repo.StateDir + "/pool/*/*/files"))
	var folders []os.FileInfo
	for _, spare := range spares {
		held := wt.Must(os.Open(spare)) // so that no new folder gets its inode
		defer held.Close()
		folders = append(folders, wt.Must(held.Stat()))
	}
	added, files, err := p.Add(t.Context(), p.Repo.Abs("../"+name), head)
	if err != nil {
		t.Fatal(err)
	}
	files.Close()
	root := wt.Must(os.Stat(added.Root))
	return added, slices.ContainsFunc(folders, func(spare os.FileInfo) bool { return os.SameFile(spare, root) })
}

func recycle(t *testing.T, p pool.Pool, r worktree.Repo) {
	wt.Same(t, "removing", p.Remove(t.Context(), pool.Removal{Worktree: r}), nil)
	wt.Same(t, "maintaining", p.Maintain(t.Context()), nil)
}

func needsProc(t *testing.T) {
	if runtime.GOOS != "linux" {
		t.Skip("worktrees are recycled only where /proc shows who is in them")
	}
}

// everything describes a worktree, and git's state in it, in full.
const everything = `find . -name .git -print -prune -o -print | sort | while read -r f; do
		ls -ld "$f" | cut -c1-10; echo "$f"; [ ! -f "$f" ] || [ "$f" = ./.git ] || git hash-object --no-filters "$f"
	done
	git ls-files -v --stage; git status --porcelain --ignored; ls "$(git rev-parse --git-dir)" | grep -v -e ORIG_HEAD -e logs`

func TestARecycledWorktreeIsPristine(t *testing.T) {
	needsProc(t)
	p := warmPool(t, "echo '*.md text' >.gitattributes; "+wt.Commit)
	messy, _ := add(t, p, "messy")
	untouched := wt.Must(os.Open(messy.Abs("src/a.txt"))) // holding it keeps its inode from being reused
	defer untouched.Close()
	wt.Sh(t, messy.Root, `printf 'guide\r\n' >docs/guide.md; chmod 400 .gitignore; chmod 700 docs
		echo x >src/b.txt; git update-index --skip-worktree src/b.txt
		git init -q src; mkfifo pipe; mkdir empty build; echo x >build/out; echo x >new; git bisect start`)
	recycle(t, p, messy)
	wt.Sh(t, p.Repo.Root, "echo moved >>src/b.txt; git commit -qam moved")

	recycled, _ := add(t, p, "recycled")
	wt.Same(t, "it is the same folder",
		os.SameFile(wt.Must(untouched.Stat()), wt.Must(os.Stat(recycled.Abs("src/a.txt")))), true)
	fresh, _ := add(t, pool.Pool{Repo: p.Repo}, "fresh")
	wt.Same(t, "against a fresh worktree", wt.Sh(t, recycled.Root, everything), wt.Sh(t, fresh.Root, everything))
}

func TestASpareIsUsedOnlyIfItFits(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		change string
		used   bool
		bytes  int
	}{
		"a new commit": {"echo long >src/b.txt; " + wt.Commit, true, 5},
		"edited":       {"cd ../state/pool/*/ready-*/files; echo tampered >src/b.txt", false, 2},
		"littered":     {"cd ../state/pool/*/ready-*/files; touch x.log", false, 2},
		"config":       {"git config core.autocrlf true", false, 3},
		"attributes":   {"echo '*.txt eol=crlf' >.gitattributes; " + wt.Commit, false, 3},
	} {
		t.Run(name, func(t *testing.T) {
			p := warmPool(t, "")
			wt.Sh(t, p.Repo.Root, c.change)
			added, used := add(t, p, "task")
			wt.Same(t, "the spare was used", used, c.used)
			wt.Same(t, "the worktree", wt.Sh(t, added.Root, "wc -c <src/b.txt; git status --short --ignored"), c.bytes)
		})
	}
}

func TestAWorktreeThatSomeoneIsStillInIsNotRecycled(t *testing.T) {
	needsProc(t)
	p := warmPool(t, "")
	added, _ := add(t, p, "task")
	shell := exec.Command("sleep", "3600")
	shell.Dir = added.Abs("src")
	if err := shell.Start(); err != nil {
		t.Fatal(err)
	}
	defer func() { _, _ = shell.Process.Kill(), shell.Wait() }()
	recycle(t, p, added)
	cwd := wt.Must(os.Readlink(fmt.Sprintf("/proc/%d/cwd", shell.Process.Pid)))
	wt.Same(t, cwd+" is deleted", strings.HasSuffix(cwd, "(deleted)"), true)
}

func TestAHalfMadeSpareIsNeverClaimedAndIsSweptAway(t *testing.T) {
	p := warmPool(t, "")
	// This is what a process leaves if it is killed while it makes a spare.
	wt.Sh(t, p.Repo.StateDir, "cd pool/*; mv ready-* making-killed; rm making-killed/files/src/b.txt")
	added, used := add(t, p, "task")
	wt.Same(t, "the next worktree", []any{used, wt.Sh(t, added.Root, "cat src/b.txt")}, "[false b]")
	wt.Same(t, "maintaining", p.Maintain(t.Context()), nil)
	wt.Same(t, "the pool", wt.Sh(t, p.Repo.StateDir, "ls pool/* | cut -d- -f1"), "capacity lent ready")
}

func TestAPoolThatIsFullIsNotTriedAgain(t *testing.T) {
	t.Parallel()
	p := pool.Pool{Repo: wt.New(t, wt.Simple), Size: 1, MaxBytes: 10}
	wt.Same(t, "spares", wt.Must(p.Warm(t.Context(), 1)), 0)
	wt.Same(t, "needs maintenance", p.NeedsMaintenance(), false)
}

func TestAddLeavesAFolderThatIsInTheWay(t *testing.T) {
	p := warmPool(t, "mkdir ../task; echo mine >../task/file")
	head := wt.Must(p.Repo.PointAt(t.Context(), wt.Must(p.Repo.Resolve(t.Context(), "HEAD"))))
	_, _, err := p.Add(t.Context(), p.Repo.Abs("../task"), head)
	wt.Same(t, "it failed", err != nil, true)
	wt.Same(t, "the folder", wt.Sh(t, p.Repo.Root, "cat ../task/file"), "mine")
}

func TestKeptFilesComeBack(t *testing.T) {
	t.Parallel()
	p := pool.Pool{Repo: wt.New(t, wt.Simple)}
	added, _ := add(t, p, "task")
	wt.Sh(t, added.Root,
		"mkdir build ../outside; echo 1 >build/out; echo 2 >dropped.log; echo 3 >../outside/file; ln -s ../outside link")
	keep, dir := []string{"build/", "build/out", "link/file"}, t.TempDir()
	wt.Same(t, "removing", p.Remove(t.Context(), pool.Removal{Worktree: added, Keep: keep, KeepDir: dir}), nil)
	added, _ = add(t, p, "task")
	wt.Same(t, "restoring", pool.RestoreKept(added, keep, dir), nil)
	wt.Same(t, "the files", wt.Sh(t, added.Root, "ls; cat build/out ../outside/file"), "build docs src 1 3")
}
