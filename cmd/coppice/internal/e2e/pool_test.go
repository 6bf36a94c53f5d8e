//go:build linux

package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/coppice/coppice/runner/task"
)

func (w *world) spares(state string) []string {
	dirs, _ := filepath.Glob(w.state + "/pool/*/" + state + "-*")
	return dirs
}

const inodeOfA = "ls -i src/a.txt"

func TestChecksDrawOnThePoolUnlessItIsOff(t *testing.T) {
	w := newWorld(t)
	c := w.serve()
	w.sh("coppice warm 2")
	inodes := w.sh("for spare in ../state/pool/*/ready-*/files; do (cd $spare; " + inodeOfA + "); done")
	w.configure("pool_size = 0")
	off := w.serve().work("touch new; " + inodeOfA)
	lacks(t, "the spares' files", inodes, off.Response)
	contains(t, "warm with the pool off", w.coppice("warm").stderr, "pool_size = 0")
	contains(t, "the spares' files", inodes+"\n", c.land(off.TaskID, args{"verify": inodeOfA}).Verify.OutputTail)
}

func TestALargeRepositoryGetsAPoolThatIsSharedBoundedAndFreed(t *testing.T) {
	takesLong(t)
	small := newWorld(t)
	small.serve().work("true")
	same(t, "a small repository has a pool", small.has(small.state+"/pool"), false)

	w := small.with("COPPICE_HOME=" + small.dir + "/large")
	w.state = small.dir + "/large"
	w.sh("mkdir many; cd many; seq 2000 | while read -r n; do : >$n; done; head -c 400000 /dev/zero >big; git add -A; git commit -qm many")
	servers := []*client{w.serve(), w.serve()}
	c := servers[0]
	c.discard(c.work("touch x").TaskID)
	w.awaitRest()
	same(t, "the pool is filled", len(w.spares("ready")) >= 2, true)
	var starts []pending
	for i := range 4 {
		starts = append(starts, servers[i%2].begin("general_task", isolated, args{"prompt": fmt.Sprint("ls own-* 2>/dev/null || touch own-", i)}))
	}
	for i, p := range starts {
		same(t, "files_touched", decode[task.Result](servers[i%2], p).FilesTouched, paths(task.Path(fmt.Sprint("own-", i))))
	}
	w.awaitRest()
	same(t, "pools in a dry run", len(cli[task.GC](w, "gc", "--dry-run").Pools), 1)
	w.coppice("gc")
	w.awaitRest()
	same(t, "what gc left", w.sh("find ../large -name big"), "")

	w.configure("pool_max_mb = 1")
	contains(t, "warm beyond the bound", w.coppice("warm", "3").stderr, "only 1 of 3", "pool_max_mb")
	old := time.Now().AddDate(0, 0, -4)
	must(t, os.Chtimes(filepath.Dir(w.spares("ready")[0]), old, old))
	w.serve()
	eventually(t, "the pool expires", func() bool { return len(w.spares("ready")) == 0 })
}

func TestCacheFoldersGoToTheNextTaskAndToNoCheck(t *testing.T) {
	takesLong(t)
	w := newWorld(t)
	w.write(".coppice.toml", `cache = ["build/", "src", "docs/out"]`)
	w.sh("git add -A; git commit -qm cache")
	c := w.serve()
	first := c.work("mkdir build docs/out; echo built >build/out; echo work >docs/out/page; echo x >src/x.log")
	contains(t, "the discard's warnings", lines(c.discard(first.TaskID).Warnings), "can be built again: build/", "src/x.log")

	second := c.work("cat build/out; test ! -e docs/out; test ! -e src/x.log; touch new")
	same(t, "the second task", fmt.Sprint(second.Response, second.FilesTouched, second.IgnoredTouched), "built[new] []")
	c.discard(second.TaskID)
	w.sh("git checkout -q -b unignored; : >.gitignore; git commit -qam 'ignore nothing'; git checkout -q main")
	pending := w.with("COPPICE_CONFIG=" + w.dir + "/off.toml")
	w.write("../off.toml", "pool_size = 0\n"+userConfig)
	c.land(pending.serve().work("test ! -e build; touch other").TaskID, args{"verify": "test ! -e build"})
	same(t, "shelves", len(w.spares("cache")), 1)
	same(t, "where git would see the cache", c.work("test ! -e build", args{"base": "unignored"}).FilesTouched, paths())

	w.sh("mkdir build; echo mine >build/out; echo build/ >.worktreeinclude")
	included := c.work("cat build/out; echo changed >build/new")
	c.discard(included.TaskID)
	same(t, "an included folder", fmt.Sprint(included.Response, w.spares("cache")), "mine[]")

	w.write(".coppice.toml", `cache = ["../elsewhere"]`)
	contains(t, "a bad folder", c.refusal("general_task", isolated, args{"prompt": "true"}), "cache", "../elsewhere")
}

func TestASpareOfAnotherUmaskIsNotUsed(t *testing.T) {
	w := newWorld(t)
	modes := w.sh(`(umask 077; coppice warm 1 >/dev/null); umask 022
		coppice run --worktree --name modes true >/dev/null 2>&1; ls -l "$(coppice path modes)/src/b.txt" | cut -c1-10`)
	same(t, "a file's mode", modes, "-rw-r--r--")
}
