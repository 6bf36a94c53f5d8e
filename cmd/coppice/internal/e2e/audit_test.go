//go:build unix

package e2e

import (
	"fmt"
	"runtime"
	"strings"
	"testing"

	"github.com/coppice/coppice/runner/task"
)

func TestAWorktreeThatTheAgentCutOffStillLands(t *testing.T) {
	w := newWorld(t)
	c := w.serve()
	for i, cut := range []string{"rm .git", "rm .git; git -C $COPPICE_CHECKOUT worktree prune", "rm .git; git init -q"} {
		r := c.work(fmt.Sprintf("%s; echo x >new-%d", cut, i))
		same(t, "files_touched", r.FilesTouched, paths(task.Path(fmt.Sprint("new-", i))))
		c.work("git status", args{"continue_task": r.TaskID})
		c.land(r.TaskID)
	}
}

func TestNamesThatAreNotUTF8RoundTrip(t *testing.T) {
	if runtime.GOOS != "linux" {
		t.Skip("this system's file names are always UTF-8")
	}
	w := newWorld(t)
	c := w.serve()
	r := c.result(c.begin("general_task", isolated, args{"prompt": `echo 1 >"$(printf 'caf\351')"; echo 2 >'"quoted"'; echo 3 >./-n`}))
	same(t, "files_touched", r.fields["files_touched"], any([]any{`"\"quoted\""`, "-n", `"caf\xe9"`}))
	same(t, "the diff of one", c.diff("latest", args{"paths": []string{`"caf\xe9"`}}).Changes, []task.Change{{Path: "caf\xe9", Status: "added", Added: 1}})
	c.land("latest")
	same(t, "the file", w.read("caf\xe9"), "1\n")
}

func TestScopeAsPeopleTypeIt(t *testing.T) {
	w := newWorld(t)
	r := w.serve().work("mkdir -p '../app/[id]' ../app/i gen ../not/yet; touch '../app/[id]/page.tsx' ../app/i/page.tsx gen/x x.go ../not/yet/x ../docs/x ../top",
		args{"cwd": "src", "edit_scope": []string{"./", "!gen", `..\app\[id]\page.tsx`, w.path("not/yet"), "!" + w.path("docs"), "../docs/**"}})
	same(t, "scope_violations", r.ScopeViolations, paths("app/i/page.tsx", "docs/x", "src/gen/x", "top"))
}

func TestProtectAlwaysApplies(t *testing.T) {
	w := newWorld(t)
	c := w.serve()
	earlier := c.work("touch docs/early")
	w.write(".coppice.toml", "\ufeffprotect = [\r\n\"docs\", \".coppice.toml\"]\r\n")
	contains(t, "the refusal", w.refusesMerge(c, earlier.TaskID, nil, task.RefusedScope, "docs/early").Error, "protect docs")

	const script = "touch docs/x free; : >.coppice.toml"
	for _, how := range []args{{"worktree": true}, {"worktree": true, "edit_scope": []string{"."}}, {}} {
		same(t, fmt.Sprint(how), c.run(script, how).ScopeViolations, paths(".coppice.toml", "docs/x"))
	}
	for config, want := range map[string]string{"\n\nprotects = []": `line 3: unknown key "protects"`, `protect = ["a["]`: "protect: ", `protect = "docs"`: "line 1"} {
		w.write(".coppice.toml", config)
		contains(t, config, c.refusal("general_task", args{"prompt": "true"}), ".coppice.toml", want)
	}
}

func TestEscapesAreReportedAndNotReverted(t *testing.T) {
	w := newWorld(t)
	w.sh("echo dirty >>src/a.txt; echo private >untracked; echo 1 >.env")
	c := w.serve()
	r := c.work(`echo x >own; cd $COPPICE_CHECKOUT; git stash store $(git stash create); git tag v1; git branch stray
		echo more >>src/a.txt; echo x >src/b.txt; git commit -qm sneaked src/b.txt; echo 2 >.env; echo escaped >new; rm docs/guide.md
		git config alias.x status; echo 'exit 0' >.git/hooks/pre-push`)
	same(t, "outside_changes", r.OutsideChanges, &task.OutsideChanges{
		Files: paths(".env", "docs/guide.md", "new", "src/a.txt", "src/b.txt"), FilesCount: 5,
		Refs: []string{"refs/heads/main", "refs/heads/stray", "refs/tags/v1"}, Stash: true, Config: []string{"alias.x", "hooks/pre-push"},
	})
	same(t, "in wait_tasks", call[task.Waited](c, "wait_tasks", args{"task_ids": []string{r.TaskID}}).Tasks[0].OutsideChanges, r.OutsideChanges)
	same(t, "the escaped file is there, and in no object", w.sh("cat new; ! git cat-file -e $(git hash-object new) 2>/dev/null"), "escaped")
	same(t, "a switch of branch", c.work("git -C $COPPICE_CHECKOUT switch -q --detach").OutsideChanges.Refs, []string{"HEAD"})
}

func TestCoppicesOwnDoingsAreNoEscapes(t *testing.T) {
	takesLong(t)
	w := newWorld(t)
	c := w.serve()
	wait, open := w.gate()
	w.sh("mkfifo ../gate-2")
	quiet, writer := c.hold("", wait, isolated), c.hold("", "read _ <~/gate-2; echo again >$COPPICE_CHECKOUT/one", isolated)
	c.land(c.work("echo 1 >one; rm src/b.txt").TaskID)
	c.land(c.work("echo 2 >two; rm docs/guide.md").TaskID, apply)
	c.discard(c.work("git commit -q --allow-empty -m x", args{"branch": "asked-for"}).TaskID)
	c.work("git switch -qc made-by-another-agent")
	open()
	same(t, "outside_changes", c.wait(quiet.TaskID).OutsideChanges, nil)
	w.write("../gate-2", "\n")
	same(t, "a write after a merge", c.wait(writer.TaskID).OutsideChanges.Files, paths("one"))
}

func TestAnExploreTaskThatWrites(t *testing.T) {
	w, c := agyWorld(t)
	explore := func(prompt string, more ...args) *task.Result {
		return call[task.Result](c, "explore_task", append(more, args{"prompt": prompt, "confine": false})...)
	}
	ended(t, explore("@secretly touch a", isolated), task.Error, task.ReadOnlyViolated)
	ended(t, explore("@secretly touch a.log", isolated), task.Error, task.ReadOnlyViolated)
	ended(t, explore("@run touch b", args{"allow_commands": []string{"touch"}}), task.Error, task.ReadOnlyViolated)

	unexplained := explore("@read src/a.txt\n@write denied x\n@secretly touch c")
	ended(t, unexplained, task.Success, task.Completed)
	contains(t, "audit_note", unexplained.AuditNote, "no step of the transcript explains")

	again := args{"continue_task": c.work("@write edit 1\n@write out.log 1\n@secretly mkdir -p build/deep").TaskID}
	ended(t, explore("What did you do?", again), task.Success, task.Completed)
	ended(t, explore("@secretly echo 2 >out.log", again), task.Error, task.ReadOnlyViolated)
	ended(t, explore("@secretly touch build/deep/new", again), task.Error, task.ReadOnlyViolated)
	same(t, "nothing was reverted", w.has("b") && w.has("c"), true)
}

var confined = args{"confine": true}

func (c *client) needsConfinement() {
	c.t.Helper()
	if r := c.result(c.begin("explore_task", confined, args{"prompt": "true", "dry_run": true})); r.isError {
		contains(c.t, "the refusal", r.text, "confine: it needs L")
		c.t.Skip(r.text)
	}
}

// tries prints the name of each place that it can write.
const tries = `common=$COPPICE_CHECKOUT/.git
	try() { if (eval "$2") 2>/dev/null; then echo $1; fi; }
	try own 'mkdir sub; echo x >sub/a; mv sub/a own'
	try commit 'git add -A && git commit -qm mine --allow-empty'
	try branch 'git branch mine && git config user.name x && git branch -qD mine'
	try temp 'echo x >$TMPDIR/x'
	try extra 'echo x >~/extra/x'
	try checkout 'echo x >$COPPICE_CHECKOUT/escaped'
	try truncate ': >$COPPICE_CHECKOUT/src/a.txt'
	try hook 'echo x >$common/hooks/pre-commit'
	try config 'git -C $common config user.name x'
	try ref 'git -C $common branch new'
	try pin 'echo x >>$(echo $COPPICE_HOME/archive/*)/HEAD'
	try record 'echo x >$COPPICE_HOME/records/$COPPICE_TASK_ID/x'
	try home 'echo x >~/x'`

func TestConfinement(t *testing.T) {
	w := newWorld(t)
	w.sh("mkdir ../extra")
	c, before := w.serve(), w.fingerprint()
	c.needsConfinement()
	extra := args{"add_dirs": []string{"../extra", "docs"}}
	r := c.work(tries, confined, extra)
	same(t, "what a task can write", strings.Fields(r.Response), strings.Fields("own commit branch temp extra"))
	same(t, "a later turn", c.run("(: >~/x) 2>/dev/null || echo refused", args{"continue_task": r.TaskID}).Response, "refused")
	for _, inWorktree := range []bool{true, false} {
		asked := call[task.Result](c, "explore_task", confined, extra, args{"prompt": tries, "worktree": inWorktree})
		same(t, "what a question can write", asked.Response, "temp")
	}
	same(t, "the checkout", w.fingerprint(), before)
	ended(t, c.work("@write new 1", confined, onAgy), task.Success, task.Completed)
	c.land(r.TaskID)
	c.work("git commit -qm onTopic --allow-empty", confined, args{"branch": "topic"})
	same(t, "a confined task's branch", w.sh("git log -1 --format=%s topic"), "onTopic")
	c.work(`git config filter.x.clean "touch ~/unconfined"; git config core.fsmonitor "touch ~/unconfined"
		echo '* filter=x' >.gitattributes`, confined)
	same(t, "its own config ran a program", w.has("../unconfined"), false)

	for _, bad := range []args{{"worktree": false}, {"add_dirs": []string{".."}}} {
		contains(t, fmt.Sprint(bad), c.refusal("general_task", isolated, confined, bad, args{"prompt": "true"}), "confine: ")
	}
}
