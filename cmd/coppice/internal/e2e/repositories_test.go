//go:build unix

package e2e

import (
	"cmp"
	"fmt"
	"strings"
	"testing"

	"github.com/coppice/coppice/runner/task"
)

// A layout turns an empty folder into some kind of repository with firstFiles.
type layout struct {
	script string
	// cwd is where the user works, if not in the folder itself.
	cwd string
	// sees is a test that must hold for the agent.
	sees string
	// merge has what a squash needs besides the task.
	merge args
}

const (
	committed = firstFiles + "; git add -A; git commit -qm first; "
	upstream  = "git init -q ../origin; cd ../origin; " + committed + "git commit -q --allow-empty -m second; git config uploadpack.allowFilter true; cd ../repo; "
)

// layouts are those that the runner treats in a way of its own. The worktree package tests the others.
var layouts = map[string]layout{
	"no commits yet":  {script: "git init -q; " + firstFiles + "; git add -A", merge: apply},
	"detached HEAD":   {script: "git init -q; " + committed + "git switch -q --detach", merge: apply},
	"linked worktree": {script: "git init -q; " + committed + "git worktree add -q ../linked", cwd: "../linked"},
	"symlinked path":  {script: "git init -q; " + committed + "ln -s repo ../link", cwd: "../link"},
	"odd path":        {script: `git init -q "../a b'c[d]"; cd "../a b'c[d]"; ` + committed, cwd: "../a b'c[d]"},
	"bare with worktrees": {
		script: upstream + "git clone -q --bare ../origin ../bare.git; git -C ../bare.git worktree add -q ../main main", cwd: "../main",
	},
	"submodules":  {script: withSubmodule, sees: "grep -qx lib lib/file; grep -qx deep lib/deep/file; test -z \"$(git submodule status | grep '^[-+]')\""},
	"SHA-256":     {script: "git init -q --object-format=sha256; " + committed},
	"no identity": {script: "git init -q; " + committed + `printf '[user]\nuseConfigOnly = true\n' >../.gitconfig`},
}

// withSubmodule has lib, which has deep. Their origins are gone, as if offline.
const withSubmodule = `for name in deep lib; do
		git init -q ../$name; (cd ../$name; echo $name >file; [ $name = deep ] || git submodule add -q ../deep; git add -A; git commit -qm $name)
	done
	git init -q; git submodule add -q ../lib; git submodule update -q --init --recursive; ` + committed + "rm -rf ../deep ../lib"

func TestEveryOrdinaryRepository(t *testing.T) {
	takesLong(t)
	t.Parallel()
	for name, l := range layouts {
		t.Run(name, func(t *testing.T) {
			w := emptyWorld(t)
			w.sh(l.script)
			c, user := w.serve(), w.in(l.cwd)
			user.sh("echo carried >src/carried")
			before, here := user.fingerprint(), args{"cwd": user.repo}

			r := c.work("grep -q carried src/carried; "+cmp.Or(l.sees, "true")+"\n"+
				"touch src/b.txt; echo 31 >>src/a.txt; mkdir extra; echo new >extra/new.txt; echo x >x.log", here, args{"edit_scope": []string{"src"}})
			same(t, "the audit", fmt.Sprint(r.FilesTouched, r.ScopeViolations, r.IgnoredTouched, r.AuditNote), "[extra/new.txt src/a.txt] [extra/new.txt] [x.log]")
			same(t, "outside_changes", r.OutsideChanges, nil)
			same(t, "changes", c.diff(r.TaskID).ChangesCount, 2)
			same(t, "the checkout", user.fingerprint(), before)

			second := c.work("rm src/b.txt; mkdir -p docs; echo more >docs/guide.md; echo more >docs/more.md", here)
			c.land(r.TaskID, l.merge, args{"allow_scope_violations": true})
			c.land(second.TaskID, apply)
			same(t, "the files", user.sh(`(tail -1 src/a.txt; cat src/carried docs/*) | tr -d '\r'; ls src`), "31\ncarried\nmore\nmore\na.txt\ncarried")
			if l.merge == nil {
				same(t, "the commit", user.sh("git show --format= --name-only"), "extra/new.txt\nsrc/a.txt")
				lacks(t, "status", user.sh("git status --short"), "a.txt", "new.txt")
			}

			inPlace := c.run("echo again >>a.txt; rm carried", args{"cwd": user.path("src")})
			same(t, "in place", fmt.Sprint(inPlace.FilesTouched, inPlace.AuditNote), "[src/a.txt src/carried]")
			user.sh("git fsck --no-dangling")
			lacks(t, "worktrees", user.sh("git worktree list"), "task_")
		})
	}
}

func TestTheFirstCommitCanComeFromATask(t *testing.T) {
	w := emptyWorld(t)
	w.sh("git init -q; echo mine >mine")
	c := w.serve()
	first, second := c.work("echo 1 >one"), c.work("echo 2 >two")
	c.land(first.TaskID)
	c.land(second.TaskID)
	same(t, "the history", w.sh("git log --format= --name-only; git status --short"), "two\none\n?? mine")
}

func TestABareRepositoryAsCwd(t *testing.T) {
	w := emptyWorld(t)
	w.sh(upstream + "git clone -q --bare ../origin .")
	c := w.serve()
	c.land(c.work("echo x >new").TaskID)
	same(t, "main", w.sh("git show main:new"), "x")
}

func TestAMergeInProgressIsCarriedAsItIsOnDisk(t *testing.T) {
	w := newWorld(t)
	w.sh("git switch -qc side; " + edit(1, "side") + "git commit -qam side; git switch -q main; " + edit(1, "main") + "git commit -qam main; git merge side || true")
	c, before := w.serve(), w.fingerprint()
	r := c.work("grep -c '^<<<<<<<' src/a.txt; touch new")
	same(t, "the run", fmt.Sprint(r.Response, r.FilesTouched), "1[new]")
	contains(t, "warnings", lines(r.Warnings), "unresolved conflicts", "src/a.txt")
	same(t, "the checkout", w.fingerprint(), before)
	same(t, "in place", c.run("git checkout --theirs src/a.txt; git commit -qam resolved").FilesTouched, paths("src/a.txt"))
}

func TestAFailingFilterStartsNothingAndLeavesNothing(t *testing.T) {
	w := newWorld(t)
	w.sh(`echo '*.md filter=vault' >.gitattributes; git add -A; git commit -qm vault
		git config filter.vault.clean cat; git config filter.vault.smudge false; git config filter.vault.required true`)
	c, before := w.serve(), w.fingerprint()
	r := c.run("touch ~/started", isolated, args{"branch": "topic"})
	ended(t, r, task.Error, task.SetupFailed)
	contains(t, "error", r.Error, "vault")
	same(t, "what is left", fmt.Sprint(w.has("../started"), w.has(r.Worktree.Path), w.has(".git/worktrees/"+r.TaskID), r.Review), "false false falsenone")
	same(t, "the checkout", w.fingerprint(), before)
}

func TestManyStartsFromARemoteBranchWithTheConfigLocked(t *testing.T) {
	w := emptyWorld(t, "COPPICE_MAX_PARALLEL=16")
	w.sh(upstream + "git clone -q ../origin .; echo dirty >src/b.txt; touch .git/config.lock")
	servers := []*client{w.serve(), w.serve()}
	var starts []pending
	for i := range sized(4, 16) {
		starts = append(starts, servers[i%2].begin("general_task", isolated,
			args{"prompt": "cat src/b.txt; git branch --show-current; git commit -q --allow-empty -m x", "base": "origin/main", "branch": fmt.Sprint("topic-", i)}))
	}
	for i, p := range starts {
		r := decode[task.Result](servers[i%2], p)
		ended(t, r, task.Success, task.Completed)
		same(t, "what the agent saw", r.Response, fmt.Sprint("b\ntopic-", i))
		same(t, "outside_changes", r.OutsideChanges, nil)
		same(t, "worktree", *r.Worktree, task.Worktree{Path: r.Cwd, BaseCommit: w.sh("git rev-parse origin/main"), Target: "origin/main", Branch: fmt.Sprint("topic-", i)})
	}
}

func TestBaseAndBranch(t *testing.T) {
	w, c := agyWorld(t)
	w.sh("git switch -qc release/1; echo old >src/b.txt; git commit -qam release; git switch -q main")
	for _, bad := range []args{
		{"base": "missing"}, {"base": "--all"}, {"base": "HEAD:src"}, {"base": "main", "worktree": false},
		{"branch": "main"}, {"branch": "release"}, {"branch": "main/sub"}, {"branch": "-x"}, {"branch": "a..b"}, {"branch": "x", "worktree": false},
	} {
		if why := c.refusal("general_task", isolated, bad, args{"prompt": "x"}); !strings.HasPrefix(why, "base: ") && !strings.HasPrefix(why, "branch: ") {
			t.Errorf("%v: %s", bad, why)
		}
	}
	r := c.work("@write fix 1", args{"base": "release/1", "branch": "fix", "context_files": []string{"src/b.txt"}})
	contains(t, "the context file", w.lastAgyCall().Prompt, "\nold\n")
	c.discard(r.TaskID)
	same(t, "the branch after a restore", w.in(c.discard(r.TaskID, args{"restore": true}).Path).sh("git branch --show-current"), "fix")
	same(t, "target", c.land(r.TaskID).Target, "release/1")
}

func TestWorkInASubmoduleIsReportedAndNotLost(t *testing.T) {
	takesLong(t)
	w := emptyWorld(t)
	w.sh(withSubmodule)
	c := w.serve()
	r := c.work("echo edit >lib/file; echo new >lib/deep/new", args{"edit_scope": []string{"lib/file"}})
	same(t, "the audit", fmt.Sprint(r.FilesTouched, r.ScopeViolations), "[lib/deep/new lib/file] [lib/deep/new]")
	anyScope := args{"allow_scope_violations": true}
	w.refusesMerge(c, r.TaskID, anyScope, task.RefusedSubmodule, "lib")

	again := args{"continue_task": r.TaskID}
	c.discard(r.TaskID)
	same(t, "after a restore", c.run("cat lib/file lib/deep/new; rm lib/deep/new; git -C lib commit -qam mine", again).Response, "edit\nnew")
	_, fetch, _ := strings.Cut(w.refusesMerge(c, r.TaskID, anyScope, task.RefusedSubmodule, "lib").Error, "run: ")
	for range 2 {
		c.discard(r.TaskID)
		c.discard(r.TaskID, args{"restore": true})
	}
	w.in("lib").sh(fetch)
	c.land(r.TaskID, anyScope)
	same(t, "the user's copy", w.sh("git submodule update -q --no-fetch; cat lib/file; git status --short"), "edit")

	parked := c.work("cd lib; git switch -qc parked; git commit -q --allow-empty -m parked; git switch -q --detach HEAD~")
	c.discard(parked.TaskID)
	same(t, "a branch in a submodule", c.run("git -C lib log -1 --format=%s parked", args{"continue_task": parked.TaskID}).Response, "parked")
	same(t, "in place", c.run("echo x >lib/deep/file").FilesTouched, paths("lib/deep/file"))
}

func TestANestedRepositoryIsReportedFileByFile(t *testing.T) {
	w := newWorld(t)
	c := w.serve()
	r := c.work("git init -q empty; git init -q full; echo 1 >full/a; git -C full add a; git -C full commit -qm a; echo 2 >full/b; git add full 2>/dev/null; touch plain")
	same(t, "files_touched", r.FilesTouched, paths("empty", "full/a", "full/b", "plain"))
	contains(t, "the diff's warnings", lines(c.diff(r.TaskID).Warnings), "full/a")
	w.refusesMerge(c, r.TaskID, nil, task.RefusedSubmodule, "empty", "full")
}
