//go:build linux

package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/coppice/coppice/runner/task"
)

const cacheTag = "echo 'Signature: 8a477f597d28d172789f06886806bc55' >"

func TestIgnoredWorkOfAnySizeIsKeptUntilItIsDropped(t *testing.T) {
	w := newWorld(t)
	w.sh("printf 'node_modules/\nbackend/pyvenv.cfg\n' >>.gitignore; mkdir backend; touch backend/app; git add -A; git commit -qm more")
	c := w.serve()
	r := c.work(`mkdir -p build/tagged build/forged build/env node_modules/a .venv/lib; echo notes >build/notes
		dd if=/dev/null of=build/big bs=1048576 seek=101 2>/dev/null
		` + cacheTag + `build/tagged/CACHEDIR.TAG; echo no >build/forged/CACHEDIR.TAG
		touch build/env/pyvenv.cfg node_modules/a/index .venv/pyvenv.cfg .venv/lib/a backend/pyvenv.cfg backend/run.log new
		echo '*' >.venv/.gitignore; git init -q nested; touch nested/file`)
	restored := func() string {
		return w.in(c.discard(r.TaskID, restore).Path).sh(`find backend build nested node_modules .venv -name .git -prune -o -type f -print 2>/dev/null | sort`)
	}
	const all = "backend/app\nbackend/pyvenv.cfg\nbackend/run.log\nbuild/big\nbuild/forged/CACHEDIR.TAG\nbuild/notes\nnested/file"
	contains(t, "gc", w.sh("coppice gc"), "can be built again", "build/tagged/", "kept in")
	same(t, "after gc", restored(), all)

	dropped := func(flags ...string) string {
		gc := cli[task.GC](w, append([]string{"gc", "--drop-ignored"}, flags...)...)
		return fmt.Sprint(gc.Tasks[0].DroppedIgnored, gc.FreedBytes>>20)
	}
	const want = "[backend/pyvenv.cfg backend/run.log build/] 101"
	same(t, "a dry run with the worktree", dropped("--dry-run"), want)
	c.discard(r.TaskID)
	same(t, "a dry run without it", dropped("--dry-run"), want)
	contains(t, "its text", w.sh("coppice gc --drop-ignored --dry-run"), "would delete build/")
	same(t, "after the dry runs", restored(), all)
	same(t, "the real run", dropped(), want)
	same(t, "after it", restored(), "backend/app\nnested/file")
	same(t, "the rest of the work", w.has(r.Worktree.Path+"/new"), true)
}

func TestDeepChangesToIncludedAndSetUpFoldersComeBack(t *testing.T) {
	w := newWorld(t)
	w.write(".coppice.toml", `setup = "mkdir -p out/a/b; cp ~/version out/a/b/same; cp ~/version out/a/b/edited; git init -q out/clone; touch out/clone/old"`)
	w.sh(`echo out/ >>.gitignore; echo build/ >.worktreeinclude; git add -A; git commit -qm setup; coppice trust
		mkdir -p build/a/b; echo 1 | tee ~/version >build/a/b/same`)
	c := w.serve()
	r := c.work("cat build/a/b/same")
	same(t, "untouched", fmt.Sprint(r.IgnoredTouched, r.Review), fmt.Sprint(paths(), task.NoReview))
	r = c.work(`echo deep >build/a/b/new; touch -r out/a/b/edited ~/then; echo x >out/a/b/edited; touch -r ~/then out/a/b/edited
		mv docs out/a/docs; rm out/clone/old`, args{"continue_task": r.TaskID})
	same(t, "ignored_touched", r.IgnoredTouched, paths("build/", "out/"))
	w.sh("coppice gc")
	for _, version := range []string{"2", "3"} {
		w.sh("echo " + version + " | tee ~/version >build/a/b/same")
		folder := w.in(c.discard(r.TaskID, restore).Path)
		same(t, "the files", strings.Fields(folder.sh("cat build/a/b/new out/a/b/edited build/a/b/same out/a/b/same; ls out/a/docs; ls -A out/clone")),
			[]string{"deep", "x", version, version, "guide.md", ".git"})
		c.discard(r.TaskID)
	}
}

func TestAnEditedIncludedFileNeverExpires(t *testing.T) {
	takesLong(t)
	w := newWorld(t)
	w.sh("echo A=1 >.env; echo .env >.worktreeinclude; git add -A; git commit -qm include")
	c := w.serve()
	work := func(name string) string { return c.work("echo B=2 >>.env; touch " + name).TaskID }
	merged, inFolder, discarded, untouched := work("a"), work("b"), work("c"), c.work("touch d").TaskID
	contains(t, "warnings", lines(c.land(merged).Warnings), "does not expire", ".env")
	c.land(inFolder, args{"keep_worktree": true})
	c.land(untouched)
	same(t, "a discard has no end", c.discard(discarded).Expires.IsZero(), true)
	for _, id := range []string{merged, inFolder, discarded, untouched} {
		w.age(id, 31)
	}
	for _, command := range []string{"coppice gc --dry-run", "coppice gc"} {
		same(t, "expired in "+command, w.sh(command+" | grep expired | cut -f1"), untouched)
	}
	for _, id := range []string{merged, inFolder, discarded} {
		same(t, "the file", w.read(c.discard(id, restore).Path+"/.env"), "A=1\nB=2\n")
	}
	w.sh("coppice gc --drop-ignored")
	w.age(merged, 8)
	same(t, "expired once it is dropped", w.sh("coppice gc | grep expired | cut -f1"), merged)
}

func TestWorkThatCannotBeReadIsNeitherMergedNorRemoved(t *testing.T) {
	w := newWorld(t).unprivileged()
	c := w.serve()
	r := c.run("touch src/new; echo x >>docs/guide.md; chmod 000 docs", isolated, args{"edit_scope": []string{"src"}})
	ended(t, r, task.Error, task.AuditFailed)
	contains(t, "error", r.Error, "docs")
	folder, anyway := w.in(r.Worktree.Path), args{"allow_unfinished": true}
	w.refusesMerge(c, r.TaskID, anyway, task.RefusedUnreadable, "docs")
	contains(t, "discard", w.coppice("discard", r.TaskID).stderr, "cannot be read: docs")
	contains(t, "gc", w.sh("coppice gc"), "kept", "cannot be read: docs")
	for _, hide := range []string{"chmod 444 docs", "chmod 755 docs; chmod 000 docs/guide.md"} {
		folder.sh(hide)
		w.refusesMerge(c, r.TaskID, anyway, task.RefusedUnreadable, "docs/guide.md")
	}
	folder.sh("chmod 644 docs/guide.md")
	w.refusesMerge(c, r.TaskID, anyway, task.RefusedScope, "docs/guide.md")
}

func TestReadOnlyFoldersStopNothing(t *testing.T) {
	takesLong(t)
	w := newWorld(t).unprivileged()
	w.sh("coppice warm 1")
	c := w.serve()
	r := c.work(`mkdir -p build/a build/node_modules build/shut; echo 1 >build/a/out; echo 2 >src/run.log; echo 3 >build/shut/out
		touch build/node_modules/x new; chmod -R a-w .; chmod 000 build/shut`)
	for range 2 {
		c.discard(r.TaskID)
		folder := w.in(c.discard(r.TaskID, restore).Path)
		same(t, "the files", folder.sh("test ! -w build/a; chmod 700 build/shut; cat build/a/out src/run.log build/shut/out; chmod -R a-w ."), "1\n2\n3")
	}
	w.sh("echo theirs >src/b.txt; git commit -qam theirs")
	same(t, "after a sync", c.work("cat src/b.txt", args{"continue_task": r.TaskID, "sync": true}).Response, "theirs")
	lacks(t, "warnings", lines(c.land(r.TaskID).Warnings), "it has landed, but")
	same(t, "the worktree is there", w.has(r.Worktree.Path), false)
	eventually(t, "a spare", func() bool { return len(w.spares("ready")) > 0 })
	c.work("touch src/other other; echo x >>src/a.txt; test ! -e build")
	w.sh("coppice gc --drop-ignored")
	w.awaitRest()
	same(t, "what is left", w.sh("find ../state -name out -o -name run.log"), "")
}

func TestNoTaskExpiresWithTheOnlyCopyOfSomething(t *testing.T) {
	w := newWorld(t)
	c := w.serve()
	stray, merged := c.work("touch a"), c.work("touch b")
	c.land(stray.TaskID)
	c.land(merged.TaskID)
	w.write(stray.Worktree.Path+"/saved-late", "precious")
	w.age(stray.TaskID, 8)
	contains(t, "with a stray file", w.sh("coppice gc"), "does not expire until")
	same(t, "the file", w.sh("cat ../state/records/*/found-*/saved-late"), "precious")
	w.age(merged.TaskID, 8)
	contains(t, "without the repository", w.sh("mv .git ../away; coppice gc --all; mv ../away .git"), merged.TaskID+"\t-\tmerged\t0.0 KiB\tkept", "only copy")
}

func TestGCFreesAFullDisk(t *testing.T) {
	w := newWorld(t)
	w.sh("head -c 500000 /dev/zero >large; git add -A; git commit -qm large")
	out := w.inNamespace(`mkdir -p "$COPPICE_HOME"; mount -t tmpfs -o size=4m none "$COPPICE_HOME"`, `set -e
		fill() { cat /dev/zero >>"$COPPICE_HOME/filler" 2>/dev/null || true; }
		run() { coppice run --worktree --name "$@" >/dev/null 2>&1; }
		run one 'echo 1 >new; echo 2 >run.log'
		fill; coppice gc --all | grep -c '	freed	'
		if coppice path one 2>/dev/null; then exit 1; fi
		rm "$COPPICE_HOME/filler"
		run two 'mkdir -p build/node_modules; head -c 1500000 /dev/zero >build/node_modules/x; echo 3 >build/notes'
		head -c 600000 /dev/urandom >"$(coppice path two)/by-hand"
		fill; coppice gc --all | grep -c '	freed	'
		rm "$COPPICE_HOME/filler"
		coppice restore one >/dev/null; coppice restore two >/dev/null
		cat "$(coppice path one)/new" "$(coppice path one)/run.log" "$(coppice path two)/build/notes"
		wc -c <"$(coppice path two)/by-hand"`)
	same(t, "the output, with "+out.stderr, strings.Fields(out.stdout), []string{"1", "1", "1", "2", "3", "600000"})
}

func TestKeptFilesCrossFileSystems(t *testing.T) {
	w := newWorld(t)
	out := w.inNamespace(`mkdir -p "$COPPICE_HOME/records"; mount -t tmpfs -o size=1m none "$COPPICE_HOME/records"`, `
		coppice run --worktree --name job 'mkdir -p build/a; echo 1 >build/a/out; head -c 2000000 /dev/zero >big.log' >/dev/null 2>&1
		folder=$(coppice path job)
		coppice discard job 2>&1 | grep -c 'no space left'
		rm "$folder/big.log" && coppice discard job >/dev/null && test ! -e "$folder" && coppice restore job >/dev/null
		cat "$folder/build/a/out"`)
	same(t, "the output, with "+out.stderr, out.stdout, "1\n1\n")
}

func TestADamagedWorktreeKeepsItsBranchesAndIgnoredFiles(t *testing.T) {
	w := newWorld(t)
	c := w.serve()
	r := c.work("touch new")
	w.in(r.Worktree.Path).sh("git branch idea $(git commit-tree -m idea -p HEAD HEAD:); echo notes >run.log; rm .git")
	c.discard(r.TaskID)
	same(t, "after a restore", w.in(c.discard(r.TaskID, restore).Path).sh("git log -1 --format=%s idea; cat run.log"), "idea\nnotes")
}

func TestATurnInPlaceKeepsTheEarlierVersionsOfIgnoredFiles(t *testing.T) {
	w := newWorld(t)
	w.sh("echo '*.local' >>.gitignore; echo edited >a.local; echo removed >src/b.local; echo same >docs/c.local")
	w.sh("touch $(seq -f %g.log 205)")
	c := w.serve()
	r := c.run("echo new >a.local; rm src/b.local; touch docs/c.local")
	ended(t, r, task.Success, task.Completed)
	contains(t, "the warnings", lines(r.Warnings), "before-turn-1: a.local, src/b.local")
	c.run("true", args{"continue_task": r.TaskID})
	same(t, "the copies", w.sh("cd ../state/records/"+r.TaskID+"; find before-turn-* | sort; cat before-turn-1/a.local before-turn-1/src/*"),
		"before-turn-1\nbefore-turn-1/a.local\nbefore-turn-1/src\nbefore-turn-1/src/b.local\nedited\nremoved")
}

func TestATurnInPlaceKeepsWhatNoSnapshotHolds(t *testing.T) {
	w := newWorld(t)
	w.sh(`printf 'data/\nnode_modules/\n' >>.gitignore; mkdir -p data/deep node_modules/x; echo built >node_modules/x/index.js
		echo rows >data/deep/rows.csv; echo same >data/deep/same.csv; echo first >run.log
		git init -q inner; cd inner; echo old | tee clean >edited; git add .; git commit -qm first; echo mine >edited`)
	sparse := func(name string, size int64) {
		w.sh("touch " + name)
		must(t, os.Truncate(filepath.Join(w.repo, name), size))
	}
	sparse("large.bin", 11<<20)
	for _, name := range []string{"huge.bin", "data/written.img", "data/idle.img"} {
		sparse(name, 300<<20)
	}
	c := w.serve()
	r := c.run(`echo gone | tee data/deep/rows.csv large.bin inner/edited inner/clean node_modules/x/index.js
		echo more | tee -a run.log data/written.img; rm huge.bin`)
	ended(t, r, task.Success, task.Completed)
	contains(t, "the warnings", lines(r.Warnings),
		"before-turn-1: ", "data/deep/rows.csv", "or unreadable: data/written.img")
	copies := w.in(filepath.Join(w.state, "records", r.TaskID, "before-turn-1"))
	same(t, "the copies", copies.sh("find . -type f | sort; cat data/deep/rows.csv inner/edited; wc -c <huge.bin; wc -c <large.bin"),
		"./data/deep/rows.csv\n./huge.bin\n./inner/clean\n./inner/edited\n./large.bin\nrows\nmine\n314572800\n11534336")
	same(t, "the links to a file that stayed", w.sh("find data -name idle.img -links 1"), "data/idle.img")

	sparse("huge.bin", 300<<20)
	idle := c.run("true")
	same(t, "a turn that changes nothing", fmt.Sprint(idle.FilesTouched, idle.IgnoredTouched, idle.Warnings), "[] [] []")
}

func TestAnUndoInPlaceLeavesWhatTheUserSavedMeanwhile(t *testing.T) {
	w, c := agyWorld(t)
	// The stand-in's hidden side effect is an editor's save. It comes before the agent's step by more than the
	// delay that Coppice allows a report.
	r := c.run("@secretly echo mine >>src/a.txt; sleep 2.2\n@write made x")
	contains(t, "audit_note", r.AuditNote, "somebody else's edits", "leaves them: src/a.txt")
	m := c.merge(r.TaskID, args{"undo": true})
	contains(t, "the warnings", lines(m.Warnings), "stay as they are: src/a.txt")
	same(t, "the files", w.sh("git status --short; tail -1 src/a.txt"), " M src/a.txt\nmine")
}

func TestATurnOutsideGitKeepsEarlierVersions(t *testing.T) {
	w := newWorld(t)
	dir := t.TempDir()
	w.in(dir).sh("mkdir sub; echo first | tee same edited >sub/removed")
	r := w.serve().run("echo second >edited; rm sub/removed", args{"cwd": dir})
	contains(t, "the warnings", lines(r.Warnings), "before-turn-1: edited, sub/removed")
	same(t, "the copies", w.sh("cd ../state/records/*/before-turn-1; find . -type f | sort; cat edited sub/removed"),
		"./edited\n./sub/removed\nfirst\nfirst")
}

func TestCopiesSurviveAnAppendALinkAndADeletedRepository(t *testing.T) {
	w := newWorld(t)
	w.sh(`echo '*.local' >>.gitignore; echo one >grown.local; echo secret >../real; ln -s ../real link.local
		git init -q inner; cd inner; echo old >file; git add .; git commit -qm only`)
	r := w.serve().run("echo two >>grown.local; echo other >link.local; rm -rf inner")
	copies := w.in(filepath.Join(w.state, "records", r.TaskID, "before-turn-1"))
	same(t, "the copies", copies.sh("cat grown.local link.local; git -C inner log --format=%s"), "one\nsecret\nonly")
}
