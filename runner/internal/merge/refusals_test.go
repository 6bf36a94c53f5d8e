//go:build unix

package merge

import (
	"testing"

	"github.com/coppice/coppice/runner/task"
)

func TestMergeLeavesTheUsersEditsAloneOrRefuses(t *testing.T) {
	w := newWorld(t)
	misses := w.work("echo x >elsewhere")
	overlaps := map[task.Path]*task.Result{
		"src/a.txt": w.work(edit(1, "task")), "src/b.txt": w.work("rm src/b.txt"), "notes": w.work("echo task >notes"),
	}
	w.sh(edit(30, "unstaged") + "echo staged >src/b.txt; git add src/b.txt; echo untracked >notes")
	const state = "git status --short; git diff; git diff --cached; cat notes"
	before := w.sh(state)
	for path, r := range overlaps {
		m := w.refusesMerge(r.TaskID, nil, task.RefusedDirtyOverlap, path)
		contains(t, "error", m.Error, string(path))
		same(t, "the next step", m.Problem.Next[1].Argument+" "+m.Problem.Next[1].Value, "strategy apply")
	}
	w.land(misses.TaskID)
	same(t, "the user's edits", w.sh(state), before)
}

func TestMergeNeverOverwritesAnIgnoredFile(t *testing.T) {
	w := newWorld(t)
	for obstacle, script := range map[task.Path]string{
		".env":      "echo task >.env; git add -f .env",
		"build/out": "echo a-file-where-the-user-has-a-folder >build",
		"x.log":     "mkdir x.log; echo a-folder-where-the-user-has-a-file >x.log/f; git add -f x.log",
	} {
		r := w.work(script)
		w.write(string(obstacle), "precious\n")
		for _, strategy := range []string{"squash", "apply"} {
			w.refusesMerge(r.TaskID, args{"strategy": strategy, "allow_files": []string{".env"}}, task.RefusedDirtyOverlap, obstacle)
		}
	}
}

func TestTheTargetIsUpdatedWhereItLives(t *testing.T) {
	w := newWorld(t)
	first, second := w.work("echo 1 >one"), w.work("echo 2 >two")
	w.sh("git switch -qc other")
	w.land(first.TaskID)
	w.sh("git worktree add -q ../linked main")
	w.land(second.TaskID)
	same(t, "this checkout", w.sh("git branch --show-current; ls; git status --short"), "other\ndocs\nsrc")
	same(t, "the linked one", w.in("../linked").sh("cat one two; git status --short"), "1\n2")
}

func TestAMergeWithNoClearTargetIsRefused(t *testing.T) {
	w := newWorld(t)
	w.sh("git commit -q --allow-empty -m dropped")
	rewound := w.work("echo 1 >one")
	w.sh("git reset -q --hard HEAD^; git switch -q --detach")
	detached := w.work("echo 2 >two")
	for _, r := range []*task.Result{rewound, detached} {
		for _, target := range []args{nil, {"target": "missing"}, {"target": "--force"}, {"target": "main^"}} {
			w.refusesMerge(r.TaskID, target, task.RefusedNoTarget)
		}
		w.land(r.TaskID, args{"target": "main"})
	}
	same(t, "main", w.sh("git ls-tree --name-only main one two"), "one\ntwo")
}

func TestABusyCheckoutIsLeftAlone(t *testing.T) {
	t.Parallel()
	for name, script := range map[string]string{
		"merge":  "git merge side || true",
		"rebase": "git rebase side || true",
		"lock":   "touch .git/index.lock",
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			w.sh("git switch -qc side; " + edit(1, "side") + "git commit -qam side; git switch -q main; " + edit(1, "main") + "git commit -qam main")
			r := w.work("echo x >new")
			w.sh(script)
			w.refusesMerge(r.TaskID, nil, task.RefusedBusy)
		})
	}
}

func TestALandingThatFailsHalfWayIsRolledBack(t *testing.T) {
	w := newWorld(t)
	w.sh("echo 'z* filter=picky' >.gitattributes; git add -A; git commit -qm attributes; echo mine >>docs/guide.md")
	r := w.work(edit(1, "task") + "rm src/b.txt; echo new >new; echo z >zzz")
	w.sh("git config filter.picky.clean cat; git config filter.picky.smudge false; git config filter.picky.required true")
	const state = "git rev-parse HEAD; git status --short; git diff; ls"
	before := w.sh(state)
	for _, strategy := range []args{nil, apply} {
		contains(t, "error", w.failure(r.TaskID, strategy), "picky")
		same(t, "the checkout", w.sh(state), before)
	}
	w.sh("git config filter.picky.smudge cat")
	w.land(r.TaskID)
}

func TestAShortRevisionGuardsAMergeToo(t *testing.T) {
	w := newWorld(t)
	r := w.work("touch new")
	w.refusesMerge(r.TaskID, args{"revision": "zzzzzzz"}, task.RefusedStaleRevision)
	contains(t, "too short a one", w.failure(r.TaskID, args{"revision": r.Revision[:6]}), "first 7 digits")
	w.land(r.TaskID, args{"revision": r.Revision[:7]})
}
