//go:build unix

package e2e

import (
	"fmt"
	"net"
	"strings"
	"testing"

	"github.com/coppice/coppice/runner/task"
)

func TestIncludedFilesAreCopiedAndEnterNoObject(t *testing.T) {
	w := newWorld(t)
	w.sh(`echo SECRET=1 >.env; echo no >other.log; echo visible >not-ignored
		mkdir -p build/bin; echo tool >build/bin/tool; chmod 755 build/bin/tool; ln -s bin/tool build/link; echo no >build/skipped`)
	w.write(".worktreeinclude", "\ufeff.env\r\n# tools\r\nbuild/*\r\n!build/skipped\r\nnot-ignored\r\n")
	c := w.serve()
	r := c.work("cat .env build/link; test -x build/bin/tool; test -L build/link; ls build; test ! -e other.log; touch new")
	same(t, "what the agent saw", r.Response, "SECRET=1\ntool\nbin\nlink")
	same(t, "the audit", fmt.Sprint(r.FilesTouched, r.IgnoredTouched, r.Warnings), "[new] [] []")

	w.sh("git switch -qc unguarded; git rm -q .gitignore; git commit -qm unguarded; git switch -q main")
	same(t, "from a base that does not ignore it", c.work("cat .env", args{"base": "unguarded"}).FilesTouched, paths())
	w.sh("! git cat-file -e $(git hash-object .env) 2>/dev/null")

	careless := c.work(": >.gitignore; echo MORE=2 >>.env; git add -A; git commit -qm everything")
	same(t, "a careless agent's audit", fmt.Sprint(careless.FilesTouched, careless.IgnoredTouched), "[.gitignore] [.env]")
	c.discard(careless.TaskID)
	same(t, "after a restore", c.run("cat .env", args{"continue_task": careless.TaskID}).FilesTouched, paths(".gitignore"))
	c.land(careless.TaskID)
	same(t, "the commit, and the user's file", w.sh("git show --format= --name-only; cat .env"), ".gitignore\nSECRET=1")
}

func TestSetupRunsOnlyOnceTrusted(t *testing.T) {
	w := newWorld(t)
	c := w.serve()
	w.write(".coppice.toml", `setup = "echo installing; mkdir build; echo dep >build/dep; echo $$ >generated; echo bumped >src/b.txt"`)
	contains(t, "before trust", c.refusal("general_task", isolated, args{"prompt": "true"}), "coppice trust")
	contains(t, "an agent's attempt", c.run("coppice trust 2>&1 || true").Response, "only the user")
	contains(t, "coppice trust", w.coppice("trust").stdout, "echo installing")

	r := c.work("cat build/dep src/b.txt; git status --short; echo 'setup = \"touch ~/planted\"' >.coppice.toml; echo x >new")
	same(t, "what the agent saw", r.Response, "dep\nbumped\n?? .coppice.toml\n?? generated")
	contains(t, "the stream", w.read(r.StreamFile), "$ Setup echo installing", "\ninstalling\n")
	same(t, "the audit", fmt.Sprint(r.FilesTouched, r.IgnoredTouched), "[.coppice.toml new] []")
	same(t, "the base", w.sh("git show "+r.Worktree.BaseCommit+":src/b.txt"), "bumped")

	c.discard(r.TaskID)
	again := c.run("cat build/dep; cp $COPPICE_CHECKOUT/.coppice.toml .", args{"continue_task": r.TaskID})
	same(t, "in a worktree made again", fmt.Sprint(again.Response, again.FilesTouched, again.Worktree), fmt.Sprint("dep", paths("new"), r.Worktree))
	c.land(r.TaskID)
	same(t, "the commit", w.sh("git show --format= --name-only"), "new")
	c.work("echo 'setup = \"touch ~/planted\"' >.coppice.toml; coppice run --worktree 'cat build/dep'")
	same(t, "the task's own config ran", w.has("../planted"), false)

	w.write(".coppice.toml", `setup = "echo no network; exit 3"`)
	contains(t, "after a change", c.refusal("general_task", isolated, args{"prompt": "true"}), "coppice trust")
	w.coppice("trust")
	failed := c.run("touch ~/started", isolated, args{"branch": "topic"})
	ended(t, failed, task.Error, task.SetupFailed)
	contains(t, "error", failed.Error, "no network")
	same(t, "what is left", fmt.Sprint(w.has("../started"), w.has(failed.Worktree.Path), w.sh("git branch --list topic")), "false false")
	w.coppice("trust", "--revoke")
	contains(t, "after a revoke", c.refusal("general_task", isolated, args{"prompt": "true"}), "coppice trust")
}

func TestSetupCanBeCancelledAndHasALimit(t *testing.T) {
	w := newWorld(t)
	w.write(".coppice.toml", `setup = "echo $$ >~/setup; echo holding; exec `+forever+`"`)
	w.coppice("trust")
	c := w.serve()
	h := c.start("true", isolated)
	same(t, "base_commit before setup", h.Worktree.BaseCommit, "")
	c.held(h.TaskID)
	ended(t, c.cancel(h.TaskID), task.Error, task.Cancelled)
	w.allGone("setup")
	w.configure("command_timeout_ms = 100")
	contains(t, "error", w.serve().run("true", isolated).Error, "command_timeout_ms")
}

func TestEachTaskIsToldWhereItIs(t *testing.T) {
	w := newWorld(t)
	c := w.serve()
	wait, open := w.gate()
	const tell = "echo $COPPICE_TASK_ID ${COPPICE_WORKTREE:-none} $COPPICE_CHECKOUT $PWD $COPPICE_PORT"
	apart, inPlace := c.hold(tell, wait, isolated), c.hold(tell, wait)
	open()
	told, toldInPlace := strings.Fields(c.wait(apart.TaskID).Response), strings.Fields(c.wait(inPlace.TaskID).Response)
	same(t, "in a worktree", told[:4], []string{apart.TaskID, apart.Worktree.Path, w.repo, apart.Worktree.Path})
	same(t, "in place", toldInPlace[:4], []string{inPlace.TaskID, "none", w.repo, w.repo})
	same(t, "the ports differ", told[4] != toldInPlace[4], true)

	nextPort := func() string { return c.run("echo $COPPICE_PORT", args{"continue_task": apart.TaskID}).Response }
	same(t, "the next turn's port", nextPort(), told[4])
	listener, err := net.Listen("tcp", "127.0.0.1:"+told[4])
	must(t, err)
	defer func() { _ = listener.Close() }()
	same(t, "a port that is in use is given", nextPort() == told[4], false)
}

func TestWarningsSayWhatAWorktreeLacks(t *testing.T) {
	w := newWorld(t)
	w.sh("printf 'node_modules/\\n.venv/\\n' >>.gitignore; mkdir node_modules .venv; touch .env node_modules/a .venv/a; head -c 11000000 /dev/zero >dump.sql")
	c := w.serve()
	r := c.work("test ! -e dump.sql")
	contains(t, "warnings", lines(r.Warnings), "over 10 MiB", "dump.sql", "has .env", ".worktreeinclude", "has node_modules", "has .venv", "setup in .coppice.toml")
	same(t, "in place, it is still followed", c.run("echo x >>dump.sql").FilesTouched, paths("dump.sql"))
	w.sh("! git cat-file -e $(git hash-object dump.sql) 2>/dev/null")
}

func TestAFileThatWasOnceIncludedStaysPrivate(t *testing.T) {
	w := newWorld(t)
	w.sh("echo SECRET >.env; echo .env >.worktreeinclude")
	c := w.serve()
	r := c.work(": >.gitignore; echo MORE >>.env")
	c.discard(r.TaskID)
	w.sh("rm .env")
	c.discard(r.TaskID, args{"restore": true})
	same(t, "what lands", c.land(r.TaskID).Paths, paths(".gitignore"))
}

func TestAnEditToALargeFileOfSetupsIsKept(t *testing.T) {
	w := newWorld(t)
	w.write(".coppice.toml", `setup = "head -c 11000000 /dev/zero >big"`)
	w.coppice("trust")
	c := w.serve()
	contains(t, "warnings", lines(c.land(c.work("echo edit >>big; touch new").TaskID).Warnings), "not merged: big", "kept in")
	same(t, "the edit", w.sh("tail -c 5 ../state/records/*/attic/files/big"), "edit")
}
