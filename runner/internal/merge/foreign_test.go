//go:build unix

package merge

import (
	"testing"

	"github.com/coppice/coppice/runner/task"
)

const (
	commitMine   = "echo mine >mine; git add -A; git commit -qm mine; "
	commitTheirs = "echo theirs >theirs; git add theirs; git commit -qm theirs theirs; "
)

// next runs another turn, and checks all that is pending after it.
func (w *world) next(id, script string, touched ...task.Path) {
	w.t.Helper()
	r := w.work(script, args{"continue_task": id})
	same(w.t, "files_touched after "+script, r.FilesTouched, paths(touched...))
}

func TestTheBaseFollowsHistoryForwardAndBack(t *testing.T) {
	w := newWorld(t)
	w.sh(edit(1, "carried") + "touch untracked")
	id := w.work(commitMine + "git tag start").TaskID
	w.sh(commitTheirs)
	for _, script := range []string{
		"git merge -q --no-edit main", "git reset -q --hard start",
		"git merge -q --no-commit main", "git merge --abort",
		"git merge -q --squash main", "git commit -qm squashed", "git reset -q --hard start",
		"git rebase -q main", "git reset -q --soft main~; git commit -qm together", "git reset -q --hard start",
		"git reset -q --soft main; git commit -qm soft", "git commit -q --allow-empty -m more", "git reset -q --hard start",
		"git rebase -q --onto main HEAD~", "git reset -q --hard start",
	} {
		w.next(id, script, "mine")
	}
	stored, err := w.Store.Get(id)
	must(t, err)
	same(t, "back at the first base", stored.Worktree.AtFirstBase(), true)
	w.next(id, "git merge -q --no-edit main; git rm -q theirs; git commit -qm remove", "mine", "theirs")
}

func TestAResolvedConflictLandsWithoutTheTargetsCommits(t *testing.T) {
	for _, strategy := range []string{"squash", "merge", "branch", "apply"} {
		t.Run(strategy, func(t *testing.T) {
			w := newWorld(t)
			w.sh("echo carried >>docs/guide.md")
			id := w.work(edit(5, "mine") + "git commit -qam mine; git tag start").TaskID
			w.sh(edit(5, "theirs") + "git commit -qm five src;" + edit(25, "regretted") + "git commit -qm regretted src")
			resolve := "git merge -q main || git checkout main src; " + edit(5, "both") + "git commit -qam resolve; "
			w.next(id, resolve+commitMine, "mine", "src/a.txt")
			w.sh("git revert --no-edit HEAD; git tag before")
			w.land(id, args{"strategy": strategy, "name": "x"})
			patch := w.sh("git log -p --format=%s --branches --not before; git diff src")
			contains(t, "what landed", patch, "-theirs\n+both")
			lacks(t, "what landed", patch, "regretted", "carried")
		})
	}
}

func TestARebaseAfterALandingLeavesTheRestPending(t *testing.T) {
	w := newWorld(t)
	id := w.work("touch first second; git add -A; git commit -qm both").TaskID
	w.land(id, args{"paths": []string{"first"}})
	w.sh(commitTheirs)
	w.next(id, "git rebase -q main", "second")
	w.sh("git revert --no-edit HEAD")
	same(t, "the landing", w.land(id, keepCommits).Paths, paths("second"))
	w.undo(id)
	same(t, "pending after the undo", w.pending(id), 1)
	r := w.work("ls", args{"continue_task": id, "sync": true})
	same(t, "after a restore and a sync", r.FilesTouched, paths("second"))
	lacks(t, "its files", r.Response, "theirs")
	w.land(id)
}

func TestASyncThatTheAgentTakesBackRevertsNothing(t *testing.T) {
	w := newWorld(t)
	id := w.work(commitMine + "git tag start").TaskID
	w.sh(commitTheirs + edit(1, "carried"))
	r := w.work("git reset -q --hard start", args{"continue_task": id, "sync": true})
	same(t, "files_touched", r.FilesTouched, paths("mine"))
}

func TestPushedCommitsStayTheWorkAndPulledOnesDoNot(t *testing.T) {
	w := newWorld(t)
	remote := t.TempDir()
	w.sh("git init -q --bare " + remote + "; git remote add origin " + remote + "; git push -qu origin main")
	other := w.in(t.TempDir())
	other.sh("git clone -qb main " + remote + " .; git config user.name Other; git config user.email other@example.com")
	r := w.work(commitMine + "git push -q origin HEAD:refs/heads/pr")
	same(t, "after a push", r.FilesTouched, paths("mine"))
	id := r.TaskID
	w.sh("git fetch -q")
	w.discard(id) // the reflog goes with the folder
	other.sh(commitTheirs + "git push -q origin main")
	w.next(id, "git pull -q --no-rebase --no-edit origin main", "mine")
	w.refusesMerge(id, nil, task.RefusedNoTarget)
	other.sh("git fetch -q; git checkout -q pr; touch bot; git add bot; git commit -qm bot; git push -q origin pr")
	w.next(id, "git pull -q --no-rebase --no-edit origin pr", "mine")
	w.sh("git pull -q")
	w.refusesMerge(id, nil, task.RefusedNoTarget)
	w.next(id, "git reset -q --hard HEAD~", "mine")
	same(t, "the landing", w.land(id).Paths, paths("mine"))

	// The user's unpushed commit is neither reverted nor copied.
	same(t, "a reset to the upstream", w.work("git reset -q --hard origin/main; touch new").FilesTouched, paths("new"))
	other.sh("git checkout -q main; touch later; git add later; git commit -qm later; git push -q origin main")
	r = w.work("echo more >>mine; git commit -qam more; git pull -q --rebase origin main")
	same(t, "a rebase onto the upstream", r.FilesTouched, paths("mine"))
	w.sh("git pull -q --rebase; git tag before")
	w.land(r.TaskID, keepCommits)
	same(t, "its commits", w.sh("git log --no-merges --format=%s before.."), "more")
}

func TestRewritingTheStartingCommitIsOnlyWhatItChanges(t *testing.T) {
	w := newWorld(t)
	w.sh("git branch older;" + commitTheirs + "echo carried >>docs/guide.md")
	id := w.work("git tag start; echo mine >mine; git add -A; git commit -q --amend -m amended").TaskID
	w.next(id, "git reset -q --soft HEAD~2; git commit -qm together", "mine")
	w.next(id, "git reset -q --hard start~; git rm -q theirs; touch mine; git add mine; git commit -q --amend -m other",
		"mine", "theirs")
}

func TestAnotherBranchDoesNotLandUnderTheTasksName(t *testing.T) {
	w := newWorld(t)
	w.sh("git checkout -qb side;" + commitTheirs + "git checkout -q main")
	r := w.work(commitMine + "git merge -q --no-edit side")
	same(t, "files_touched", r.FilesTouched, paths("mine"))
	contains(t, "the warnings", lines(r.Warnings), "they are not its work")
	w.refusesMerge(r.TaskID, nil, task.RefusedNoTarget)
	w.land(r.TaskID, args{"strategy": "merge", "target": "main"})
	same(t, "the files in main's history", w.sh("git log --format= --name-only main -- mine theirs"), "mine")
}

func TestTheTasksBranchMergedByHand(t *testing.T) {
	w := newWorld(t)
	id := w.work(commitMine, args{"branch": "feature"}).TaskID
	w.sh(commitTheirs + "git merge -q --no-edit feature")
	w.next(id, "git merge -q main; echo again >mine; git commit -qam again", "mine")
	same(t, "the branch", w.sh("git log --format=%s main..feature"), "again")
	w.land(id)
	same(t, "the file", w.read("mine"), "again\n")
}

func TestACherryPickIsWorkUnlessTheTargetHasIt(t *testing.T) {
	w := newWorld(t)
	id := w.work(commitMine + "git tag start").TaskID
	w.sh("git checkout -qb side; touch fix; git add fix; git commit -qm fix; git checkout -q main")
	w.sh("touch other; git add other; git commit -qm other;" + commitTheirs)
	w.next(id, "git cherry-pick main", "mine")
	w.next(id, "git reset -q --hard start", "mine")
	w.next(id, "git cherry-pick main side", "fix", "mine")
	w.sh("git revert --no-edit HEAD; git tag before")
	w.land(id, keepCommits)
	same(t, "what landed", w.sh("git log --no-merges --format=%s before..; git diff --name-only before"), "fix\nmine\nfix\nmine")
}
