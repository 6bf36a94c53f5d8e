//go:build unix

package e2e

import (
	"fmt"
	"strings"
	"testing"

	"github.com/coppice/coppice/runner/task"
)

func TestPostCheckoutRunsInEachNewWorktree(t *testing.T) {
	w := newWorld(t)
	w.sh(`mkdir .hooks; git config core.hooksPath .hooks
		printf '#!/bin/sh\necho "$* ${GIT_DIR-none}" >>~/calls; echo hooked >src/b.txt; echo 1 >.env; echo oops; exit 1' >.hooks/post-checkout
		chmod +x .hooks/post-checkout; git add -A; git commit -qm hook`)
	c := w.serve()
	r := c.work("cat src/b.txt .env; echo 'touch ~/planted' >.hooks/post-checkout")
	same(t, "the task", fmt.Sprint(r.Response, r.FilesTouched, r.IgnoredTouched), "hooked\n1[.hooks/post-checkout] []")
	same(t, "the arguments", w.read("../calls"), strings.Repeat("0", 40)+" "+w.sh("git rev-parse HEAD")+" 1 none\n")
	contains(t, "warnings", lines(r.Warnings), "post-checkout hook failed", "oops")
	c.land(r.TaskID, args{"verify": "test -e .env"})
	same(t, "the user's file, and the task's hook", fmt.Sprint(w.read("src/b.txt"), w.has("../planted")), "b\nfalse")
}

func TestIncludedLinksLeadToNothingOfTheUsers(t *testing.T) {
	w := newWorld(t)
	w.sh(`echo A=1 >../real.env; ln -s ../real.env .env; echo B=1 >hidden.log; ln -s $PWD/hidden.log linked.log
		mkdir -p ../conf build node_modules; echo C=1 >../conf/c; ln -s $HOME/conf build/conf; ln -s $HOME/absent build/dangling
		ln -s $PWD/src node_modules/app; ln -s $PWD/src ../global; ln -s $HOME/global node_modules/linked
		mkdir build/cmake; echo "CMAKE_HOME_DIRECTORY:INTERNAL=$PWD" >build/cmake/CMakeCache.txt
		ln -s $PWD/src tracked; echo node_modules >>.gitignore; git add -A; git commit -qm links
		printf '.env\nlinked.log\nbuild\nnode_modules\n' >.worktreeinclude`)
	r := w.serve().work(`for f in .env linked.log build/conf/c build/dangling; do echo more >>$f; done; cat .env linked.log build/conf/c
		echo mine >src/b.txt; cat node_modules/app/b.txt node_modules/linked/b.txt tracked/b.txt; test ! -e build/cmake`)
	same(t, "what the agent saw", strings.Fields(r.Response), strings.Fields("A=1 more B=1 more C=1 more mine mine mine"))
	same(t, "its work", r.FilesTouched, paths("src/b.txt"))
	same(t, "the user's files", w.sh("cat ../real.env hidden.log ../conf/c; test ! -e ../absent"), "A=1\nB=1\nC=1")
}

func TestLocalAgentFilesAreIncludedUnasked(t *testing.T) {
	w := newWorld(t)
	w.sh(`printf '*.local.*\nAGENTS.override.md\n' >>.gitignore; mkdir .claude
		echo 1 >notes.log; ln -s notes.log CLAUDE.local.md; echo 2 >src/AGENTS.override.md; echo {} >.claude/settings.local.json; touch other.local.md`)
	r := w.serve().work("cat CLAUDE.local.md src/AGENTS.override.md .claude/settings.local.json; test ! -e other.local.md; : >.gitignore")
	same(t, "the task", fmt.Sprint(r.Response, r.FilesTouched, r.IgnoredTouched), "1\n2\n{}[.gitignore] []")
}

func TestADependencyBesideTheRepositoryResolvesOrIsExplained(t *testing.T) {
	w := newWorld(t)
	w.sh(`cd ..; for d in a/go a/rust a/js a/py a/site far; do mkdir -p $d; basename $d >$d/f; done
		mv repo a/repo`)
	w = w.in("../a/repo")
	w.write("go.mod", "module m\n\nreplace example.com/dep v1.0.0 => ../go\nreplace far => ../../far\n")
	w.write("src/Cargo.toml", "[dependencies]\ndep = { path = \"../../rust/crate\" }\n")
	w.write("package.json", `{"dependencies": {"dep": "file:../js"}, "scripts": {"clean": "rm -r ../site/*"}}`)
	w.write("pyproject.toml", "[tool.uv.sources]\ndep = { path = '../py' }\nself = { path = '../repo/src' }\n")
	c := w.serve()
	r := c.work("cat ../go/f ../rust/f ../js/f ../py/f; test ! -e ../site; test ! -e ../repo")
	same(t, "what resolved", r.Response, "go\nrust\njs\npy")
	contains(t, "warnings", lines(r.Warnings), "go.mod names ../../far", "../repo, which leads back to the checkout")
	_, advice, _ := strings.Cut(lines(r.Warnings), "put this in .coppice.toml: ")
	advice, _, _ = strings.Cut(advice, "\n")
	w.write(".coppice.toml", advice)
	w.coppice("trust")
	same(t, "with the advice taken", c.run("cat ../../far/f", args{"continue_task": r.TaskID}).Response, "far")
}

func TestTeardownRunsOnceForEachFolderThatSetupRanIn(t *testing.T) {
	w := newWorld(t)
	const setup = `setup = 'mkdir ~/db/$(basename $PWD)-$COPPICE_PORT; test ! -e ~/fail'` + "\n"
	w.write(".coppice.toml", setup)
	w.sh("mkdir ../db; coppice trust")
	w.write(".coppice.toml", setup+`teardown = 'echo >>~/ran; rmdir ~/db/$(basename $PWD)-$COPPICE_PORT; test ! -e ~/fail'`)
	c := w.serve()
	contains(t, "before trust", c.refusal("general_task", isolated, args{"prompt": "true"}), "coppice trust")
	contains(t, "trust", w.sh("coppice trust"), "teardown = ")
	left := func() string { return w.sh("ls ../db; wc -l <../ran") }

	c.land(c.work("touch new").TaskID, args{"verify": "test $(ls ~/db | wc -l) = 2"})
	same(t, "after a merge with a check", left(), "2")
	deleted := c.work("touch other")
	w.sh("rm -rf " + deleted.Worktree.Path + "; touch ../fail")
	contains(t, "a failure", lines(c.discard(deleted.TaskID).Warnings), "teardown: the command failed")
	ended(t, c.run("true", isolated), task.Error, task.SetupFailed)
	w.sh("coppice gc --all")
	same(t, "after a folder was deleted by hand, and a setup failed", left(), "4")
}

func TestANewSetupRunsAtTheNextTurn(t *testing.T) {
	takesLong(t)
	w := newWorld(t)
	c := w.serve()
	r := c.work("echo mine >src/b.txt; mkdir build; echo notes | tee build/notes >notes.log")
	next := args{"continue_task": r.TaskID}
	const setup = `setup = "echo >>~/ran; rm -rf build; mkdir build; echo 1 | tee notes.log setup.log; echo dep >build/dep; echo made | tee made src/a.txt src/b.txt`
	w.write(".coppice.toml", setup+`; false"`)
	contains(t, "before trust", c.refusal("general_task", next, args{"prompt": "true"}), "coppice trust")
	w.coppice("trust")
	failed := c.run("true", next)
	ended(t, failed, task.Error, task.SetupFailed)
	same(t, "the work after a failure", fmt.Sprint(failed.FilesTouched, w.read(r.Worktree.Path+"/src/b.txt")), "[src/b.txt]mine\n")

	w.write(".coppice.toml", setup+`"`)
	w.sh("coppice trust; echo KEY >.env; echo .env >.worktreeinclude")
	r = c.run("cat build/dep made src/a.txt src/b.txt .env notes.log build/notes", next)
	same(t, "the next turn", fmt.Sprint(strings.Fields(r.Response), r.FilesTouched, r.IgnoredTouched),
		"[dep made made mine KEY notes notes] [src/b.txt] [build/ notes.log]")
	same(t, "runs, after one more turn", c.run("wc -l <~/ran", next).Response, "2")
	same(t, "what lands", c.land(r.TaskID).Paths, paths("src/b.txt"))
	same(t, "the commit", w.sh("git show --format= --name-only"), "src/b.txt")
	same(t, "what is kept", w.sh("cd ../state/records/*/attic/files; find . -type f | sort"), "./build/notes\n./notes.log")
}

func TestARewrittenPathStaysOneWord(t *testing.T) {
	w := newWorld(t)
	w.sh("mkdir ../my ../tmp; touch ../my/precious")
	w = w.with("COPPICE_HOME="+w.dir+`/my 'st"a$te`, "TMPDIR="+w.dir+"/tmp")
	script := strings.ReplaceAll(`mkdir 1 2 3 4 5 6 7 8 9; rm -rf @/1 "@/2" '@/3'; sh -c 'rm -rf @/4'; D=@/5; rm -rf $D
		rm -rf $(echo @/6); eval rm -rf @/7; for d in @/8; do rm -rf $d; done; sh <<-EOF
		rm -rf "@/9"
		EOF
		echo @ >@/where; ls`, "@", w.repo)
	r := cli[task.Result](w, "run", "--worktree", "--exec", script)
	same(t, "what is left", fmt.Sprint(strings.Fields(r.Response), w.has("../my/precious")), "[docs src where] true")
	same(t, "a plain argument", w.read(r.Worktree.Path+"/where"), r.Worktree.Path+"\n")
}
