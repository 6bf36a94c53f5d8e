//go:build linux

package e2e

import (
	"fmt"
	"testing"
)

// usersGit prints all of the user's git state that a task must leave alone.
const usersGit = `git stash list --format=%H; cat .git/config; find .git/hooks .git/info/exclude -type f -exec git hash-object {} +`

const deleteRefs = "git for-each-ref --format='delete %(refname)' refs/coppice | git update-ref --stdin"

func TestATaskHasItsOwnStashRefsConfigAndHooks(t *testing.T) {
	w := newWorld(t)
	w.sh(`echo mine >src/b.txt; git stash -q; git branch topic; git tag v1; git config user.name 'A "B" \c'
		printf '[alias]\nhello = !echo included\n' >.git/more; git config include.path more`)
	w.hook(".git/hooks/pre-commit", "echo hooked >>~/hooked")
	c, before := w.serve(), w.fingerprint()+w.sh(usersGit)
	r := c.work(`git branch --format='%(refname:short)' | grep -v '^('; git describe --tags; git config user.name; git hello
		git worktree list | grep -c "$PWD "; git switch -q main 2>/dev/null || echo refused
		touch new; git stash -q; git stash pop -q 2>/dev/null || echo unseen
		git add new; git commit -qm new; git branch -qf topic; git tag -d v1 >/dev/null; git update-ref refs/heads/main HEAD
		git config core.bare true; git config core.bare false; git config user.name other
		echo 'exit 1' >$(git rev-parse --git-path hooks)/pre-commit; echo '*' >>$(git rev-parse --git-path info/exclude)
		git gc -q --prune=now; git reflog expire --expire=now --all`)
	same(t, "what the agent saw", r.Response, "main\ntopic\nv1\nA \"B\" \\c\nincluded\n1\nrefused\nunseen")
	same(t, "the user's hook ran for the agent", w.read("../hooked"), "hooked\n")
	same(t, "the user's repository", w.fingerprint()+w.sh(usersGit), before)
	same(t, "outside_changes", r.OutsideChanges, nil)
	same(t, "its branches", r.Worktree.Branches, []string{"main", "topic"})
	contains(t, "the list of worktrees", w.sh("git worktree list"), r.Worktree.Path)
	same(t, "what lands", c.land(r.TaskID).Paths, paths("new"))
	same(t, "the user's stash", w.sh("git stash pop -q; cat src/b.txt; git fsck --no-dangling"), "mine")
}

func TestTwoTasksKeepTheirOwnStashes(t *testing.T) {
	w := newWorld(t)
	wait, open := w.gate()
	c := w.serve()
	for _, name := range []string{"one", "two"} {
		c.hold("echo "+name+" >src/b.txt; git stash -q", wait+"; git stash pop -q", isolated, args{"name": name})
	}
	open()
	for _, name := range []string{"one", "two"} {
		same(t, name, w.in(c.wait(name).Cwd).read("src/b.txt"), name+"\n")
	}
}

func TestATaskFollowsTheUsersRefsConfigAndHooksAtEachTurn(t *testing.T) {
	w := newWorld(t)
	w.sh("git branch gone; git branch moved; git branch both; git branch on; git config a.kept 1; git config a.both 1")
	c := w.serve()
	id := c.work("git switch -q on; git commit -qm own --allow-empty; git branch -f both; git branch fix; git config a.both own").TaskID
	w.sh(`git commit -qm later --allow-empty; git branch -qD gone; git branch gone/on; git branch fix/users
		for b in moved both on; do git update-ref refs/heads/$b HEAD; done; git config a.kept 2; git config a.both 2`)
	w.hook(".git/hooks/pre-commit", "echo hooked")
	r := c.work(`git for-each-ref --format='%(refname:short) %(subject)'; git config a.kept; git config a.both
		git hook run pre-commit 2>&1`, args{"continue_task": id})
	same(t, "what it sees", r.Response,
		"both own\nfix own\ngone/on later\nmain later\nmoved later\non own\n2\nown\nhooked")
}

func TestHooksAndSetupCannotChangeTheUsersConfigOrHooks(t *testing.T) {
	takesLong(t)
	t.Parallel()
	for name, hooks := range map[string]string{"its own": ".git/hooks", "linked": ".git/hooks", "elsewhere": "../hooks"} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			w.hook(hooks+"/pre-commit", "cd ~; mkdir -p temp; cd temp; git init -q; git config user.name hook; echo ran >>~/ran")
			w.write(".coppice.toml", `setup = '''echo "test -d $PWD" >$(git rev-parse --git-path hooks)/pre-commit'''`)
			w.sh(map[string]string{
				"linked":    "mv .git/hooks/pre-commit ~/script; ln -s ~/script .git/hooks/pre-commit;",
				"elsewhere": "git config --global core.hooksPath '~/hooks';",
			}[name] + "coppice trust")
			state := usersGit + "; cat " + hooks + "/pre-commit"
			c, before := w.serve(), w.sh(state)
			c.land(c.work("touch new").TaskID)
			same(t, "the hook ran", w.has("../ran"), true)
			same(t, "the user's config and hooks", w.sh(state), before)
		})
	}
}

func TestATaskInASubmoduleSeesItsOwnWorktree(t *testing.T) {
	w := newWorld(t)
	w.sh("git init -q ../super; cd ../super; git submodule -q add ../repo sub; git -C sub config extensions.worktreeConfig true")
	sub := w.in("../super/sub")
	c := sub.serve()
	r := c.work("git clean -qfd; git rev-parse --show-toplevel; touch new")
	same(t, "its top folder", r.Response, r.Worktree.Path)
	c.land(r.TaskID)
	same(t, "the submodule", sub.sh("git fsck --no-dangling; git status --short; ls"), "docs\nnew\nsrc")
}

func TestUntrackedFilesAreInNothingThatCanBePushed(t *testing.T) {
	takesLong(t)
	w := newWorld(t)
	w.sh(`git init -q --bare ../remote; git remote add origin ~/remote
		echo SECRET >credentials.json; echo PRIVATE >notes; echo UNCOMMITTED >>src/a.txt`)
	c := w.serve()
	published := func() string { return w.sh("git push -q --mirror origin; git -C ../remote log --all -p") }
	c.run("touch in-place; rm in-place")
	r := c.work(`cat credentials.json notes; git status --short; echo more >>credentials.json
		sed -i 1s/1/one/ src/a.txt; echo work >new; git add -A; git commit -qm mine`, args{"branch": "topic"})
	same(t, "what the agent saw", r.Response, "SECRET\nPRIVATE\n?? notes")
	same(t, "the branch", w.sh("git log --format=%s topic; git diff --numstat main topic"), "mine\nfirst\n1\t0\tnew\n1\t1\tsrc/a.txt")
	same(t, "the refs", w.sh("git for-each-ref --format='%(refname)' refs/coppice"), "refs/coppice/"+r.TaskID+"/work")
	lacks(t, "a mirror", published(), "SECRET", "PRIVATE", "UNCOMMITTED")

	w.sh("echo LATER >later; git commit -qm moved --allow-empty")
	c.work("echo second >second; git add second; git commit -qm second", args{"continue_task": r.TaskID, "sync": true})
	same(t, "the branch after a sync", w.sh("git log --format=%s topic"), "second\nmine\nmoved\nfirst")
	c.land(r.TaskID, args{"strategy": "apply"})
	ref := c.discard(r.TaskID).Ref
	same(t, "the work's ref", w.sh("git diff --name-only main "+ref), "new\nsecond\nsrc/a.txt")
	lacks(t, "a mirror after a landing", published(), "SECRET", "PRIVATE", "UNCOMMITTED", "LATER")

	c.batch(nil, step("first", "touch first"), step("pusher", "touch pushed; git add pushed; git commit -qm pushed", "first"))
	w.sh("echo LATEST >latest")
	c.work("git push -q origin HEAD:refs/heads/agents", args{"continue_task": "pusher", "sync": true})
	lacks(t, "the agent's own push", w.sh("git -C ../remote log -p agents"), "SECRET", "PRIVATE", "LATER", "LATEST")
}

func TestTheBranchKeepsTheAgentsCommitsAndSparesTheUsers(t *testing.T) {
	w := newWorld(t)
	c := w.serve()
	r := c.work("git commit -qm one --allow-empty; git rev-parse HEAD", args{"branch": "topic"})
	same(t, "the branch", w.sh("git rev-parse topic"), r.Response)
	c.discard(r.TaskID)
	w.sh("git switch -q topic; git commit -qm mine --allow-empty; git switch -q main")
	r = c.work("git branch --show-current; git commit -qm two --allow-empty", args{"continue_task": r.TaskID})
	same(t, "where it came back", r.Response, "topic")
	contains(t, "the warnings", lines(r.Warnings), "topic does not have the agent's latest commits")
	same(t, "the branch, which the user moved", w.sh("git log --format=%s topic"), "mine\none\nfirst")
}

func TestTheWorkSurvivesWhateverHappensToTheRepository(t *testing.T) {
	takesLong(t)
	t.Parallel()
	const prune = deleteRefs + "; git reflog expire --expire=now --all; git gc -q --prune=now"
	for name, accident := range map[string]string{
		"pruned":                    prune,
		"its entry is gone":         "rm -r .git/worktrees; " + prune,
		"cloned afresh":             "cd ..; git clone -q --no-local --single-branch repo copy; rm -rf repo; mv copy repo",
		"cloned without its base":   "cd ..; rm -rf repo; git clone -q --no-local upstream repo",
		"its private git is gone":   "rm -r .git/coppice/*/main/.git; " + prune,
		"its base was never pushed": "git reset -q --hard HEAD~2; " + prune,
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			w.sh(`git clone -q --bare . ../upstream; for f in one two; do echo $f >$f; git add $f; git commit -qm $f; done
				echo carried >notes`)
			c := w.serve()
			const script = `echo side >side; git add side; git commit -qm side; git branch side; git reset -q --hard HEAD~
				echo stashed >src/b.txt; git stash -q; git switch -qc mine; echo committed >committed; git add committed
				git commit -qm committed; echo loose >loose`
			names := []string{"kept", "freed"}
			for _, name := range names {
				same(t, "its branches", c.work(script, args{"name": name}).Worktree.Branches, []string{"mine", "side"})
			}
			c.work("echo second >loose", args{"continue_task": "freed"})
			c.discard("freed")
			w.in(c.wait("kept").Cwd).write("loose", "second\n")
			c.work("echo landed >src/a.txt", args{"name": "landed"})
			c.land("landed", args{"strategy": "apply"})
			c.quit()
			w.sh(accident)

			c = w.serve()
			contains(t, "the first turn", c.diff("freed", args{"turn": 1}).Patch, "+loose")
			contains(t, "a discard's ref", w.sh("git show "+c.discard("kept").Ref+":loose"), "second")
			for _, name := range names {
				c.discard(name, args{"restore": true})
				r := c.work("cat committed loose notes two; git branch --show-current; git show side:side stash:src/b.txt",
					args{"continue_task": name})
				same(t, name, r.Response, "committed\nsecond\ncarried\ntwo\nmine\nside\nstashed")
				same(t, name+"'s audit", r.FilesTouched, paths("committed", "loose"))
			}
			c.undo("landed")
			c.land("landed", args{"target": "main"})
			c.land("freed", args{"target": "main", "strategy": "merge"})
			same(t, "what landed", w.sh("cat committed loose src/a.txt; git fsck --no-dangling; git gc -q"), "committed\nsecond\nlanded")
		})
	}
}

func TestTheUsersGitWorksWithoutTheStateFolder(t *testing.T) {
	w := newWorld(t)
	w.sh("coppice run --worktree 'git switch -qc own; git commit -qm own --allow-empty'; mv ../state ../elsewhere")
	same(t, "the worktrees", w.sh("git gc -q; git fsck --no-dangling; git switch -qc next; git worktree prune; git worktree list | wc -l"), "1")
}

func TestAShallowFetchInATaskCannotCorruptTheRepository(t *testing.T) {
	t.Parallel()
	for depth, fetches := range map[string]string{"": "no depth", "--depth=1": "fetched"} {
		t.Run("clone "+depth, func(t *testing.T) {
			w := emptyWorld(t)
			w.sh(upstream + "git clone -q " + depth + ` "file://$HOME/origin" .
				cd ../origin; git switch -qc topic; for n in 1 2 3; do git commit -qm $n --allow-empty; done`)
			r := w.serve().work(`if git fetch -q --depth=1 origin topic 2>~/error; then git checkout -q FETCH_HEAD; echo fetched
				else grep -q shallow.lock ~/error; echo no depth; fi`)
			same(t, "the fetch", r.Response, fetches)
			w.sh("git fsck --no-dangling; git gc -q; git fetch -q origin topic; git log --all FETCH_HEAD")
		})
	}
}

func TestPruningLargeFilesInATaskSparesTheUsers(t *testing.T) {
	takesLong(t)
	needs(t, "git-lfs")
	w := emptyWorld(t)
	w.sh("git init -q; git lfs install --local; git lfs track '*.txt'; " + committed + "echo stashed >src/b.txt; git stash -q")
	c := w.serve()
	r := c.work("git lfs prune >/dev/null 2>&1; for n in 1 2; do echo $n >src/a.txt; git commit -qam $n; done")
	c.discard(r.TaskID)
	c.discard(r.TaskID, args{"restore": true})
	c.land(r.TaskID, args{"strategy": "merge"})
	same(t, "the content", w.sh("git stash pop -q; git checkout -q HEAD^2~ src/a.txt; cat src/*"), "1\nstashed")
}

func TestAStashThatTheUserPrunedMidTurnIsNamed(t *testing.T) {
	w := newWorld(t)
	r := w.serve().work("echo x >src/b.txt; git stash -q; git -C $COPPICE_CHECKOUT gc -q --prune=now")
	contains(t, "the warnings", lines(r.Warnings), "refs/stash", "is lost")
}

func TestBranchesSurviveADeletedFolderAndAFailedRestore(t *testing.T) {
	w := newWorld(t)
	c := w.serve()
	r := c.work("touch work")
	w.in(r.Cwd).sh("git switch -qc mine; git commit -qm mine --allow-empty; git switch -q --detach; git commit -qm loose --allow-empty; rm -r $PWD")
	const subjects = "git for-each-ref --format='%(subject)' 'refs/heads/left-*' refs/heads/mine"
	folder := w.in(c.discard(r.TaskID, args{"restore": true}).Path)
	same(t, "what was committed by hand", folder.sh(subjects), "loose\nmine")

	w.sh("cd ..; git clone -q --no-local repo copy; rm -rf repo; mv copy repo")
	w.hook("../failing/git", `case "$*" in *unpack-objects*) exit 1 ;; esac; exec `+bin+`/git "$@"`)
	same(t, "a restore that fails", w.with("PATH="+w.dir+"/failing:"+bin).coppice("restore", r.TaskID).code, 2)
	c.discard(r.TaskID, args{"restore": true})
	same(t, "after the next", folder.sh(subjects), "loose\nmine")
}

func TestWorkByHandReachesTheBranchHoweverTheFolderGoes(t *testing.T) {
	t.Parallel()
	for _, removal := range []string{"coppice discard hand", "git worktree remove $(coppice path hand)"} {
		t.Run(removal, func(t *testing.T) {
			w := newWorld(t)
			c := w.serve()
			r := c.work("git commit -qm agent --allow-empty", args{"name": "hand", "branch": "topic"})
			w.in(r.Cwd).sh("touch hand; git add hand; git commit -qm hand; echo stashed >src/b.txt; git stash -q")
			w.sh(removal)
			folder := w.in(c.discard("hand", args{"restore": true}).Path)
			same(t, "the user's branch", w.sh("git log --format=%s topic"), "hand\nagent\nfirst")
			same(t, "the task's", folder.sh("git log -1 --format=%s topic; git show stash:src/b.txt"), "hand\nstashed")
			c.discard("hand")
			same(t, "what is left in the git folder", w.sh("ls .git/coppice"), "")
		})
	}
}

func TestAnAgentsCleanLeavesTheUsersUntrackedFiles(t *testing.T) {
	w := newWorld(t)
	w.sh("echo mine >notes")
	c := w.serve()
	m := c.land(c.work("git clean -qfd; touch new; rm src/b.txt").TaskID)
	same(t, "the merge", fmt.Sprint(m.Paths, m.Review, " ", w.read("notes")), "[new src/b.txt]merged mine\n")
	contains(t, "the warnings", lines(m.Warnings), "yours stay: notes")
}

func TestTeardownCannotDeleteTheTasksIgnoredFiles(t *testing.T) {
	w := newWorld(t)
	w.write(".coppice.toml", "setup = 'true'\nteardown = 'cp build/report ~/seen; rm -r build'")
	w.sh("coppice trust")
	c := w.serve()
	id := c.work("mkdir build; echo kept >build/report").TaskID
	c.discard(id)
	same(t, "what teardown saw, and what comes back", w.in(c.discard(id, args{"restore": true}).Path).sh("cat ~/seen build/report"), "kept\nkept")
}

func TestACarriedCredentialIsInNoRefUnderAnyName(t *testing.T) {
	w := newWorld(t)
	w.sh("echo KEY= >.env; git add -f .env; git commit -qm env; echo KEY=SECRET >.env; echo SECRET >.env.local")
	w.serve().work("echo MORE=1 >>.env; mv .env.local moved; touch new; git add -A; git commit -qm all", args{"branch": "topic"})
	history := w.sh("git log -p --glob=refs/coppice topic")
	lacks(t, "the user's refs", history, "SECRET")
	contains(t, "the user's refs", history, "b/new")
}

func TestLookingWritesNothingInTheRepository(t *testing.T) {
	takesLong(t)
	w := newWorld(t)
	c := w.serve()
	running := c.hold("head -c 8000000 /dev/urandom >data; echo theirs >src/b.txt", forever, isolated)
	id := c.work("echo ours >src/b.txt").TaskID
	w.sh("echo edited >>src/a.txt; echo new >untracked")
	const listing = "find .git -type f -exec git hash-object --no-filters {} + -print"
	before := w.sh(listing)
	same(t, "clashes", len(c.diff(id).ConflictsWith), 1)
	c.diff(running.TaskID, args{"stat_only": true})
	same(t, "a dry run", c.merge(id, args{"dry_run": true}).Refused, "")
	w.sh("coppice gc --dry-run; coppice list")
	same(t, "the git folder", w.sh(listing), before)
}

func TestGCFreesTheObjectsThatNoTaskNeeds(t *testing.T) {
	w := newWorld(t)
	c := w.serve()
	const large = "head -c 1000000 /dev/urandom >data; git hash-object data"
	expired, pending := c.work(large+"; git add data"), c.work(large)
	c.discard(expired.TaskID)
	w.age(expired.TaskID, 400)
	w.awaitRest()
	w.sh("find ../state/archive -type f -exec touch -t 200001010000 {} +; coppice gc")
	has := func(id string) string {
		return w.sh("git -C ../state/archive/* cat-file -t " + id + " 2>/dev/null || true")
	}
	same(t, "what the archive has", []string{has(expired.Response), has(pending.Response)}, []string{"", "blob"})
	w.sh("git update-ref -d refs/coppice/" + pending.TaskID + "/work; git gc -q --prune=now")
	c.land(pending.TaskID)
	same(t, "what landed", w.sh("git rev-parse HEAD:data"), pending.Response)
}

func TestAFilterFindsItsKeyInTheGitFolder(t *testing.T) {
	w := newWorld(t)
	// git-crypt reads its key from the folder that git rev-parse --git-dir names.
	w.sh(`mkdir -p .git/git-crypt/keys; echo n-za-m >.git/git-crypt/keys/default
		rot='key=$(cat "$(git rev-parse --git-dir)/git-crypt/keys/default") && tr a-z $key'
		git config filter.git-crypt.smudge "$rot"; git config filter.git-crypt.clean "$rot"; git config filter.git-crypt.required true
		echo 'secret filter=git-crypt' >.gitattributes; echo plain >secret; git add -A; git commit -qm secret`)
	c := w.serve()
	r := c.work("cat secret; echo more >>secret; git commit -qam more")
	same(t, "what the agent read", r.Response, "plain")
	c.land(r.TaskID, args{"verify": "grep more secret"})
	same(t, "what landed", w.sh("cat secret; git cat-file blob HEAD:secret"), "plain\nmore\ncynva\nzber")
}

func TestACheckoutHookFindsTheMainCheckout(t *testing.T) {
	w := newWorld(t)
	w.write(".env", "KEY=1\n")
	w.hook(".git/hooks/post-checkout", `cat "$(git rev-parse --git-common-dir)/../.env" >one.log
		cp "$(git worktree list --porcelain | sed -n '1s/^worktree //p')/.env" two.log`)
	c := w.serve()
	r := c.work("git checkout -q --detach; cat one.log two.log")
	same(t, "what the hook copied", r.Response, "KEY=1\nKEY=1")
	c.discard(r.TaskID)
	same(t, "the checkout", w.sh("cat .env; git status --short"), "KEY=1")
}

func TestFilesThatTheUserCannotReadAreLeftOut(t *testing.T) {
	w := newWorld(t).unprivileged()
	w.sh("echo x >locked; mkdir closed; echo x >closed/file; echo x >>src/b.txt; chmod 000 locked closed src/b.txt; echo x >open")
	c := w.serve()
	r := c.work("ls; cat src/b.txt; touch new")
	same(t, "what the agent saw", r.Response, "docs\nopen\nsrc\nb")
	contains(t, "the warnings", lines(r.Warnings), "cannot be read", "locked", "closed/", "src/b.txt")
	c.land(r.TaskID)
	w.sh("chmod 644 src/b.txt")
	same(t, "in place", c.run("touch other").FilesTouched, paths("other"))
}

func TestATaskInsideATasksWorktree(t *testing.T) {
	w := newWorld(t)
	c := w.serve()
	outer := c.work("git switch -qc outer; coppice run --worktree --name inner 'touch inner' >/dev/null 2>&1; coppice merge inner")
	same(t, "the outer task", fmt.Sprint(outer.FilesTouched, outer.Worktree.Branches), "[inner] [outer]")
	inside := w.in(outer.Cwd)
	inside.sh("coppice run --worktree --name second 'touch second'; coppice merge second --target main")
	same(t, "the user's repository", w.sh("git branch --format='%(refname:short)'; git status --short; ls"), "main\ndocs\nsecond\nsrc")
}

func TestIsolationHoldsInEveryKindOfRepository(t *testing.T) {
	takesLong(t)
	t.Parallel()
	const cloneURL = ` "file://$HOME/origin" .`
	for name, kind := range map[string]struct{ script, supported string }{
		"shallow":    {script: upstream + "git clone -q --depth 1" + cloneURL},
		"partial":    {script: upstream + "git clone -q --filter=blob:none --sparse" + cloneURL + "; git sparse-checkout set src"},
		"alternates": {script: upstream + "git clone -q --shared ../origin ."},
		"bare":       {script: upstream + "git clone -q --bare ../origin ."},
		"SHA-256":    {script: "git init -q --object-format=sha256; " + committed},
		"submodules": {script: withSubmodule},
		"reftable":   {"git init -q --ref-format=reftable; " + committed, "git init -q --ref-format=reftable ../probe"},
		"git-lfs":    {"git init -q; git lfs install --local; git lfs track '*.txt'; " + committed, "git lfs version"},
		"git-crypt": {
			"git init -q; git-crypt init; echo '*.txt filter=git-crypt' >.gitattributes; " + committed, "git-crypt version",
		},
	} {
		t.Run(name, func(t *testing.T) {
			w := emptyWorld(t)
			if kind.supported != "" && run(w.command("sh", "-c", kind.supported)).code != 0 {
				t.Skip("not available here:", kind.supported)
			}
			w.sh(kind.script)
			const state = "git for-each-ref refs/heads refs/tags refs/remotes refs/stash; git config --local --list"
			c, before := w.serve(), w.sh(state)
			r := c.work(`git log main >/dev/null; git fetch -q --all; git tag own; git config own.key 1; git switch -qc mine
				echo stashed >src/b.txt; git stash -q; echo committed >>src/a.txt; git commit -qam mine; git gc -q --prune=now
				echo loose >src/loose.txt`)
			same(t, "the audit", fmt.Sprint(r.FilesTouched, r.Worktree.Branches, r.AuditNote), "[src/a.txt src/loose.txt] [mine]")
			same(t, "the user's refs and config", w.sh(state), before)

			c.discard(r.TaskID)
			w.sh(`git update-ref -d refs/coppice/` + r.TaskID + `/work; git gc -q --prune=now; git branch later
				if [ -d .git/lfs ]; then grep -rlE 'committed|loose' .git/lfs/objects | xargs rm; fi`)
			again := c.work("git stash pop -q; git branch --show-current; git describe --tags --abbrev=0 later; tail -qn1 src/*",
				args{"continue_task": r.TaskID})
			same(t, "what comes back", again.Response, "mine\nown\ncommitted\nstashed\nloose")
			c.land(r.TaskID, args{"strategy": "branch", "branch": "landed"})
			same(t, "what landed", w.sh(`git fsck --no-dangling 2>/dev/null
				if [ -d .git ]; then git switch -q landed; else git worktree add -q ../look landed; cd ../look; fi; tail -qn1 src/*`),
				"committed\nstashed\nloose")
		})
	}
}

func TestADamagedArchiveIsMendedOrStopsARemoval(t *testing.T) {
	w := newWorld(t)
	w.sh("for i in $(seq 40); do echo $i >enough-for-a-pack-$i; done; git add -A; git commit -qm more")
	c := w.serve()
	small := c.work("echo small >small; git hash-object small")
	loose := "objects/" + small.Response[:2] + "/" + small.Response[2:]
	w.sh("chmod u+w .git/" + loose + "; : >.git/" + loose + "; rm -f .git/" + loose + "; git update-ref -d refs/coppice/" + small.TaskID + "/work")
	same(t, "the archive's copy is its own", w.sh("git -C ../state/archive/* cat-file blob "+small.Response), "small")

	w.sh("ls ../state/archive/*/objects/pack/*.pack; rm -f ../state/archive/*/objects/pack/*; git commit -q --allow-empty -m later")
	later := c.work("touch later")
	same(t, "a lost pack is made up for", w.sh("git -C ../state/archive/* show "+later.Revision+":src/b.txt"), "b")

	large := c.work("head -c 3000000 /dev/urandom >large")
	w.sh(`pack=$(find ../state/archive -name '*.pack' -size +2000k); chmod u+w $pack; : >$pack
		git update-ref -d refs/coppice/` + large.TaskID + `/work; git gc -q --prune=now`)
	contains(t, "the discard", c.refusal("discard_task", args{"task_id": large.TaskID}), "the worktree stays")
	same(t, "the file is there", w.in(large.Worktree.Path).has("large"), true)
}
