//go:build linux

package e2e

import (
	"strings"
	"testing"

	"pgregory.net/rapid"
)

// gitCommands are what agents do with git. Each may fail, as a pop with no stash does.
var gitCommands = []string{
	"echo $$ >>src/a.txt", "echo $$ >new$$", "git add -A", "git commit -qam work", "git commit -q --amend -m amended",
	"git stash -q", "git stash -qu", "git stash pop -q", "git stash drop -q", "git stash clear",
	"git branch own$$", "git branch -f topic", "git branch -qD topic", "git branch -M main", "git branch -u origin/main",
	"git update-ref refs/heads/main HEAD", "git update-ref -d refs/remotes/origin/main", "git notes add -f -m note",
	"git tag -f v1", "git tag -d v1", "git tag -am annotated t$$",
	"git config user.name agent", "git config core.bare true", "git config core.hooksPath .hooks", "git remote remove origin",
	"git config --worktree a.b c", "git sparse-checkout set src", "git fetch -q --prune origin",
	"git fetch -q --depth=1 origin main", "git worktree add -q inner",
	"git reset -q --hard HEAD~", "git reset -q --soft topic", "git reset -q --hard v1", "git checkout -q -- .",
	"git switch -q topic", "git switch -q main", "git switch -qc b$$", "git switch -q --orphan o$$", "git switch -q --detach",
	"git checkout -q --ignore-other-worktrees main", "git rebase -q topic", "git rebase --abort", "git merge -q --no-edit topic",
	"git gc -q --prune=now", "git prune --expire=now", "git repack -qad", "git pack-refs --all", "git maintenance run --task=gc",
	"git reflog expire --expire=now --all", "git worktree prune --expire=now", "git clean -qfdx", "git clean -qffd",
	`echo "exit 1" >"$(git rev-parse --git-path hooks)/pre-commit"`, `rm -rf "$(git rev-parse --git-common-dir)/hooks"`,
	`echo "*" >>"$(git rev-parse --git-path info/exclude)"`,
}

func TestAgentsGitCommandsLeaveTheUsersRepositoryAlone(t *testing.T) {
	takesLong(t)
	w := newWorld(t)
	w.sh(`git commit -qm second --allow-empty; git clone -q --bare . ../remote; git remote add origin ~/remote; git fetch -q
		git tag v1; git switch -qc topic; echo topic >>src/a.txt; git commit -qam topic; git switch -q main
		echo only in the reflog >lost; git add lost; git commit -qm lost; git reset -q --hard HEAD~
		for n in 1 2; do echo $n >src/b.txt; git stash -q; done; ` + usersEdits)
	w.hook(".git/hooks/pre-commit", "true")
	state := func() string {
		return w.fingerprint() + w.sh(usersGit+"; git reflog --format=%H main; git show main@{1}:lost stash@{1}:src/b.txt")
	}
	c, before := w.serve(), state()
	script := rapid.SliceOfN(rapid.SampledFrom(gitCommands), 3, 12)
	cases := 0
	rapid.Check(t, func(rt *rapid.T) {
		var ids []string
		for _, commands := range rapid.SliceOfN(script, 2, 3).Draw(rt, "tasks") {
			prompt := "{ " + strings.Join(commands, " || true; ") + " || true; } >/dev/null 2>&1; echo last >last"
			ids = append(ids, c.start(prompt, isolated).TaskID)
		}
		for _, id := range ids {
			if r := c.wait(id); r.Failed() || r.OutsideChanges != nil {
				rt.Fatalf("%s: %s %s; outside it: %+v", id, r.FinishedReason, r.Error, r.OutsideChanges)
			}
		}
		const fsck = "git fsck --no-dangling --no-progress 2>&1 | grep -v '^notice:' || true"
		if now, faults := state(), w.sh(fsck); now != before || faults != "" {
			rt.Fatalf("the user's repository was:\n%s\nand is:\n%s\n%s", before, now, faults)
		}
		for _, id := range ids {
			if reply := c.discard(id); !reply.Discarded {
				rt.Fatalf("not discarded: %+v", reply)
			}
		}
		if cases++; cases%20 == 0 { // so that thousands of cases do not pile up
			w.awaitRest()
			w.sh("rm -rf ../state; " + deleteRefs + "; git prune")
		}
	})
}
