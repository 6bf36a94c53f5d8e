//go:build linux

package e2e

import (
	"flag"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/coppice/coppice/runner/task"
)

var release = flag.String("release", "", "the last release's binary, to test the upgrade from")

// releasedWorld is a world whose user has the last release installed.
func releasedWorld(t *testing.T) *world {
	t.Helper()
	if *release == "" {
		t.Skip("run scripts/test-upgrade")
	}
	w := newWorld(t)
	w.binary = filepath.Join(w.dir, "installed", "coppice")
	w.env = append(w.env, "PATH="+filepath.Dir(w.binary)+":"+bin)
	w.install(*release)
	return w
}

// install replaces the world's binary by a rename, as a package manager does.
func (w *world) install(binary string) {
	w.t.Helper()
	w.sh(fmt.Sprintf("mkdir -p ~/installed; cp '%s' ~/download; mv ~/download %s", binary, w.binary))
}

// upgrade installs the present binary and starts a server of it. What the release started runs on.
func (w *world) upgrade() *client {
	w.t.Helper()
	w.install(filepath.Join(bin, "coppice"))
	return w.serve()
}

// upgradeAtRest is upgrade where no task runs. Each task must be listed and shown as the release had it,
// and want gives the status, reason and review of each by its name.
func (w *world) upgradeAtRest(old *client, want map[string]string) *client {
	w.t.Helper()
	before, checkout := old.shown(), w.fingerprint()
	old.quit()
	c := w.upgrade()
	after := c.shown()
	for _, key := range slices.Sorted(maps.Keys(before)) {
		same(w.t, key, after[key], before[key])
	}
	same(w.t, "the tasks", c.states(), want)
	same(w.t, "the checkout after reading", w.fingerprint(), checkout)
	return c
}

// shown returns what the server says of every task, one value to a key such as "name diff.changes.0.path".
// Prose may be reworded from one release to the next, so it is left out.
func (c *client) shown() map[string]string {
	c.t.Helper()
	prose := []string{"error", "hint", "resume_hint", "warnings", "audit_note", "response_empty_note", "attention_note"}
	values := map[string]string{}
	var add func(key string, value any)
	add = func(key string, value any) {
		switch value := value.(type) {
		case args:
			for name, field := range value {
				if !slices.Contains(prose, name) {
					add(key+"."+name, field)
				}
			}
		case []any:
			values[key+" length"] = fmt.Sprint(len(value))
			for i, item := range value {
				add(fmt.Sprint(key, ".", i), item)
			}
		default:
			values[key] = asJSON(value)
		}
	}
	for _, s := range c.list() {
		for _, tool := range []string{"watch_task", "diff_task"} {
			reply := c.result(c.begin(tool, args{"task_id": s.TaskID}))
			add(s.Name+" "+tool, reply.fields)
			add(s.Name+" "+tool+" failed", reply.isError)
		}
	}
	// The list comes last, because watching a task acknowledges its attention.
	add("list", c.result(c.begin("list_tasks")).fields)
	return values
}

func (c *client) states() map[string]string {
	c.t.Helper()
	list := call[task.List](c, "list_tasks")
	same(c.t, "the list's warnings", lines(list.Warnings), "")
	states := map[string]string{}
	for _, s := range list.Tasks {
		states[s.Name] = fmt.Sprint(s.Status, " ", s.FinishedReason, " ", s.Review)
	}
	return states
}

func (c *client) diffPaths(id string, more ...args) (changed []task.Path) {
	c.t.Helper()
	for _, change := range c.diff(id, more...).Changes {
		changed = append(changed, change.Path)
	}
	return changed
}

func TestUpgradeKeepsPendingWork(t *testing.T) {
	w := releasedWorld(t)
	w.sh(usersEdits)
	old := w.serve()
	old.work("echo one >one; git add one; git commit -qm 'The agent commits'", args{"name": "turns"})
	old.work("echo two >two", args{"continue_task": "turns"})
	old.work("echo in >src/in; echo out >out", args{"name": "scoped", "edit_scope": []string{"src"}})
	edited := old.work("echo agent >edited", args{"name": "edited"})
	w.in(edited.Cwd).write("by-hand", "mine\n")
	old.work("echo theirs >src/b.txt", args{"name": "conflicting"})
	old.run("echo half >half; exit 1", isolated, args{"name": "failed"})
	old.work("echo freed >freed; echo kept >freed.log", args{"name": "freed"})
	old.discard("freed")
	old.discard("freed", args{"restore": true})
	w.sh("rm -r $(coppice path turns); echo ours >src/b.txt; git commit -qm ours src/b.txt")

	c := w.upgradeAtRest(old, map[string]string{
		"turns": "success completed pending", "scoped": "success completed pending",
		"edited": "success completed pending", "conflicting": "success completed pending",
		"failed": "error crashed pending", "freed": "success completed pending",
	})
	same(t, "the first turn's diff", c.diffPaths("turns", args{"turn": 1}), paths("one"))
	third := c.work("cat one two >three", args{"continue_task": "turns"})
	same(t, "a third turn", third.FilesTouched, paths("one", "three", "two"))
	c.land("turns", args{"strategy": "merge"})
	contains(t, "the history", w.sh("git log --format=%s"), "The agent commits")

	w.refusesMerge(c, "scoped", nil, task.RefusedScope, "out")
	same(t, "the rest of a partial merge", c.land("scoped", args{"paths": []string{"src"}}).Review, task.Pending)
	same(t, "an edit by hand", c.land("edited").Paths, paths("by-hand", "edited"))

	w.refusesMerge(c, "conflicting", nil, task.RefusedConflict, "src/b.txt")
	c.work("grep -q '<<<<' src/b.txt; echo both >src/b.txt", args{"continue_task": "conflicting", "sync": true})
	c.land("conflicting")

	w.refusesMerge(c, "failed", nil, task.RefusedUnfinished)
	c.land("failed", args{"allow_unfinished": true})
	same(t, "a restored ignored file", c.work("cat freed.log", args{"continue_task": "freed"}).Response, "kept")
	c.land("freed")
	same(t, "what landed", w.sh("cat three src/in by-hand src/b.txt half freed"), "one\ntwo\nin\nmine\nboth\nhalf\nfreed")
	same(t, "the user's edits", w.sh("git status --short"), "MM docs/guide.md\n?? notes")
}

func TestUpgradeKeepsLandings(t *testing.T) {
	w := releasedWorld(t)
	old := w.serve()
	for _, name := range []string{"merged", "kept", "applied", "published", "undone", "again"} {
		old.work("echo "+name+" >"+name, args{"name": name})
	}
	old.work("echo part >src/part; echo rest >rest", args{"name": "partly"})
	old.work("echo tip >tip", args{"name": "tip"})
	old.land("merged")
	old.land("kept", args{"keep_worktree": true})
	old.land("applied", args{"strategy": "apply"})
	old.land("published", args{"strategy": "branch"})
	old.land("undone")
	old.undo("undone")
	old.land("again")
	old.work("echo more >more", args{"continue_task": "again"})
	old.land("partly", args{"paths": []string{"src"}})
	tip := w.sh("git rev-parse HEAD")
	old.land("tip")

	const merged, pending = "success completed merged", "success completed pending"
	c := w.upgradeAtRest(old, map[string]string{
		"merged": merged, "kept": merged, "applied": merged, "published": merged, "tip": merged,
		"undone": pending, "again": pending, "partly": pending,
	})
	w.refusesMerge(c, "merged", nil, task.RefusedEmpty)
	c.undo("tip")
	same(t, "the branch, moved back", w.sh("git rev-parse HEAD"), tip)
	for _, name := range []string{"merged", "applied", "published"} {
		c.undo(name)
		same(t, name+", undone", c.diffPaths(name), paths(task.Path(name)))
	}
	same(t, "after the undos", w.sh("ls; git branch --format='%(refname:short)'"), "again\ndocs\nkept\nsrc\nmain")

	same(t, "a second undo", c.merge("undone", undo).Refused, task.RefusedEmpty)
	same(t, "the kept worktree", w.sh("cat $(coppice path kept)/kept"), "kept")
	same(t, "a turn after a merge", c.work("cp kept later", args{"continue_task": "kept"}).Review, task.Pending)
	for name, want := range map[string]task.Path{
		"kept": "later", "undone": "undone", "again": "more", "partly": "rest", "merged": "merged",
	} {
		m := c.land(name)
		same(t, "what "+name+" lands", m.Paths, paths(want))
		same(t, name+"'s review", m.Review, task.Merged)
	}
	same(t, "the files", w.sh("cat later undone more src/part rest merged; git status --short"),
		"kept\nundone\nmore\npart\nrest\nmerged")
}

func TestUpgradeKeepsTasksWithNothingToLand(t *testing.T) {
	w := releasedWorld(t)
	old := w.serve()
	old.work("echo dropped >dropped; echo kept >run.log", args{"name": "discarded"})
	old.discard("discarded")
	old.work("mkdir build; echo made >build/made", args{"name": "ignored"})
	old.work("echo An answer.", args{"name": "unchanged"})
	old.run("echo here >here", args{"name": "in-place"})

	c := w.upgradeAtRest(old, map[string]string{
		"discarded": "success completed discarded", "ignored": "success completed pending",
		"unchanged": "success completed none", "in-place": "success completed none",
	})
	restored := c.discard("discarded", args{"restore": true})
	same(t, "a restore", w.in(restored.Path).sh("cat dropped run.log"), "dropped\nkept")
	same(t, "what it lands", c.land("discarded").Paths, paths("dropped"))

	w.refusesMerge(c, "ignored", nil, task.RefusedEmpty)
	w.sh("coppice gc")
	c.work("cp build/made from-ignored", args{"continue_task": "ignored"})
	c.land("ignored")

	w.refusesMerge(c, "unchanged", nil, task.RefusedEmpty)
	c.work("echo changed >changed", args{"continue_task": "unchanged"})
	c.land("unchanged")

	w.refusesMerge(c, "in-place", nil, task.RefusedInPlace)
	ended(t, c.run("cp here there", args{"continue_task": "in-place"}), task.Success, task.Completed)
	same(t, "the files", w.sh("cat from-ignored changed there; git status --short"),
		"made\nchanged\nhere\n?? here\n?? there")
}

func TestUpgradeKeepsInterruptedTasks(t *testing.T) {
	w := releasedWorld(t)
	old := w.serve()
	old.cancel(old.hold("echo cancelled >cancelled", forever, isolated, args{"name": "cancelled"}).TaskID)
	old.hold(notePIDs+"echo lost >lost", "exec "+forever, isolated, args{"name": "lost"})
	w.kill("supervisor")
	old.wait("lost")

	c := w.upgradeAtRest(old, map[string]string{"cancelled": "error cancelled pending", "lost": "error lost pending"})
	w.refusesMerge(c, "lost", nil, task.RefusedUnfinished)
	c.land("lost", args{"allow_unfinished": true})
	c.work("cp cancelled finished", args{"continue_task": "cancelled"})
	c.land("cancelled")
	same(t, "the files", w.sh("cat lost finished; git status --short"), "lost\ncancelled")
}

func TestUpgradeFinishesTheTurnOfADeadSupervisor(t *testing.T) {
	w := releasedWorld(t)
	old := w.serve()
	old.hold(notePIDs+"echo kept >new", "exec "+forever, isolated, args{"name": "lost"})
	old.quit()
	w.kill("supervisor")

	c := w.upgrade()
	same(t, "the tasks", c.states(), map[string]string{"lost": "error lost pending"})
	w.allGone("agent")
	same(t, "files_touched", c.wait("lost").FilesTouched, paths("new"))
	same(t, "the diff", c.diffPaths("lost"), paths("new"))
	c.work("cp new copy", args{"continue_task": "lost"})
	c.land("lost")
	same(t, "the files", w.sh("cat new copy; git status --short"), "kept\nkept")
}

func TestUpgradeCompletesOrRollsBackAKilledMerge(t *testing.T) {
	t.Parallel()
	for _, command := range []string{"merge", "merge --strategy apply", "undo"} {
		t.Run(command, func(t *testing.T) {
			w := releasedWorld(t)
			// The release cannot read a task that has been upgraded, so it starts a new one for each kill.
			renew := func(id string) string {
				if command == "undo" {
					w.sh("coppice undo " + id)
				}
				w.sh("coppice discard " + id)
				w.install(*release)
				id = cli[task.Result](w, "run", "--worktree", tasksEdits).TaskID
				if command == "undo" {
					w.sh("coppice merge " + id)
				}
				return id
			}
			w.killAtEachStep(callerAndMerge, command, tasksEdits, renew, func() { w.install(filepath.Join(bin, "coppice")) })
		})
	}
}

func TestUpgradeKeepsABatch(t *testing.T) {
	w := releasedWorld(t)
	old := w.serve()
	id := old.batch(nil, step("root", "echo root >root"), step("left", "cp root left", "root"),
		with(step("right", "cp root right", "root"), "attempts", 2), step("top", "cat left right >top", "left", "right"),
		step("bad", "false"), step("skipped", "touch skipped", "bad")).BatchID
	old.land("root")
	order := call[task.Waited](old, "wait_tasks", args{"batch_id": id}).MergeOrder

	const pending = "success completed pending"
	c := w.upgradeAtRest(old, map[string]string{
		"root": "success completed merged", "left": pending, "right.1": pending, "right.2": pending, "top": pending,
		"bad": "error crashed none", "skipped": "error skipped none",
	})
	same(t, "the merge order", call[task.Waited](c, "wait_tasks", args{"batch_id": id}).MergeOrder, order)
	w.refusesMerge(c, "top", nil, task.RefusedDependency)
	c.work("touch bad", args{"continue_task": "bad"})
	ended(t, c.wait("skipped"), task.Success, task.Completed)
	m := c.mergeBatch(id)
	same(t, "the merge of "+landings(m), m.Merged, true)
	same(t, "the files", w.sh("cat top bad skipped; git status --short"), "root\nroot")
	same(t, "discarded rivals", len(c.list(args{"review": "discarded"})), 1)
	same(t, "an undo", c.mergeBatch(id, undo).Undone, true)
	same(t, "the files after it", w.sh("ls; git status --short"), "docs\nsrc")
}

func TestUpgradeWhileTasksAreStillRunningOrQueued(t *testing.T) {
	w := releasedWorld(t).with("COPPICE_MAX_PARALLEL=2")
	wait, open := w.gate()
	old := w.serve()
	old.hold("echo before >running", wait+"; echo after >>running", isolated,
		args{"name": "running", "verify": "grep after running"})
	old.hold("echo stopped >stopped", forever, isolated, args{"name": "stopped"})
	old.start("echo holding; "+wait+"; echo queued >queued", isolated, args{"name": "queued"})
	old.quit()

	c := w.upgrade()
	same(t, "the tasks", c.states(), map[string]string{
		"running": "running  pending", "stopped": "running  pending", "queued": "queued  pending",
	})
	same(t, "the diff of a running task", c.diffPaths("running"), paths("running"))
	w.refusesMerge(c, "running", nil, task.RefusedRunning)
	same(t, "a new task", c.start("echo new >new", isolated, args{"name": "new"}).Status, task.Queued)
	ended(t, c.cancel("stopped"), task.Error, task.Cancelled)
	c.held("queued")
	same(t, "the new task, behind the release's", c.watch("new").Status, task.Queued)

	names := []string{"running", "queued", "new"}
	waiting := c.begin("wait_tasks", args{"task_ids": names})
	open()
	waited := decode[task.Waited](c, waiting)
	same(t, "the endings", endings(waited), "running completed; queued completed; new completed; ")
	for _, name := range names {
		same(t, name+"'s review", c.wait(name).Review, task.Pending)
		same(t, "what "+name+" lands", c.land(name).Paths, paths(task.Path(name)))
	}
	c.land("stopped", args{"allow_unfinished": true})
	same(t, "the files", w.sh("cat running queued new stopped; git status --short"),
		"before\nafter\nqueued\nnew\nstopped")
}

// The release's supervisors read the record that the new binary's merge wrote.
func TestUpgradeWhileABatchsLastTaskIsWaiting(t *testing.T) {
	w := releasedWorld(t)
	wait, open := w.gate()
	old := w.serve()
	id := old.batch(args{"background": true}, step("first", "echo first >first"),
		step("slow", "echo holding; "+wait+"; echo slow >slow"),
		step("last", "cat first slow >last", "first", "slow")).BatchID
	old.held("slow")
	old.wait("first")
	old.quit()

	c := w.upgrade()
	c.land("first")
	same(t, "the last task", c.watch("last").Status, task.Queued)
	open()
	waited := call[task.Waited](c, "wait_tasks", args{"batch_id": id})
	same(t, "the endings", endings(waited), "first completed; slow completed; last completed; ")
	same(t, "the last task's audit", c.wait("last").FilesTouched, paths("last"))
	same(t, "the merge's own writes", c.wait("slow").OutsideChanges, nil)
	same(t, "the landings", landings(c.mergeBatch(id)), "first true ; slow true ; last true ; ")
	same(t, "the files", w.sh("cat last; git status --short"), "first\nslow")
}

// A client keeps its server until it restarts. The release's server must start no turn with the new binary as its
// supervisor, and must leave alone a task whose work it cannot find.
func TestUpgradeUnderAServerThatGoesOn(t *testing.T) {
	w := releasedWorld(t)
	old := w.serve()
	id := old.work("echo one >one", args{"name": "earlier"}).TaskID
	old.work("echo other >other", args{"name": "other"})
	w.install(filepath.Join(bin, "coppice"))
	contains(t, "a new turn", old.refusal("general_task", args{"prompt": "touch ~/ran", "continue_task": id}), "restart the server")
	same(t, "the declined turn ran", w.has("../ran"), false)
	old.land("other")

	c := w.serve()
	c.work("cp one two", args{"continue_task": id})
	contains(t, "the release's discard", old.refusal("discard_task", args{"task_id": id}), "upgrade Coppice")
	c.undo("other")
	c.land("earlier")
	same(t, "the files", w.sh("cat two; ls; git status --short"), "one\ndocs\none\nsrc\ntwo")
}

func TestUpgradeMovesTheWorkOutOfTheRepository(t *testing.T) {
	w := releasedWorld(t)
	w.sh("echo PRIVATE >notes; git init -q --bare ../remote")
	old := w.serve()
	old.run("echo x >>src/b.txt")
	ids := []string{
		old.work("echo left >left; git add left; git commit -qm left; git reset -q --hard HEAD~; touch new", args{"name": "left"}).TaskID,
		old.work("echo applied >applied", args{"name": "applied"}).TaskID,
		old.work("touch one; git add one; git commit -qm one", args{"name": "branch", "branch": "topic"}).TaskID,
	}
	old.land("applied", args{"strategy": "apply"})
	old.quit()
	w.install(filepath.Join(bin, "coppice"))

	w.sh("git stash -q")
	c := w.serve()
	r := c.work("git stash list; touch two; git add two; git commit -qm two", args{"continue_task": "branch"})
	same(t, "the stash, in a folder that the release made", r.Response, "")
	same(t, "the branch", w.sh("git log --format=%s topic"), "two\none\nfirst")
	w.sh("git stash drop -q; coppice gc --all")
	slices.Sort(ids)
	same(t, "the refs", w.sh("git for-each-ref --format='%(refname:lstrip=2)' refs/coppice"), strings.Join(ids, "/work\n")+"/work")
	lacks(t, "a mirror", w.sh("git push -q --mirror ../remote; git -C ../remote log --all -p"), "PRIVATE")

	w.sh(deleteRefs + "; git reflog expire --expire=now --all; git gc -q --prune=now")
	c.undo("applied")
	same(t, "what was applied", c.diffPaths("applied"), paths("applied"))
	folder := w.in(c.discard("left", args{"restore": true}).Path)
	same(t, "the commit that was moved off", folder.sh("git show $(git branch --list 'left-*'):left"), "left")
	c.land("left")
	same(t, "the files", w.sh("git fsck --no-dangling; git status --short; ls"), "?? notes\ndocs\nnew\nnotes\nsrc")
}
