//go:build linux

package e2e

import (
	"fmt"
	"strings"
	"testing"

	"github.com/coppice/coppice/runner/task"
)

func (c *client) batch(more args, tasks ...args) *task.Waited {
	c.t.Helper()
	return call[task.Waited](c, "batch_tasks", more, args{"tasks": tasks})
}

func (c *client) mergeBatch(id string, more ...args) *task.Merge {
	c.t.Helper()
	return call[task.Merge](c, "merge_task", append(more, args{"batch_id": id})...)
}

func step(name, script string, dependsOn ...string) args {
	return args{"name": name, "prompt": script, "depends_on": append([]string{}, dependsOn...)}
}

func with(a args, key string, value any) args {
	a[key] = value
	return a
}

func endings(waited *task.Waited) (story string) {
	for _, t := range waited.Tasks {
		story += fmt.Sprint(t.Name, " ", t.FinishedReason, "; ")
	}
	return story
}

func landings(m *task.Merge) (story string) {
	for _, t := range m.Tasks {
		story += fmt.Sprint(t.Name, " ", t.Merged, " ", t.Refused, "; ")
	}
	return story
}

func TestAPlanWithADiamondOutlivesItsServerAndLandsGreen(t *testing.T) {
	w := newWorld(t)
	size := sized(6, 50)
	wait, open := w.gate()
	// The check passes only while every file's needs are there.
	w.write("check", `for f in part-*; do for need in $(cat $f); do test -e part-$need || exit 1; done; done; echo >>`+w.dir+"/checks")
	w.sh("git add -A; git commit -qm check")
	plan := []args{
		step("top", "echo left right >part-top; sed -i s/^15/top/ src/a.txt", "left", "right"),
		step("left", "echo root >part-left; sed -i s/^root/left/ src/a.txt", "root"),
		step("right", "echo root >part-right; sed -i s/^30/right/ src/a.txt", "root"),
		step("root", "echo holding; "+wait+"; : >part-root; sed -i 1s/1/root/ src/a.txt"),
	}
	for i := len(plan); i < size; i++ {
		name := fmt.Sprint("leaf", i)
		if i < size/2+2 {
			plan = append(plan, with(step(name, ": >part-"+name), "edit_scope", []string{"part-" + name}))
		} else {
			plan = append(plan, step(name, "echo top >part-"+name, "top"))
		}
	}
	c := w.serve()
	started := c.batch(args{"background": true, "verify": "sh check"}, plan...)
	c.held("root")
	c.wait(fmt.Sprint("leaf", size/2+1))
	c.kill()
	open()

	c = w.serve()
	waited := call[task.Waited](c, "wait_tasks", args{"batch_id": started.BatchID})
	same(t, "successes", strings.Count(endings(waited), " completed;"), size)
	same(t, "top's audit", c.wait("top").FilesTouched, paths("part-top", "src/a.txt"))
	same(t, "what top started from", w.in(c.wait("top").Cwd).sh("grep '[a-z]' src/a.txt"), "left\ntop\nright")
	w.refusesMerge(c, "left", nil, task.RefusedDependency)

	w.sh("rm ../checks")
	m := c.mergeBatch(started.BatchID)
	same(t, "the merge", fmt.Sprint(m.Merged, m.Error, len(m.Tasks), " ", w.sh("wc -l <../checks; git status --short")), fmt.Sprint("true", size, " ", size))
	lacks(t, "the merge's warnings", fmt.Sprint(m.Tasks), "uncommitted")
	same(t, "green commits", w.sh("for c in $(git rev-list main~"+fmt.Sprint(size)+"..main); do git checkout -q $c; sh check; echo; done | wc -l; git checkout -q main"), fmt.Sprint(size))
	w.refusesMerge(c, "root", args{"undo": true}, task.RefusedDependency)
}

func TestAResultOfFiftyTasksStaysSmall(t *testing.T) {
	takesLong(t)
	w := newWorld(t)
	plan := []args{step("first", "seq 9000 | tr '\n' ' ' >&2; exit 1")}
	for i := range 7 {
		plan = append(plan, with(step(fmt.Sprint(strings.Repeat("long-name-", 4), i), "true", "first"), "attempts", 7))
	}
	c := w.serve()
	for _, reply := range []toolResult{c.result(c.begin("batch_tasks", args{"tasks": plan})), c.result(c.begin("merge_task", args{"batch_id": "latest"}))} {
		if same(t, "tasks", len(reply.fields["tasks"].([]any)), 50); len(reply.text) > 20_000 {
			t.Errorf("%d bytes: %.500s", len(reply.text), reply.text)
		}
	}
}

func TestAPlanIsCheckedWholeBeforeAnythingStarts(t *testing.T) {
	w := newWorld(t)
	c := w.serve()
	scoped := func(name, scope string, after ...string) args {
		return with(step(name, "true", after...), "edit_scope", []string{scope})
	}
	for want, plan := range map[string][]args{
		`both named "a"`:                          {step("a", "true"), step("a", "true")},
		`b: depends_on: no task of the batch is`:  {step("a", "true"), step("b", "true", "c")},
		"cycle: a -> b -> a":                      {step("a", "true", "b"), step("b", "true", "a")},
		"a (SRC) and b (src/*.txt)":               {scoped("a", "SRC"), scoped("b", w.repo+"/src/*.txt")},
		"b: model: ":                              {step("a", "true"), with(step("b", "true"), "model", "m")},
		"tasks[1]: unknown argument: promt":       {step("a", "true"), {"promt": "x"}},
		"tasks[0]: missing required argument: pr": {{"name": "a"}},
		"tasks[0]: priority: it must be one of":   {with(step("a", "true"), "priority", "top")},
		`"a.1" is the name of a task and of an`:   {with(step("a", "true"), "attempts", 2), step("a.1", "true")},
		"from 1 to 100":                           {},
	} {
		contains(t, "the refusal", c.refusal("batch_tasks", args{"tasks": plan}), want)
	}
	same(t, "an ordered overlap", c.batch(args{"dry_run": true}, scoped("a", "src"), step("m", "true", "a"), scoped("b", "src", "m")).DryRun, true)
	same(t, "an allowed overlap", c.batch(args{"dry_run": true, "allow_overlap": true}, scoped("a", "src"), scoped("b", "src")).DryRun, true)
	same(t, "tasks", len(c.list()), 0)
	c.work("touch x", args{"name": "taken"})
	contains(t, "a name in use", c.refusal("batch_tasks", args{"tasks": []args{step("a", "true"), step("taken", "true")}}), "taken: name: it is in use")
	same(t, "tasks", len(c.list()), 1)
}

func TestPriorityConcurrencyAndStopOnError(t *testing.T) {
	w := newWorld(t)
	c := w.serve()
	note := func(name string) string {
		return fmt.Sprintf("mkdir %[1]s/busy; echo %s >>%[1]s/order; rmdir %[1]s/busy", w.dir, name)
	}
	waited := c.batch(args{"concurrency": 1, "stop_on_error": true},
		with(step("low", note("low")), "priority", "low"), step("fails", note("fails")+"; false"), step("late", note("late")),
		with(step("urgent", note("urgent"), "needed"), "priority", "high"), step("needed", note("needed")))
	same(t, "the order", w.read("../order"), "needed\nurgent\nfails\n")
	same(t, "the endings", endings(waited), "needed completed; urgent completed; fails crashed; late skipped; low skipped; ")
	contains(t, "why", waited.Tasks[4].Error, "(fails) failed", "stop_on_error")
}

func TestDependenciesThatFailOrConflictStopATask(t *testing.T) {
	takesLong(t)
	w := newWorld(t)
	c := w.serve()
	waited := c.batch(nil, step("a", "echo a >src/b.txt; echo The report of a."), step("b", "echo b2 >src/b.txt"), step("both", "touch both", "a", "b"),
		step("bad", "touch bad; false"), step("next", `echo "$COPPICE_BRIEFING" >next; ls bad`, "bad", "a"), step("last", "touch last", "next"), step("idle", "true"))
	same(t, "the endings", endings(waited), "a completed; b completed; both dependency_conflict; bad crashed; next skipped; last skipped; idle completed; ")
	contains(t, "the conflict", waited.Tasks[2].Error, "(b)", "src/b.txt")

	c.work("true", args{"continue_task": "bad"})
	c.wait("last")
	again := c.wait("next")
	same(t, "a skipped task, restarted", w.in(again.Cwd).sh("ls bad; cat src/b.txt"), "bad\na")
	reported := c.batch(nil, step("one", "touch one; echo The report of one."), step("two", `echo "$COPPICE_BRIEFING"`, "one"))
	contains(t, "the reports", reported.Tasks[1].Response, "(one)", "The report of one.")

	m := c.mergeBatch(waited.BatchID)
	same(t, "the landings", landings(m), "a true ; b false conflict; both false unfinished; bad true ; next true ; last true ; idle false ; ")
	same(t, "the whole", fmt.Sprint(m.Merged, m.Failed()), "false true")
	same(t, "an undo of the batch", c.mergeBatch(waited.BatchID, args{"undo": true}).Undone, true)
	same(t, "the branch", w.sh("git log --format=%s; git status --short"), "first")
}

func TestADependencyMustLandAtTheRevisionThatWasBuiltOn(t *testing.T) {
	takesLong(t)
	w := newWorld(t)
	w.write("carried", "mine")
	c := w.serve()
	c.batch(nil, step("a", "echo 1 >a"), step("b", "cp a b", "a"))
	c.work("echo 2 >more", args{"continue_task": "a"})
	c.land("a")
	contains(t, "the way out", w.refusesMerge(c, "b", nil, task.RefusedDependency).Error, "sync")
	c.work("cat more", args{"continue_task": "b", "sync": true})
	c.land("b", args{"strategy": "merge"})
	same(t, "what landed", w.sh("git ls-files a b more carried"), "a\nb\nmore")
}

func TestAttemptsAreComparedAndRivalsDiscarded(t *testing.T) {
	takesLong(t)
	w := newWorld(t)
	var tables []string
	for name, script := range map[string]string{"wordy": "seq 9 >fix", "neat": "echo 1 >fix", "wrong": "touch other", "stray": "touch fix stray"} {
		tables = append(tables, fmt.Sprintf("[backends.%s]\ntype = 'command'\nargv = ['sh', '-c', '%s']", name, script))
	}
	w.configure("", tables...)
	c := w.serve()
	waited := c.batch(args{"stop_on_error": true, "concurrency": 2}, args{
		"name": "fix", "prompt": "Fix it.", "across": []string{"wrong", "wordy", "stray", "neat"}, "verify": "test -e fix", "edit_scope": []string{"fix"},
	}, step("after", "cp fix after", "fix"))
	compared := ""
	for _, a := range waited.Tasks[:4] {
		compared += fmt.Sprintln(a.Name, a.Backend, *a.CheckPassed, *a.ScopeViolationsCount, *a.DiffLines, a.Recommended)
	}
	same(t, "the comparison", compared, "fix.1 wrong false 1 0 false\nfix.2 wordy true 0 9 false\nfix.3 stray true 1 0 false\nfix.4 neat true 0 1 true\n")
	same(t, "the landings", landings(c.mergeBatch(waited.BatchID)), "fix.4 true ; after true ; ")
	same(t, "what landed", w.sh("cat fix after"), "1\n1")
	same(t, "discarded", len(c.list(args{"review": "discarded"})), 3)
	same(t, "a rival, restored", w.in(c.discard("fix.2", args{"restore": true}).Path).sh("wc -l <fix"), "9")
}

func TestABatchIsCancelledWholeAndOutlivesALostTask(t *testing.T) {
	takesLong(t)
	w := newWorld(t)
	c := w.serve()
	started := c.batch(args{"background": true, "concurrency": 1}, step("a", "touch kept; echo holding; "+forever), step("b", "touch "+w.dir+"/ran"), step("c", "true", "a"))
	c.held("a")
	same(t, "the endings", endings(call[task.Waited](c, "wait_tasks", args{"batch_id": started.BatchID, "cancel": true})), "a cancelled; b cancelled; c cancelled; ")
	same(t, "what ran", fmt.Sprint(c.wait("a").FilesTouched, w.has("../ran")), "[kept] false")

	c.batch(args{"background": true}, step("d", notePIDs+"\necho holding; exec "+forever), step("e", "true", "d"))
	c.held("d")
	w.kill("supervisor")
	contains(t, "its dependant", c.wait("e").Error, "(d)", "lost")
}

func TestTheBatchCommandReadsJSONAndTOML(t *testing.T) {
	w := newWorld(t)
	w.write("../plan.toml", "\ufeffconcurrency = 2\r\n[[tasks]]\r\nname = 'a'\r\nprompt = 'touch a'\r\n[[tasks]]\r\nname = 'b'\r\nprompt = 'cp a b'\r\ndepends_on = ['a']\r\n")
	out := w.coppice("batch", "../plan.toml")
	same(t, "the exit status", out.code, 0)
	contains(t, "the progress", out.stderr, "b: queued", "[2/2] b: success", "coppice merge --batch batch_")
	contains(t, "the merge", w.coppice("merge", "--batch", "latest").stdout, "a: landed", "b: landed")
	w.write("../plan.json", `[{"prompt": "false"}]`)
	same(t, "a batch that fails", w.coppice("batch", "../plan.json").code, 1)
	for content, want := range map[string]string{"{\n\"tasks\": [,]}": "line 2", "[[tasks]]\nprompt = 1": "prompt: it must be a string", "[[tasks]\n": "line 1", "": "tasks"} {
		w.write("../bad", content)
		contains(t, "the error", w.coppice("batch", "../bad").stderr, want)
	}
}

func TestADependantIsBroughtUpToDateWithWhatLandedInstead(t *testing.T) {
	takesLong(t)
	w := newWorld(t)
	c := w.serve()
	c.batch(args{"concurrency": 1}, with(step("a", "mkdir "+w.dir+"/once && echo short >a || { seq 2 >a; touch extra; }"), "attempts", 2), step("b", "cp a b", "a"),
		with(step("p", "touch p stray"), "edit_scope", []string{"p"}), step("q", "touch q", "p"))
	c.work("seq 5 >>a", args{"continue_task": "a.2"})
	same(t, "the one that was built on", call[task.Waited](c, "wait_tasks", args{"batch_id": "latest"}).Tasks[0].Recommended, true)
	m := c.land("a.2")
	contains(t, "the merge", fmt.Sprint(len(m.DiscardedRivals), m.Warnings), "1 [", "(b) was built on a rival")
	c.land("p", args{"paths": []string{"p"}})
	for name, script := range map[string]string{"b": "cp a b; ls extra", "q": "test ! -e stray"} {
		w.refusesMerge(c, name, nil, task.RefusedDependency)
		c.work(script, args{"continue_task": name, "sync": true})
		c.land(name)
	}
	same(t, "what landed", w.sh("git ls-files p q stray extra; wc -l <b"), "extra\np\nq\n7")
}

func TestAConflictOfDependenciesCanBeResolvedAndARevertIsNoticed(t *testing.T) {
	takesLong(t)
	w := newWorld(t)
	c := w.serve()
	c.batch(nil, step("a", "echo a >src/b.txt"), step("b", "echo b2 >src/b.txt"), step("both", "true", "a", "b"), step("base", "touch base"), step("top", "touch top", "base"))
	c.land("b")
	c.work("echo both >src/b.txt", args{"continue_task": "a", "sync": true})
	same(t, "what it starts from", c.work("cat src/b.txt", args{"continue_task": "both"}).Response, "both")
	c.land("base")
	w.sh("git revert --no-edit HEAD")
	w.refusesMerge(c, "top", nil, task.RefusedDependency)
}

func TestABatchWaitsForAnAnswerAndForAllAttempts(t *testing.T) {
	takesLong(t)
	w := newWorld(t)
	c := w.serve()
	wait, open := w.gate()
	id := c.batch(args{"background": true, "concurrency": 1}, step("ask", "echo 'Which one?'"), step("early", "true", "ask"),
		with(step("try", "mkdir "+w.dir+"/once || { echo holding; "+wait+"; }; touch try"), "attempts", 2), step("late", "cp answer late", "ask")).BatchID
	c.held("try.2")
	contains(t, "a dependant of a question", c.wait("early").Error, "ended on a question")
	ended(t, c.wait("late"), task.Error, task.Skipped)
	same(t, "the landings", landings(c.mergeBatch(id)), "ask false unfinished; early false unfinished; try.1 false running; try.2 false running; late false unfinished; ")
	same(t, "a further turn, past the concurrency", c.start("touch answer", args{"continue_task": "ask"}).Status, task.Queued)
	open()
	same(t, "one that was restarted", c.wait("late").FilesTouched, paths("late"))

	dropped := c.batch(nil, step("dropped", "touch x"))
	c.discard("dropped")
	same(t, "a batch with nothing to land", c.mergeBatch(dropped.BatchID).Refused, task.RefusedEmpty)
}

func TestABatchCountsAsMergedOnlyWhereItsWorkIs(t *testing.T) {
	takesLong(t)
	t.Parallel()
	const merged, refused = "one true ; ", "one false empty; "
	// For each strategy of a first merge: what the user does then, and how a second merge ends.
	for first, cases := range map[string][]struct{ then, second, want string }{
		"branch": {
			{"true", "branch", merged},
			{"true", "squash", refused},
			{"git merge -q coppice/one", "squash", merged},
		},
		"apply": {
			{"true", "apply", merged},
			{"true", "squash", refused},
			{"git stash -qu", "apply", refused},
			{"git stash -qu; echo mine >one", "apply", refused},
			{"git add -A; git commit -qm mine", "squash", merged},
			{"git stash -qu; echo mine >one; git add one; git commit -qm mine", "squash", refused},
		},
		"squash": {
			{"git reset -q --soft HEAD~", "squash", refused},
			{"git commit -q --amend -m reworded", "squash", merged},
			{"git revert --no-edit HEAD", "squash", refused},
			{"git revert --no-edit HEAD; echo mine >one; git add one; git commit -qm mine", "squash", refused},
			{"git switch -qc other HEAD~; echo mine >one", "apply", refused},
			{"echo mine >one; git commit -qam mine", "squash", refused},
			{"git rm -q notes; git commit -qm tidy", "squash", refused},
		},
	} {
		t.Run(first, func(t *testing.T) {
			w := newWorld(t)
			c, home := w.serve(), w.in(w.dir)
			id := c.batch(nil, step("one", "echo work >one; echo more >notes")).BatchID
			same(t, "the first merge", c.mergeBatch(id, args{"strategy": first}).Merged, true)
			w.awaitRest()
			home.sh("mkdir saved; cp -a repo state/records saved")
			for _, each := range cases {
				w.sh("git update-index --refresh; " + each.then)
				again := c.mergeBatch(id, args{"strategy": each.second})
				what := each.then + ", then " + each.second
				same(t, what+": the landings", landings(again), each.want)
				same(t, what+": merged", again.Merged, each.want == merged)
				w.awaitRest()
				// The server is in the repository's folder, so only what that holds is replaced.
				home.sh("rm -rf repo/* repo/.git state/records/*; cp -a saved/repo .; cp -a saved/records state")
			}
		})
	}
}

func TestWorkThatItsOwnBatchChangedAgainStillCountsAsMerged(t *testing.T) {
	for strategy, takeOut := range map[string]string{"apply": "git stash -qu", "squash": "git reset -q --hard HEAD~2"} {
		t.Run(strategy, func(t *testing.T) {
			w := newWorld(t)
			c := w.serve()
			id := c.batch(nil, step("one", "echo one >edited; echo more >deleted"), step("two", "echo two >edited; rm deleted", "one")).BatchID
			for range 2 {
				same(t, "the landings", landings(c.mergeBatch(id, args{"strategy": strategy})), "one true ; two true ; ")
			}
			w.sh(takeOut)
			same(t, "once it is taken out", landings(c.mergeBatch(id, args{"strategy": strategy})), "one false empty; two false empty; ")
		})
	}
}

func TestAResolvedConflictDoesNotUnmergeTheTaskItMet(t *testing.T) {
	takesLong(t)
	w := newWorld(t)
	c := w.serve()
	id := c.batch(nil, step("one", "echo one >edited"), step("two", "echo two >edited")).BatchID
	c.land("two")
	same(t, "the first try", landings(c.mergeBatch(id)), "two true ; one false conflict; ")
	c.work("echo both >edited", args{"continue_task": "one", "sync": true})
	same(t, "the second", landings(c.mergeBatch(id)), "two true ; one true ; ")
	same(t, "the file", w.read("edited"), "both\n")
}

func TestMergingABatchSaysThatSomeOfItIsMissing(t *testing.T) {
	w := newWorld(t)
	batch := w.serve().batch(nil, step("one", "touch one"), step("two", "touch two"))
	w.awaitRest()
	w.sh("rm -r " + w.state + "/records/" + batch.Tasks[1].TaskID)
	contains(t, "stderr", w.coppice("merge", "--batch", batch.BatchID).stderr, "1 of the batch's 2 tasks are missing")
}

func TestWaitingForABatchPrintsEachTasksWarnings(t *testing.T) {
	w := newWorld(t)
	id := w.serve().batch(nil, step("one", "git rm -q --cached src/a.txt; echo a.txt >>.gitignore")).BatchID
	contains(t, "stderr", w.coppice("wait", "--batch", id).stderr, "warning: one: ")
}

func TestAnAttemptThatGCFindsOnTheBranchDoesNotWinByThat(t *testing.T) {
	takesLong(t)
	w := newWorld(t)
	c := w.serve()
	call[task.Waited](c, "batch_tasks", args{"tasks": []args{with(step("try", "touch x"), "attempts", 2)}})
	c.run("exit 1", args{"continue_task": "try.1"})
	c.work("touch y", args{"continue_task": "try.2"})
	w.sh("touch x; git add x; git commit -qm mine; coppice gc")
	same(t, "the failed attempt", c.wait("try.1").Review, task.Merged)
	same(t, "the landings", landings(c.mergeBatch("latest")), "try.2 true ; ")
	same(t, "the better one's work", w.has("y"), true)
	contains(t, "an undo", w.sh("coppice undo --batch latest"), "try.2: taken back", "try.1: it is pending again, but nothing")
}

func TestALockFileThatSetupMadePassesThroughASyncAndToADependant(t *testing.T) {
	takesLong(t)
	w := newWorld(t)
	w.trusted(`setup = "test -e Cargo.lock || echo old >Cargo.lock"`)
	c := w.serve()
	id := c.batch(nil, step("first", "echo one >>Cargo.lock"),
		args{"name": "second", "prompt": "echo two >>Cargo.lock", "depends_on": []string{"first"}}).BatchID
	w.sh("touch later; git add later; git commit -qm later; coppice sync first; coppice sync second; coppice merge --batch " + id)
	same(t, "the file", w.sh("git show HEAD:Cargo.lock"), "old\none\ntwo")
}
