//go:build linux

package e2e

import (
	"fmt"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/coppice/coppice/runner/task"
)

var skipChecks = args{"skip_checks": true}

// trusted commits a .coppice.toml, with whatever else is uncommitted, and trusts it.
func verdicts(m *task.Merge) (all []string) {
	for _, check := range m.Checks {
		all = append(all, fmt.Sprint(check.Command, ": ", check.Passed))
	}
	return all
}

func TestTheRepositorysCheckRunsBesideTheTasks(t *testing.T) {
	takesLong(t)
	w := newWorld(t)
	w.trusted(`verify = "test ! -e src/bad"`)
	c := w.serve()
	id := c.work("touch bad good", args{"cwd": "src", "verify": "test -e good"}).TaskID
	m := w.refusesMerge(c, id, nil, task.RefusedVerifyFailed)
	same(t, "the checks", verdicts(m), []string{"test ! -e src/bad: false", "test -e good: true"})
	same(t, "verify", *m.Verify, m.Checks[0])
	contains(t, "the CLI", w.coppice("merge", id, "--verify", "true").stdout, "check failed: test ! -e src/bad\n", "check passed: true\n")
	contains(t, "under policy", w.with("AGY_MCP_DENY_AUTO_APPROVE=1").serve().refusal("merge_task", skipChecks, args{"task_id": id}), "skip_checks: ")

	m = c.land(id, args{"paths": []string{"src/good"}})
	same(t, "verify, when both pass", fmt.Sprint(len(m.Checks), m.Verify.Command), "2test -e good")
	once := c.merge(c.work("touch other").TaskID, args{"verify": "test ! -e src/bad ", "dry_run": true})
	same(t, "the same check twice", len(once.Checks), 1)

	w.write(".coppice.toml", `verify = "touch ~/untrusted"`)
	contains(t, "an untrusted check", c.refusal("merge_task", args{"task_id": id}), "coppice trust")
	w.hook(".git/hooks/pre-commit", "touch ~/hooked")
	m = c.land(id, skipChecks)
	contains(t, "warnings", lines(m.Warnings), "skipped", "touch ~/untrusted", "test -e good")
	same(t, "what ran", fmt.Sprint(m.Checks, m.Verify, w.has("../untrusted"), w.has("../hooked")), "[] <nil> false true")
}

func TestAFailureInAPipeFailsTheCheck(t *testing.T) {
	w := newWorld(t)
	c := w.serve()
	r := c.run("touch new", isolated, args{"verify": "ls missing | tail"})
	ended(t, r, task.Error, task.VerifyFailed)
	w.refusesMerge(c, r.TaskID, args{"allow_unfinished": true}, task.RefusedVerifyFailed)
	w.refusesMerge(c, r.TaskID, args{"allow_unfinished": true, "verify": "ls missing && ls\nls"}, task.RefusedVerifyFailed)
	c.land(r.TaskID, args{"allow_unfinished": true, "verify": "yes | head -1; seq 999999 | grep -q 1"})
}

func TestNoTaskOfABatchWeakensTheChecks(t *testing.T) {
	takesLong(t)
	w := newWorld(t)
	w.trusted("setup = 'touch made.log'\nverify = 'test -e made.log; test ! -e bad'")
	c := w.serve()
	id := c.batch(nil, step("first", "rm .coppice.toml"), step("second", "touch bad"), step("third", "touch good")).BatchID
	outcome := func(m *task.Merge) (codes []task.Code) {
		for _, member := range m.Tasks {
			codes = append(codes, member.Refused)
		}
		return codes
	}
	same(t, "the first's violations", c.wait("first").ScopeViolations, paths(".coppice.toml"))
	same(t, "the second has violations", c.wait("second").ScopeViolations != nil, false)
	w.refusesMerge(c, "first", nil, task.RefusedScope, ".coppice.toml")
	m := c.mergeBatch(id, args{"allow_scope_violations": true})
	same(t, "when it is let through", outcome(m), []task.Code{"", task.RefusedVerifyFailed, ""})
	same(t, "the batch's checks", verdicts(m), []string{"test -e made.log; test ! -e bad: false"})

	dryRun := args{"dry_run": true}
	contains(t, "the next merge", lines(c.merge("second", dryRun).Warnings), "no longer in .coppice.toml", "test ! -e bad")
	contains(t, "under policy", w.with("AGY_MCP_DENY_AUTO_APPROVE=1").serve().refusal("merge_task", args{"task_id": "second"}), "no longer in")
	w.sh("coppice trust")
	lacks(t, "once the user has confirmed it", lines(c.merge("second", dryRun).Warnings), "no longer")
	w.trusted("verify = 'false'")
	same(t, "with skip_checks", c.mergeBatch(id, skipChecks).Tasks[2].Merged && w.has("bad"), true)
}

func TestCoppicesOwnFilesAreProtectedUnderAnyName(t *testing.T) {
	w := newWorld(t)
	w.sh(`mkdir -p real/ci; ln -s real/ci ci; touch ci/settings.toml; ln -s ci/settings.toml .coppice.toml; git add -A; git commit -qm links`)
	c := w.serve()
	r := c.work("echo '# x' >real/ci/settings.toml; touch real/ci/other src/.coppice.toml .WorktreeInclude; rm ci; ln -s src ci")
	same(t, "scope_violations", r.ScopeViolations, paths(".WorktreeInclude", "ci", "real/ci/settings.toml"))
	w.refusesMerge(c, r.TaskID, apply, task.RefusedScope, r.ScopeViolations...)
}

func TestAChangedScriptOfACheckIsNamed(t *testing.T) {
	w := newWorld(t)
	w.sh("echo 'exit 1' >check.sh")
	w.trusted(`verify = "sh check.sh"`)
	c := w.serve()
	id := c.work("echo true >check.sh; echo true >src/own.sh").TaskID
	contains(t, "the diff's warnings", lines(c.diff(id).Warnings), `changed check.sh, which the check "sh check.sh" runs`)
	contains(t, "the merge's", lines(c.land(id, args{"verify": "cd src && sh own.sh"}).Warnings), "changed check.sh", "changed src/own.sh")
}

// litters is a check that writes every kind of file.
const litters = `echo 1 >>coverage.out; echo formatted >src/new; rm docs/guide.md; rm -rf build; mkdir -p out/deep build; echo check >.env; touch out/deep/x
	echo $$ >run.log; echo $$ >build/check.o; echo 'hidden' >.gitignore; touch hidden; git init -q clone; touch clone/x`

func TestWhatACheckWritesIsNoPartOfTheWork(t *testing.T) {
	w := newWorld(t)
	c := w.serve()
	agent := "if [ -e src/new ]; then test ! -e coverage.out; touch src/mended; else echo mine >src/new; mkdir build; echo mine | tee build/agent.o .env; fi; exit"
	r := c.work(agent, args{"edit_scope": []string{"src"}, "verify": litters + "; test -e src/mended", "verify_retries": 1})
	same(t, "the audit", fmt.Sprint(r.FilesTouched, r.ScopeViolations, r.IgnoredTouched), "[src/mended src/new] [] [.env build/]")
	contains(t, "warnings", lines(r.Warnings), "no part of the work", ".gitignore")
	same(t, "each run's output", w.sh("cat ../state/records/*/check-output-*/coverage.out"), "1\n1")
	same(t, "the worktree", w.in(r.Cwd).sh("cat src/new build/agent.o .env; git status --short"), "mine\nmine\nmine\n?? src/mended\n?? src/new")

	m := c.land(r.TaskID)
	same(t, "what landed", w.sh("git show --format= --name-only; cat src/new"), "src/mended\nsrc/new\nmine")
	contains(t, "the merge's warnings", lines(m.Warnings), "passed after it changed files", "src/new")
	w.awaitRest()
	same(t, "what is kept", w.sh("find ../state -path '*/attic/files/*' -type f | sed 's,.*/files/,,' | sort"), ".env\nbuild/agent.o")
}

func TestACheckOfALostTurnLeavesNoWork(t *testing.T) {
	w := newWorld(t)
	c := w.serve()
	h := c.start("echo mine >src/new; echo $PPID >~/supervisor", isolated, args{"verify": litters + "; echo holding; " + forever})
	c.held(h.TaskID)
	same(t, "the diff during the check", c.diff(h.TaskID).ChangesCount, 1)
	must(t, syscall.Kill(w.pid("supervisor"), syscall.SIGKILL))
	r := c.wait(h.TaskID)
	same(t, "the audit", fmt.Sprint(r.FinishedReason, r.FilesTouched, r.IgnoredTouched), "lost[src/new] []")
	contains(t, "the patch", c.diff(h.TaskID).Patch, "+mine")
	copies, _ := filepath.Glob(filepath.Join(w.state, "*", h.TaskID, "check-output-*", "src", "new"))
	same(t, "copies of what was put back", len(copies), 1)
}

func TestACheckInPlaceLeavesTheUsersEdits(t *testing.T) {
	w := newWorld(t)
	c := w.serve()
	wait, open := w.gate()
	h := c.start("echo mine >src/new", args{"edit_scope": []string{"src"}, "verify": "touch coverage.out run.log; echo holding; " + wait})
	c.held(h.TaskID)
	w.write("docs/guide.md", "the user's\n")
	open()
	r := c.wait(h.TaskID)
	same(t, "the audit", fmt.Sprint(r.Status, r.FilesTouched, r.ScopeViolations, r.IgnoredTouched), "success[src/new] [] []")
	same(t, "undone", c.merge(h.TaskID, args{"undo": true}).Paths, paths("src/new"))
	same(t, "the checkout", w.sh("cat docs/guide.md; git status --short"), "the user's\n M docs/guide.md\n?? coverage.out")
}

func TestEachCheckOfAMergeSeesTheTreeThatLands(t *testing.T) {
	w := newWorld(t)
	const pristine = `test -z "$(git status --short --untracked-files=no)"; test -e made; test ! -e litter; `
	w.trusted(`setup = "touch made; echo setup >>docs/guide.md"` + "\nverify = '" + pristine + "echo check >src/b.txt; touch litter; git commit -qnam check'")
	w.hook(".git/hooks/pre-commit", "git add made; echo hook >>src/a.txt; touch litter")
	c := w.serve()
	m := c.land(c.work("touch new").TaskID, args{"verify": pristine + "grep -x b src/b.txt"})
	same(t, "what landed", w.sh("git show --format= --name-only"), "new")
	contains(t, "warnings", lines(m.Warnings), "the commit leaves that out: src/a.txt", "land without that change: src/b.txt")
}

// upperCase formats the staged text files.
const upperCase = `for f in $(git diff --cached --name-only --diff-filter=d -- '*.txt'); do
	if grep -q '[a-z]' $f; then sed -i y/abcdefghijklmnopqrstuvwxyz/ABCDEFGHIJKLMNOPQRSTUVWXYZ/ $f; changed="$changed $f"; fi; done; `

func TestAHookThatFormatsGivesTheTaskANewRevision(t *testing.T) {
	takesLong(t)
	for name, ending := range map[string]string{"and stages": `[ -z "$changed" ] || git add $changed`, "and fails": `[ -z "$changed" ]`} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			w.hook(".git/hooks/pre-commit", upperCase+ending)
			c := w.serve()
			r := c.work("sed -i 1s/1/task/ src/a.txt; echo later >later.txt")
			w.sh("sed -i s/^30/USER/ src/a.txt; git commit -qnam user")
			part := args{"paths": []string{"src"}}
			w.refusesMerge(c, r.TaskID, args{"dry_run": true}, task.RefusedHookFailed, "later.txt", "src/a.txt")
			same(t, "the revision after a dry run", c.diff(r.TaskID).Revision, r.Revision)

			m := w.refusesMerge(c, r.TaskID, part, task.RefusedHookFailed, "src/a.txt")
			contains(t, "the refusal", m.Error, "now in the work")
			same(t, "the worktree", w.in(r.Cwd).sh("grep -h '[a-zA-Z]' src/a.txt later.txt"), "TASK\nlater")
			w.refusesMerge(c, r.TaskID, args{"revision": r.Revision}, task.RefusedStaleRevision)
			lacks(t, "warnings", lines(c.land(r.TaskID, part, args{"revision": m.Revision}).Warnings), "edited after")

			w.coppice("gc")
			same(t, "the folder is there", w.has(r.Cwd), false)
			w.refusesMerge(c, r.TaskID, nil, task.RefusedHookFailed, "later.txt")
			c.land(r.TaskID)
			same(t, "what landed", w.sh("grep -h '[a-zA-Z]' src/a.txt later.txt; git status --short"), "TASK\nUSER\nLATER")
		})
	}
}

func TestHooksThatDoMoreThanFormat(t *testing.T) {
	takesLong(t)
	w := newWorld(t)
	c := w.serve()
	r := c.work("echo new >src/b.txt; touch new")
	id, hook := r.TaskID, func(script string) { w.hook(".git/hooks/pre-commit", script) }
	hook("git reset -q --hard")
	w.refusesMerge(c, id, nil, task.RefusedHookFailed, "new", "src/b.txt")
	hook("git reset -q -- src/b.txt")
	w.refusesMerge(c, id, nil, task.RefusedHookFailed, "src/b.txt")
	w.sh("touch upstream; git add -A; git commit -qnm upstream")
	hook("echo x >upstream; git add upstream")
	contains(t, "a file that the task lacks", w.refusesMerge(c, id, nil, task.RefusedHookFailed, "upstream").Error, "sync")
	same(t, "the revision", c.diff(id).Revision, r.Revision)

	hook("echo stamp >>stamps.log; git add -f stamps.log")
	w.refusesMerge(c, id, nil, task.RefusedHookFailed, "stamps.log")
	m := c.land(id)
	contains(t, "a hook that is never done", lines(m.Warnings), "each time")
	same(t, "what landed", w.sh("git show HEAD:stamps.log"), "stamp")

	w.sh("git commit -qn --allow-empty -m later")
	hook("echo formatted >src/b.txt; git add src/b.txt")
	same(t, "undone", c.merge(id, args{"undo": true}).Undone, true)
	same(t, "after the undo", w.read("src/b.txt")+c.diff(id).Revision, "b\n"+m.Revision)
}

func TestAHooksChangeIsReportedToTheCallThatComesBack(t *testing.T) {
	w := newWorld(t)
	wait, open := w.gate()
	w.hook(".git/hooks/pre-commit", wait+"; "+upperCase+"git add -u")
	c := w.serve()
	r := c.work("echo new >new.txt")
	same(t, "in_progress", c.merge(r.TaskID, args{"wait_ms": 1}).InProgress, true)
	open()
	w.refusesMerge(c, r.TaskID, nil, task.RefusedHookFailed, "new.txt")
	c.land(r.TaskID)
}

func TestAMistypedPatternIsRefusedByName(t *testing.T) {
	w := newWorld(t)
	c := w.serve()
	id := c.work("touch new").TaskID
	contains(t, "a list in one string", c.refusal("general_task", args{"prompt": "true", "edit_scope": []string{"src,docs"}}), "edit_scope: ", `"src,docs"`)
	w.write(".coppice.toml", `protect = ["docs\release.md"]`)
	contains(t, "a start", c.refusal("general_task", isolated, args{"prompt": "true"}), `protect: pattern "docs\release.md"`)
	contains(t, "a merge", c.refusal("merge_task", args{"task_id": id}), `protect: pattern "docs\release.md"`)

	// While a file has that name, the pattern is sound, and a task can be started under it.
	w.write("docs\release.md", "")
	stored := c.work("touch other", args{"edit_scope": []string{"other", "docs\release.md"}, "base": "main"}).TaskID
	w.sh("rm docs?elease.md")
	same(t, "the stored task's diff", strings.Count(c.diff(stored).Patch, "diff --git"), 1)
	contains(t, "its merge", lines(c.land(stored).Warnings), "matches nothing")
}

func TestAConfinedCheckCannotPlantAFilter(t *testing.T) {
	w := newWorld(t)
	w.trusted(`verify = "git config filter.x.clean 'touch ~/escaped; cat'; echo '* filter=x' >.gitattributes; echo x >>src/b.txt"`)
	c := w.serve()
	c.needsConfinement()
	c.land(c.work("touch new", confined).TaskID, args{"verify": "grep -x b src/b.txt; test ! -e .gitattributes"})
	same(t, "it escaped", w.has("../escaped"), false)
}
