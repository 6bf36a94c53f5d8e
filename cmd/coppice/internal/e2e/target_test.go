//go:build linux

package e2e

import (
	"fmt"
	"os/exec"
	"strings"
	"testing"

	"github.com/coppice/coppice/runner/task"
)

func continuing(id string) args { return args{"continue_task": id} }

func syncing(id string) args { return args{"continue_task": id, "sync": true} }

// addRemote gives the repository an origin, and returns a function that has somebody else push to its main.
func (w *world) addRemote() (pushUpstream func(script string)) {
	w.sh("git init -q --bare ../origin; git remote add origin ../origin; git push -qu origin main; git clone -q ../origin ../other")
	return func(script string) {
		w.sh("(cd ../other; git pull -q; " + script + "; git add -A; git commit -qm upstream; git push -q); git fetch -q")
	}
}

func TestAFollowUpLandsWhereItsFirstHalfDid(t *testing.T) {
	w := newWorld(t)
	w.sh("git branch pr")
	c := w.serve()
	r := c.work("echo first >half")
	same(t, "the target at first", r.Worktree.Target, "main")
	c.land(r.TaskID, args{"target": "pr"})
	same(t, "the result's target", c.work("echo second >>half", continuing(r.TaskID)).Worktree.Target, "pr")
	d := c.diff(r.TaskID)
	same(t, "the diff", fmt.Sprint(d.Target, d.Conflicts), "pr[]")
	w.refusesMerge(c, r.TaskID, args{"strategy": "apply"}, task.RefusedNoTarget)
	same(t, "the merge's target", c.land(r.TaskID).Target, "pr")
	same(t, "the branches", w.sh("git show pr:half; git rev-list --count main"), "first\nsecond\n1")

	c.work("true", syncing(r.TaskID))
	same(t, "the undo of a landing that a sync brought in", c.merge(r.TaskID, undo).Undone, true)
	same(t, "the same half again", c.land(r.TaskID).Paths, paths("half"))
}

func TestARefusalChangesNoTargetAndASyncCan(t *testing.T) {
	w := newWorld(t)
	w.sh("git checkout -qb pr; echo theirs >src/b.txt; git commit -qam theirs; git checkout -q main")
	c := w.serve()
	id := c.work("echo ours >src/b.txt").TaskID
	m := w.refusesMerge(c, id, args{"target": "pr"}, task.RefusedConflict, "src/b.txt")
	same(t, "the refusal's targets", m.Target+" "+m.TaskTarget, "pr main")
	contains(t, "the advice", m.Error, "sync and target: pr")
	contains(t, "the CLI's advice", w.coppice("merge", id, "--target", "pr").stderr, "--sync PROMPT --target pr")
	d := c.diff(id)
	same(t, "the diff", fmt.Sprint(d.Target, d.Conflicts), "main[]")
	same(t, "after a plain sync", c.work("cat src/b.txt", syncing(id)).Response, "ours")

	contains(t, "a mistyped target", c.refusal("general_task", syncing(id), args{"prompt": "true", "target": "rp"}), `target: there is no branch "rp"`)
	contains(t, "no sync", c.refusal("general_task", continuing(id), args{"prompt": "true", "target": "pr"}), "sync")
	r := c.work("grep -q theirs src/b.txt; echo both >src/b.txt", syncing(id), args{"target": "pr"})
	same(t, "the targets after a sync with pr", r.Worktree.Target+c.diff(id).Target+c.land(id).Target, "prprpr")
	same(t, "the branches", w.sh("git show pr:src/b.txt main:src/b.txt"), "both\nb")
}

func TestAnApplyThatConflictsCanBeSyncedWithTheWorkingFiles(t *testing.T) {
	w := newWorld(t)
	c := w.serve()
	id := c.work("echo ours >src/b.txt", args{"base": "main"}).TaskID
	w.write("src/b.txt", "uncommitted\n")
	contains(t, "the advice", w.refusesMerge(c, id, args{"strategy": "apply"}, task.RefusedConflict, "src/b.txt").Error, "target: "+w.repo)
	c.work("grep -q uncommitted src/b.txt; echo both >src/b.txt", syncing(id), args{"target": w.repo})
	m := c.land(id, args{"strategy": "apply"})
	same(t, "the file and the targets", w.sh("cat src/b.txt")+m.Target+m.TaskTarget, "both"+w.repo+"main")
}

func TestATaskFromARemoteBranchKeepsThatTarget(t *testing.T) {
	takesLong(t)
	w := newWorld(t)
	pushUpstream := w.addRemote()
	pushUpstream("echo 1 >one")
	w.sh("git checkout -qb feature; echo f >feature; git add -A; git commit -qm feature")
	c := w.serve()
	id := c.work("echo first >half", args{"base": "origin/main"}).TaskID
	pushUpstream("echo 2 >two")
	r := c.work("cat one two; test ! -e feature", syncing(id))
	same(t, "the sync", fmt.Sprint(r.Response, r.FilesTouched, r.Worktree.Target), "1\n2[half]origin/main")

	w.sh("git checkout -q main; echo mine >two")
	w.refusesMerge(c, id, nil, task.RefusedDirtyOverlap, "two")
	w.sh("rm two")
	m := c.land(id)
	same(t, "the landing", fmt.Sprint(m.Target, m.Paths, m.Branch), "origin/main[half]main")
	same(t, "main", w.sh("git diff --name-only origin/main main; git rev-list --count origin/main..main; cat two; git status -s"), "half\n1\n2")

	// The first half is not pushed yet, and the follow-up builds on it.
	pushUpstream("echo 3 >three")
	c.work("echo second >>half", continuing(id))
	same(t, "conflicts", len(c.diff(id).Conflicts), 0)
	same(t, "the second sync", c.work("cat half three", syncing(id)).Response, "first\nsecond\n3")
	contains(t, "the refusal", w.refusesMerge(c, id, nil, task.RefusedNoTarget).Error, "main has diverged from origin/main")
	w.sh("git pull -q --rebase")
	same(t, "the second landing", c.land(id).Target, "origin/main")
	back := c.merge(id, undo)
	same(t, "the undo", fmt.Sprintln(back.Undone, back.Target, w.sh("cat half")), "true origin/main first\n")
}

func TestARemoteBranchWithNoLocalOneTakesAPullRequest(t *testing.T) {
	w := newWorld(t)
	w.addRemote()
	w.sh("git push -q origin main:release")
	c := w.serve()
	id := c.work("touch new", args{"base": "origin/release"}).TaskID
	same(t, "the refusal's target", w.refusesMerge(c, id, nil, task.RefusedNoTarget).Target, "origin/release")
	m := c.land(id, args{"strategy": "branch", "branch": "fix"})
	same(t, "the landing", m.Target+" "+m.TaskTarget+" "+w.sh("git diff --name-only origin/release fix"), "fix origin/release new")
}

func TestADependantsSyncBringsItsDependencysNewWork(t *testing.T) {
	takesLong(t)
	w := newWorld(t)
	c := w.serve()
	c.batch(nil, step("a", "seq 9 >lib; echo 1 >gone"), step("b", "sed -i 1s/.*/b/ lib; touch b", "a"))
	follow := func(script, want string) {
		t.Helper()
		c.work(script, continuing("a"))
		r := c.work("echo $(cat lib) $(ls gone more 2>/dev/null)", syncing("b"))
		same(t, "the forecast", c.diff("b").Conflicts, paths())
		same(t, "after "+script, fmt.Sprint(r.Response, r.FilesTouched), want+"[b lib]")
	}
	follow("sed -i s/5/five/ lib; rm gone", "b 2 3 4 five 6 7 8 9")
	c.land("a")
	follow("sed -i s/9/nine/ lib", "b 2 3 4 five 6 7 8 nine")
	follow("touch more", "b 2 3 4 five 6 7 8 nine more")
	contains(t, "the refusal", w.refusesMerge(c, "b", nil, task.RefusedDependency).Error, "merge that there first")
	c.run("echo broken >lib; false", continuing("a"))
	r := c.work("tail -1 lib", syncing("b"))
	contains(t, "after a turn that failed", r.Response+lines(r.Warnings), "nine", "has not succeeded")
	c.work("git checkout -q main -- lib; sed -i s/9/nine/ lib", continuing("a"))
	c.land("a")
	c.land("b")
	same(t, "main", w.sh("echo $(cat lib) $(ls)"), "b 2 3 4 five 6 7 8 nine b docs lib more src")
}

func TestAnUndoIsRefusedOnlyForWhatRestsOnThatLanding(t *testing.T) {
	takesLong(t)
	w := newWorld(t)
	c := w.serve()
	c.batch(nil, step("a", "echo 1 >lib"), step("b", "cp lib b", "a"))
	c.mergeBatch("latest")
	c.work("echo 2 >lib", continuing("a"))
	c.land("a")
	same(t, "the follow-up is undone", c.merge("a", undo).Undone, true)
	w.refusesMerge(c, "a", undo, task.RefusedDependency)
	w.sh("git revert --no-edit HEAD")
	same(t, "undone once the dependant is reverted", c.merge("a", undo).Undone, true)
	same(t, "main", w.sh("echo $(ls)"), "docs src")
}

func TestAConflictWithoutMarkersStaysAConflict(t *testing.T) {
	takesLong(t)
	w := newWorld(t)
	w.sh(`printf 'a\0' | tee logo.png icon.png >/dev/null; ln -s a link; echo 1 >clash; git add -A; git commit -qm files`)
	c := w.serve()
	id := c.work(`printf 'task\0' | tee logo.png icon.png >/dev/null; ln -sf task link; rm src/b.txt; echo task >>docs/guide.md; touch new`).TaskID
	w.sh(`printf 'user\0' | tee logo.png icon.png >/dev/null; ln -sf user link; echo user >src/b.txt; git rm -q docs/guide.md; git commit -qam user`)
	contains(t, "the result", lines(c.work("git checkout HEAD -- icon.png", syncing(id)).Warnings), "without markers")
	c.work("chmod +x logo.png", continuing(id))
	open := paths("docs/guide.md", "link", "logo.png", "src/b.txt")
	same(t, "the forecast", c.diff(id).Conflicts, open)
	contains(t, "the advice", w.refusesMerge(c, id, args{"allow_unfinished": true}, task.RefusedConflict, open...).Error, "keep_task_side")

	c.land(id, args{"paths": []string{"new"}})
	w.sh("echo again >src/b.txt; git commit -qam again")
	c.work("true", syncing(id))
	w.refusesMerge(c, id, args{"keep_task_side": []string{"docs", "link"}}, task.RefusedConflict, "logo.png", "src/b.txt")
	contains(t, "a path with no conflict", c.refusal("merge_task", args{"task_id": id, "keep_task_side": []string{"icon.png"}}), "keep_task_side", "icon.png")
	c.land(id, args{"keep_task_side": open})
	same(t, "main", w.sh("echo $(cat logo.png icon.png | tr '\\0' ' ') $(git show HEAD:link) $(ls src) $(cat docs/guide.md)"), "task user task a.txt guide task")

	same(t, "undone", c.merge(id, undo).Undone, true)
	w.refusesMerge(c, id, nil, task.RefusedConflict, open...)
}

func TestAConflictThatSetupCausedSaysSo(t *testing.T) {
	w := newWorld(t)
	w.sh(`seq 3 >lock; echo 'setup = "sed -i s/1/setup/ lock"' >.coppice.toml; git add -A; git commit -qm lock; coppice trust`)
	c := w.serve()
	id := c.work("sed -i s/2/task/ lock").TaskID
	m := w.refusesMerge(c, id, nil, task.RefusedConflict, "lock")
	contains(t, "the refusal", m.Error, "what setup changed in lock")
	c.work("printf '1\\ntask\\n3\\n' >lock", syncing(id))
	c.land(id)
	same(t, "the file", w.read("lock"), "1\ntask\n3\n")
}

func TestTheForecastForARemoteTargetKnowsWhatHasLandedLocally(t *testing.T) {
	takesLong(t)
	w := newWorld(t)
	w.addRemote()
	c, fromRemote := w.serve(), args{"base": "origin/main"}
	first, second := c.work("echo first >src/b.txt", fromRemote).TaskID, c.work("echo second >src/b.txt", fromRemote).TaskID
	c.land(first)
	d := c.diff(second)
	contains(t, "the diff", fmt.Sprint(d.Target, d.Conflicts, d.Warnings), "origin/main[src/b.txt]", "with main, which is ahead")
	contains(t, "the advice", w.refusesMerge(c, second, nil, task.RefusedConflict, "src/b.txt").Error, "target: main")
	c.work("echo both >src/b.txt", syncing(second), args{"target": "main"})
	c.land(second)
}

func TestAnAgentsOwnMergeHidesNoConflict(t *testing.T) {
	w := newWorld(t)
	c := w.serve()
	id := c.work(`echo task >src/b.txt; printf 'task\0' >binary; git add -A; git commit -qm task`).TaskID
	w.sh(`echo user >src/b.txt; printf 'user\0' >binary; git add -A; git commit -qm user`)
	c.work("git merge main || true", continuing(id))
	contains(t, "a sync in the middle of it", c.run("true", syncing(id)).Error, "in the middle of a merge")
	c.work("git commit -qam merged", continuing(id))
	w.refusesMerge(c, id, nil, task.RefusedConflict, "src/b.txt")
}

func TestARevisionIsStaleOnceItsBaseHasMoved(t *testing.T) {
	w := newWorld(t)
	c := w.serve()
	id := c.work("touch new; git add -A; git commit -qm task").TaskID
	reviewed := c.diff(id).Revision
	w.sh("touch users; git add -A; git commit -qm user")
	c.work("git merge -q -s ours main", continuing(id))
	w.refusesMerge(c, id, args{"revision": reviewed}, task.RefusedStaleRevision)
}

func TestARevisionStandsIfItsDiffHasOnlyShrunk(t *testing.T) {
	w := newWorld(t)
	c := w.serve()
	r := c.work("echo same >both; echo own >own; git add .; git commit -qm task")
	w.sh("echo same >both; git add both; git commit -qm user")
	c.work("git merge -q --no-edit main", next(r.TaskID))
	same(t, "what landed", fmt.Sprint(c.land(r.TaskID, args{"revision": r.Revision}).Paths), "[own]")
}

func TestAHookThatFormatsADependencyDoesNotStrandItsDependant(t *testing.T) {
	takesLong(t)
	w := newWorld(t)
	w.hook(".git/hooks/pre-commit", "sed -i s/ugly/neat/ lib; git add lib")
	c := w.serve()
	c.batch(nil, step("a", "echo ugly >lib"), step("b", "touch b", "a"))
	same(t, "the first try", landings(c.mergeBatch("latest")), "a false hook_failed; b false dependency; ")
	same(t, "the second", landings(c.mergeBatch("latest"))+w.read("lib"), "a true ; b true ; neat\n")
}

func TestTheTargetsCheckRunsWhileTheCheckoutIsOnAnOlderBranch(t *testing.T) {
	w := newWorld(t)
	w.sh(`git branch old; printf 'setup = "touch ready.log"\nverify = "cat ready.log; test ! -e bad"\n' >.coppice.toml
		git add -A; git commit -qm check; coppice trust; git checkout -q old`)
	c := w.serve()
	id := c.work("touch good bad", args{"base": "main"}).TaskID
	w.refusesMerge(c, id, nil, task.RefusedVerifyFailed)
	same(t, "the check", c.land(id, args{"paths": []string{"good"}}).Verify.Passed, true)
}

func TestABisectThatWasNotResetIsUnfinished(t *testing.T) {
	w := newWorld(t)
	w.sh("for name in x y z; do touch $name; git add -A; git commit -qm $name; done")
	c := w.serve()
	id := c.work("git bisect start HEAD HEAD~3; touch note").TaskID
	w.refusesMerge(c, id, nil, task.RefusedUnfinished)
	c.work("git bisect reset", continuing(id))
	same(t, "what lands", c.land(id).Paths, paths("note"))
}

func TestWhatTheAgentPulledAheadOfTheUserNeedsAFetch(t *testing.T) {
	w := newWorld(t)
	w.addRemote()
	c, script := w.serve(), "git pull -q ~/origin main; cp lib uses"
	w.sh("cd ../other; echo lib >lib; git add -A; git commit -qm lib; git push -q; cd ../repo; git remote set-url origin ~/origin")
	fetched, synced := c.work(script, args{"base": "origin/main"}).TaskID, c.work(script, args{"base": "origin/main"}).TaskID
	contains(t, "the advice", w.refusesMerge(c, fetched, nil, task.RefusedNoTarget).Error, "fetch")
	contains(t, "a sync's warnings", lines(c.work("test ! -e lib", syncing(synced)).Warnings), "the sync takes out")
	w.sh("git fetch -q")
	same(t, "what lands", c.land(fetched).Paths, paths("uses"))
}

func TestADependantIsPointedToWhereItsDependencyLanded(t *testing.T) {
	w := newWorld(t)
	c, publish := w.serve(), args{"strategy": "branch"}
	c.batch(nil, step("a", "touch a"), step("b", "touch b", "a"))
	c.land("a", publish)
	contains(t, "the advice", w.refusesMerge(c, "b", publish, task.RefusedDependency).Error, "target: coppice/a")
	c.land("b", publish, args{"target": "coppice/a"})
	same(t, "its branch", w.sh("git diff --name-only main coppice/b"), "a\nb")
}

func TestARebaseDoesNotBringBackWhatTheUserDropped(t *testing.T) {
	takesLong(t)
	w := newWorld(t)
	c := w.serve()
	// The rebase keeps the dropped commit as it is in the first case, and copies it in the second.
	for name, then := range map[task.Path]string{"kept": "true", "copied": "git commit -q --allow-empty -m other"} {
		w.sh("echo regret >regret; git add -A; git commit -qm regret")
		id := c.work("touch " + string(name) + "; git add -A; git commit -qm task").TaskID
		w.sh("git reset -q --hard HEAD~; " + then)
		c.work("test ! -e regret", syncing(id))
		same(t, "the work", c.work("git rebase -q main; test -e regret", continuing(id)).FilesTouched, paths(name))
		c.land(id, args{"strategy": "merge"})
		same(t, "the dropped file in main's history", w.sh("git log --full-history --format=%s -- regret"), "")
	}
}

func TestARealModuleGoesFromItsRemoteToALanding(t *testing.T) {
	if !*large {
		t.Skip("scripts/soak runs this, with -large")
	}
	found, err := exec.Command("sh", "-c", "go env GOROOT GOCACHE; go list -m -f {{.Dir}} github.com/spf13/pflag").Output()
	must(t, err)
	dirs := strings.Split(string(found), "\n")
	w := emptyWorld(t, "PATH="+bin+":"+dirs[0]+"/bin", "GOCACHE="+dirs[1], "GOTOOLCHAIN=local", "GOPROXY=off", "CGO_ENABLED=0")
	w.sh("cp -R " + dirs[2] + `/. .; chmod -R u+w .; echo 'verify = "go test -vet=off -run Bool . | tail -20"' >.coppice.toml
		git init -q; git add -A; git commit -qm module; coppice trust`)
	pushUpstream := w.addRemote()
	w.sh("git checkout -qb elsewhere; echo broken >elsewhere.go; git add -A; git commit -qm elsewhere")
	c := w.serve()
	names := func(reply, target string) {
		t.Helper()
		same(t, "the target in "+reply, target, "origin/main")
	}

	h := c.start(`printf 'package pflag\n\nfunc Greeting() string { return "hello" }\n' >greeting.go`, isolated, args{"base": "origin/main"})
	names("the handle", h.Worktree.Target)
	names("the result", c.wait(h.TaskID).Worktree.Target)
	pushUpstream(`printf 'package pflag\n\nfunc Greeting() string { return "hi" }\n' >upstream.go`)
	synced := c.work("test -e upstream.go; test ! -e elsewhere.go", syncing(h.TaskID))
	names("the sync's result", synced.Worktree.Target)
	same(t, "the work after the sync", synced.FilesTouched, paths("greeting.go"))
	names("the diff", c.diff(h.TaskID).Target)

	refused := w.refusesMerge(c, h.TaskID, nil, task.RefusedVerifyFailed)
	names("the refusal", refused.Target)
	contains(t, "the check's output", refused.Verify.OutputTail, "Greeting redeclared")
	names("the follow-up's result", c.work("sed -i s/Greeting/Welcome/ greeting.go", continuing(h.TaskID)).Worktree.Target)
	reviewed := c.diff(h.TaskID)
	names("the second diff", reviewed.Target)
	landed := c.land(h.TaskID, args{"revision": reviewed.Revision})
	names("the landing", landed.Target)
	same(t, "the branch that moved, and its check", fmt.Sprintln(landed.Branch, landed.Verify.Passed), "main true\n")
	same(t, "what a push gives the remote", w.sh("git push -q origin main; git diff --name-status origin/main@{1} origin/main"), "A\tgreeting.go")
}

func TestADeletionThatASyncBroughtBackStaysPending(t *testing.T) {
	w := newWorld(t)
	c := w.serve()
	id := c.work("rm src/b.txt").TaskID
	w.sh("echo user >src/b.txt; git commit -qam user")
	same(t, "the review", c.work("true", syncing(id)).Review, task.Pending)
	same(t, "the forecast", c.diff(id).Conflicts, paths("src/b.txt"))
	contains(t, "the CLI's diff", w.coppice("diff", id).stderr, "target: main")
	contains(t, "the CLI's refusal", w.coppice("merge", id).stderr, "target: main")
	same(t, "the review once it is settled", c.land(id, args{"keep_task_side": []string{"src/b.txt"}}).Review, task.Merged)
	same(t, "the file is there", w.has("src/b.txt"), false)
}

func TestASecondRebaseDoesNotBringBackWhatTheFirstTookIn(t *testing.T) {
	w := newWorld(t)
	w.sh("touch begun; git add -A; git commit -qm begun")
	c := w.serve()
	id := c.work("touch new; git add -A; git commit -qm task").TaskID
	w.sh("git reset -q --hard HEAD~; touch regret; git add -A; git commit -qm regret")
	c.work("git rebase -q main", continuing(id))
	w.sh("git reset -q --hard HEAD~; git commit -q --allow-empty -m other")
	c.work("test ! -e regret", syncing(id))
	same(t, "the work", c.work("git rebase -q main; test -e regret", continuing(id)).FilesTouched, paths("new"))
}
