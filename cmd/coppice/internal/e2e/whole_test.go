//go:build unix

package e2e

import (
	"cmp"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/coppice/coppice/runner/task"
)

// interrupter stands in front of git and stops a landing once its files are renamed. One on a branch is killed before
// it writes the index. An apply runs no more git, so a folder is put in the way of its record, and it is
// killed as it begins to roll back: a folder for replaced objects makes it ask git for HEAD.
const interrupter = `
[ ! -d "$BLOCK" ] || { kill -9 $CALLER $PPID; exit 1; }
case " $* " in
*" read-tree -m -i "*) kill -9 $CALLER $PPID; exit 1 ;;
*" --dry-run "*) [ -z "$BLOCK" ] || mkdir "$BLOCK" "$GIT_DIR/refs/replace" ;;
esac
exec $REAL_GIT "$@"`

// interrupt leaves a landing of tasksEdits as a kill before its last rename does: all is in place but zzz.
func (w *world) interrupt(r *task.Result, strategy string) {
	w.hook("../killer/git", interrupter)
	killed := w.with("PATH="+w.dir+"/killer:"+bin, "REAL_GIT="+bin+"/git")
	block := filepath.Join(filepath.Dir(w.recordFile(r.TaskID)), "landed.json")
	if strategy == "apply" {
		killed = killed.with("BLOCK=" + block)
	}
	killed.asCaller("merge " + r.TaskID + " --strategy " + strategy)
	w.awaitGit()
	_ = os.Remove(block)
	w.sh("mv zzz .git/coppice-landing-*/files/new/")
}

func TestAKilledLandingIsWholeOrAbsentWhateverTheUserDoesNext(t *testing.T) {
	takesLong(t)
	t.Parallel()
	const (
		files  = "echo $(head -1 src/a.txt) $(tail -2 src/a.txt) $(ls deep/new src/b.txt zzz 2>/dev/null); "
		absent = "mine 29 30 src/b.txt\n"
		whole  = "mine 30 task deep/new zzz\n"
		other  = "echo x >other; git add other; git commit -qm other"
	)
	for name, c := range map[string]struct {
		strategy, user, want string
		review               task.Review
	}{
		"nothing":                     {"apply", "true", absent + "M src/a.txt", task.Pending},
		"a commit of another file":    {"apply", other, absent + "M src/a.txt", task.Pending},
		"the same on a branch":        {"squash", other, absent, task.Pending},
		"a deleted stage":             {"apply", "rm -r .git/coppice-landing-*/files; " + other, absent + "M src/a.txt", task.Pending},
		"a switch":                    {"squash", "git switch -qc other", absent, task.Pending},
		"a commit of all":             {"apply", "git commit -qam all", whole + "?? deep/\n?? zzz", task.Merged},
		"a commit of all on a branch": {"squash", "git commit -qam all", whole + "?? deep/\n?? zzz", task.Merged},
		"an edit to a written file":   {"squash", "echo later >>deep/new", whole + "M deep/new", task.Merged},
		"a file where one is to come": {"squash", "echo own >zzz", "mine 29 30 src/b.txt zzz\n?? zzz", task.Pending},
		"a stash":                     {"apply", "git stash -q", "1 29 30 src/b.txt", task.Pending},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			w.sh("{ echo mine; seq 2 30; } >src/a.txt")
			if c.strategy != "apply" {
				w.sh("git commit -qam mine")
			}
			r := cli[task.Result](w, "run", "--worktree", tasksEdits)
			w.interrupt(&r, c.strategy)
			w.sh(c.user)
			same(t, "the review", cli[task.List](w, "list").Tasks[0].Review, c.review)
			same(t, "the checkout", strings.ReplaceAll(w.sh(files+"git status --short"), "\n ", "\n"), strings.TrimSpace(c.want))
			same(t, "what is left of the stage", w.sh("find .git -name 'coppice-landing-*'"), "")
			if name == "a stash" {
				contains(t, "warnings", lines(w.serve().wait(r.TaskID).Warnings), "uncommitted src/a.txt", "coppice-saved-")
				same(t, "the copy", w.sh("sed -n '1p;$p' .git/coppice-saved-*/src/a.txt"), "mine\n30")
			}
		})
	}
}

// The disk gets a little more room for each try, so that it fills at every step of a landing in turn.
func TestALandingOnAFullDiskIsWholeOrAbsent(t *testing.T) {
	takesLong(t)
	t.Parallel()
	for _, command := range []string{"merge t --strategy apply", "merge t", "undo t"} {
		t.Run(command, func(t *testing.T) {
			w := newWorld(t)
			prepare := map[string]string{"merge t": "git commit -qam mine", "undo t": "git commit -qam mine; coppice merge t"}
			out := w.inNamespace(`mkdir -p ../small; mount -t tmpfs -o size=2m none ../small`, `
				cp -R . ../small/repo; cd ../small/repo
				{ echo mine; seq 2 30; } >src/a.txt
				coppice run --worktree --name t 'seq 5000 >>src/a.txt; rm src/b.txt; mkdir deep; seq 3000 >deep/new' >/dev/null
				{ `+cmp.Or(prepare[command], "true")+`; } >/dev/null
				state() { git --no-optional-locks status --short; git rev-parse HEAD; git hash-object src/*; ls -A . src; }
				before=$(state) blocks=0
				while cat /dev/zero >../filler 2>/dev/null; [ $blocks -lt 100 ]; do
					dd if=/dev/null of=../filler bs=4096 seek=$(($(wc -c <../filler) / 4096 - blocks)) 2>/dev/null
					coppice `+command+` >/dev/null 2>&1 && break
					[ "$(state)" = "$before" ] || echo "changed with $blocks blocks free"
					rm ../filler; blocks=$((blocks + 1))
				done
				rm ../filler
				[ $blocks -gt 0 ] && [ $blocks -lt 100 ] && echo failed at first
				echo $(head -1 src/a.txt) $(tail -1 src/a.txt) $(ls src) $(find .git -name 'coppice-landing-*')`)
			want := "failed at first\nmine 5000 a.txt\n"
			if command == "undo t" {
				want = "failed at first\nmine 30 a.txt b.txt\n"
			}
			same(t, "the output", out.stdout+out.stderr, want)
		})
	}
}

func TestUndoTakesBackTheTurnsOfATaskInPlace(t *testing.T) {
	w := newWorld(t)
	w.sh("{ echo mine; seq 2 30; } >src/a.txt; echo notes >notes; echo secret >.env")
	c := w.serve()
	id := c.run("echo first >>src/b.txt").TaskID
	again := args{"continue_task": id}
	c.run("git checkout -- .; rm notes; echo new >new; echo x >x.log; echo more >>.env; echo '*.log' >.gitignore", again)
	c.run("true", again)
	contains(t, "a merge", w.refusesMerge(c, id, nil, task.RefusedInPlace).Error, "undo")

	w.sh("echo changed >new")
	w.refusesMerge(c, id, undo, task.RefusedConflict, "new")
	w.sh("echo new >new; echo later >>src/a.txt")
	before, index := w.fingerprint(), w.read(".git/index")
	planned := c.merge(id, undo, args{"dry_run": true})
	same(t, "a dry run", planned.Paths, paths(".gitignore", "new", "notes", "src/a.txt", "src/b.txt"))
	same(t, "the checkout after it", w.fingerprint(), before)

	m := c.merge(id, undo)
	same(t, "the reply", []any{m.Undone, m.Review, m.Paths}, []any{true, task.NoReview, planned.Paths})
	contains(t, "warnings", lines(m.Warnings), "stay: x.log, .env")
	lacks(t, "warnings", lines(m.Warnings), "HEAD")
	same(t, "the files", w.sh("sed -n '1p;$p' src/a.txt; cat src/b.txt notes .env; test ! -e new"),
		"mine\nlater\nb\nfirst\nnotes\nsecret\nmore")
	same(t, "the index", w.read(".git/index"), index)
	diff := c.diff(id)
	same(t, "files in the diff", diff.ChangesCount, 1)
	contains(t, "the diff", diff.Patch, "+first")

	contains(t, "a second undo", w.sh("coppice undo "+id+" 2>&1"), "is taken back")
	same(t, "the first turn's file", w.read("src/b.txt"), "b\n")
	contains(t, "the undone turn's own diff", c.diff(id, args{"turn": 2}).Patch, "+new")
	same(t, "the diff then", c.diff(id).Patch, "")
	w.refusesMerge(c, id, undo, task.RefusedEmpty)

	r := c.run("echo c >docs/guide.md; git commit -qm guide docs", again)
	same(t, "a later turn's files", r.FilesTouched, paths("docs/guide.md"))
	contains(t, "warnings", lines(c.merge(id, undo).Warnings), "HEAD has moved")
	same(t, "the commit stays", w.sh("git log -1 --format=%s; git status --short docs"), "guide\n M docs/guide.md")
}

func TestUndoOfALostTurnInPlaceAsksFirst(t *testing.T) {
	w := newWorld(t)
	w.sh("echo mine >src/b.txt")
	c := w.serve()
	id := c.run("git checkout -- .; kill -9 $PPID").TaskID
	w.refusesMerge(c, id, undo, task.RefusedUnfinished, "src/b.txt")
	same(t, "undone", c.merge(id, undo, args{"allow_unfinished": true}).Undone, true)
	same(t, "the file", w.read("src/b.txt"), "mine\n")
}
