//go:build unix

package merge

import (
	"testing"

	"github.com/coppice/coppice/runner/task"
)

func TestWorkThatTheTargetBrieflyHadStaysWork(t *testing.T) {
	w := newWorld(t)
	id := w.work("echo h >h; touch use").TaskID
	w.sh("echo h >h; git add h; git commit -qm same")
	w.next(id, "git add -A; git commit -qm mine; git tag start", "h", "use")
	w.next(id, "git merge -q --no-edit main", "use")
	w.next(id, "git reset -q --hard start", "h", "use")
	w.sh("git revert --no-edit HEAD;" + commitTheirs)
	w.next(id, "git merge -q --squash main; git commit -q --no-edit", "h", "use")
	same(t, "the landing", w.land(id).Paths, paths("h", "use"))
}

func TestATaskThatMergesDeliversTheMergeOnItsBranch(t *testing.T) {
	for name, c := range map[string]struct{ feat, resolve, want string }{
		"clean":    {edit(25, "feat"), "", "main\nfeat"},
		"conflict": {edit(5, "feat"), " || { git checkout main src; " + edit(5, "both") + "git commit -qam resolve; }", "both"},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			w.sh("git checkout -qb feat;" + c.feat + "git commit -qam feat;" + commitTheirs + "git checkout -q main")
			w.sh(edit(5, "main") + "git commit -qam main; touch untracked; echo carried >>docs/guide.md")
			id := w.work("git merge -q --no-edit feat"+c.resolve, args{"branch": "mb"}).TaskID
			check := func(when, merge, files string) {
				t.Helper()
				same(t, "the parents "+when, w.sh("git rev-parse "+merge+"^@"), w.sh("git rev-parse main feat"))
				same(t, "the files "+when, w.sh("git diff --name-only main mb"), files)
				same(t, "the merged lines "+when, w.sh("git show mb:src/a.txt | grep '[a-z]'"), c.want)
				stored, err := w.Store.Get(id)
				must(t, err)
				same(t, "the review "+when, stored.Review(), task.Pending)
				same(t, "it may expire "+when, stored.MayExpire(), false)
			}
			check("after the merge", "mb", "src/a.txt\ntheirs")
			if c.resolve == "" {
				contains(t, "the refusal", w.refusesMerge(id, nil, task.RefusedEmpty).Error, "merge it yourself")
				w.work("true", args{"continue_task": id, "sync": true})
				check("after a sync", "mb", "src/a.txt\ntheirs")
			}
			w.work(commitMine, args{"continue_task": id})
			check("after another commit", "mb~", "mine\nsrc/a.txt\ntheirs")
		})
	}
}

func TestARebaseAfterUntrackingLeavesTheUsersCopy(t *testing.T) {
	for name, turns := range map[string][2]string{
		"two turns": {untrackB + "git commit -qam untrack", "git rebase -q main"},
		"one turn":  {"true", untrackB + "git commit -qam untrack; git rebase -q main"},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			id := w.work(turns[0]).TaskID
			w.sh(commitTheirs)
			w.next(id, turns[1]+"; test ! -e src/b.txt", ".gitignore", "src/b.txt")
			contains(t, "the warnings", lines(w.land(id).Warnings), "stay on disk: src/b.txt")
			same(t, "after the merge", w.sh("git ls-files src; cat src/b.txt"), "src/a.txt\nb")
		})
	}
}

func TestWhatASyncWithdrewComesBackOnceTheTargetHasIt(t *testing.T) {
	for name, meanwhile := range map[string]string{"still": "true", "moved": "touch own; git add own; git commit -qm own"} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			w.sh("git checkout -qb side;" + commitTheirs + "git checkout -q main")
			id := w.work(commitMine + "git rebase -q side").TaskID
			sync := args{"continue_task": id, "sync": true}
			w.sh(meanwhile)
			w.work("test ! -e theirs", sync)
			w.sh("git merge -q --no-edit side; touch later; git add later; git commit -qm later")
			w.next(id, "git merge -q --no-edit main", "mine")
			r := w.work("git status --short; cat theirs later", sync)
			same(t, "after another sync", r.Response, "theirs")
			same(t, "files_touched", r.FilesTouched, paths("mine"))
			w.sh("git tag before")
			w.land(id, keepCommits)
			same(t, "the files in history", w.sh("git log --format= --name-only before.."), "mine")
		})
	}
}
