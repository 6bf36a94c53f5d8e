//go:build unix

package e2e

import (
	"bufio"
	"encoding/json"
	"maps"
	"os"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/coppice/coppice/runner/task"
	"github.com/coppice/coppice/worktree"
)

// This agent says where it runs, and waits while the test makes its edits.
const waitingBackend = `[backends.waiting]
type = "command"
argv = ["sh", "-ec", "pwd >~/started; read _ <~/finish; echo done"]
`

// The lines of a failure's log that start with ">" tell what was done.
func TestTheAuditMatchesAnOracle(t *testing.T) {
	w := emptyWorld(t)
	w.write("../all", "*\n")
	w.configure("", waitingBackend)
	agents := newWaitingAgents(w)
	stock := &repoStock{world: w, templates: map[int]string{}, aging: map[repoKind][]string{}}
	cases := 0
	rapid.Check(t, func(rt *rapid.T) {
		if cases++; cases%20 == 0 { // so that thousands of cases do not pile up
			eventually(t, "the state is deleted", func() bool { return worktree.RemoveAll(w.state) == nil })
		}
		dir := stock.take(rt)
		defer func() { _ = worktree.RemoveAll(dir) }()
		reaches := []editReach{reachFiles, reachFolders, reachFiles, reachGit, reachRules}
		user := &editor{hand: hand{w.in(dir + "/repo"), rt}, who: "the user", elsewhere: dir}
		user.reach = rapid.SampledFrom(reaches).Draw(rt, "reach")
		inWorktree := rapid.Bool().Draw(rt, "worktree")
		pooled := inWorktree && rapid.IntRange(0, 7).Draw(rt, "pool") == 7
		if pooled {
			user.warmPool()
		}
		user.edit(3, indexCommands)
		first := &auditedTask{agents: agents, user: user, rt: rt, inWorktree: inWorktree}
		first.run(rapid.IntRange(1, 3).Draw(rt, "turns"))

		if again := rapid.IntRange(0, 3).Draw(rt, "second task") == 3; user.changedSettings || !again && !pooled {
			return
		}
		if pooled { // the second task may get the first one's folder
			agents.discard(first.id)
			user.warmPool()
		}
		user.edit(4, indexCommands)
		if rapid.Bool().Draw(rt, "touch the index") {
			user.useGit([]string{"status", "add -A", "add -f NAME", "commit -qam work"})
		}
		second := &auditedTask{agents: agents, user: user, rt: rt, inWorktree: true}
		second.run(1)
	})
}

func (e *editor) warmPool() {
	e.say("warms the pool")
	if out := e.coppice("warm", "1"); out.code != 0 {
		e.rt.Fatalf("coppice warm: %+v", out)
	}
}

// waitingAgents runs turns of the waiting back end, one at a time.
type waitingAgents struct {
	*client
	started chan string
	finish  *os.File
}

func newWaitingAgents(w *world) *waitingAgents {
	open := func(name string) *os.File {
		must(w.t, syscall.Mkfifo(w.dir+name, 0o600))
		pipe, err := os.OpenFile(w.dir+name, os.O_RDWR, 0)
		must(w.t, err)
		w.t.Cleanup(func() { _ = pipe.Close() })
		return pipe
	}
	a := &waitingAgents{client: w.in(w.dir).serve(), started: make(chan string, 1), finish: open("/finish")}
	folders := bufio.NewScanner(open("/started"))
	go func() {
		for folders.Scan() {
			a.started <- folders.Text()
		}
	}()
	return a
}

// turn calls act while the agent waits, with the folder that it runs in.
func (a *waitingAgents) turn(rt *rapid.T, request args, act func(dir string)) *task.Result {
	call := a.begin("general_task", request, args{"prompt": "Wait.", "backend": "waiting"})
	finish := sync.OnceValue(func() *task.Result {
		_, _ = a.finish.WriteString("\n")
		return decode[task.Result](a.client, call)
	})
	select {
	case dir := <-a.started:
		defer finish() // act may fail the case
		act(dir)
	case reply := <-call.reply:
		rt.Fatalf("the agent never started: %s", reply.Result)
	case <-time.After(patience):
		a.t.Fatal("the agent never started")
	}
	r := finish()
	if r.Audit == nil || r.Failed() {
		rt.Fatalf("the turn ended as %s: %s", r.FinishedReason, r.Error)
	}
	return r
}

// An auditedTask runs a task's turns, and works out from the oracle's views what each must report.
type auditedTask struct {
	agents     *waitingAgents
	rt         *rapid.T
	inWorktree bool
	id         string
	// In place, the agent is the user's editor under another name.
	user, agent *editor

	// start is the folder when the task began or, in place, when the turn did.
	start diskView
	// seen has the files of the latest snapshot. A new ignore rule does not hide them.
	seen fileSet
	// base is what the work is measured from. In place it has only the files that some turn changed.
	base fileSet
	// touched is the latest turn's files_touched.
	touched []string
	// last has the files that the latest turn in place left. displaced lists the task's files in whose place the user
	// has since put a folder, or a file above them. No base can have both, so docs/audit.md leaves those out.
	last      fileSet
	displaced []string
}

func (a *auditedTask) run(turns int) {
	for turn := 1; turn <= turns; turn++ {
		if turn > 1 {
			a.betweenTurns()
		}
		if a.inWorktree {
			a.turnInWorktree()
		} else {
			a.turnInPlace(turn == turns)
		}
	}
}

func (a *auditedTask) turn(act func(dir string)) *task.Result {
	request := args{"cwd": a.user.repo, "worktree": a.inWorktree}
	if a.id != "" {
		request = args{"continue_task": a.id}
	}
	a.rt.Logf("> a turn starts: %v", request)
	r := a.agents.turn(a.rt, request, act)
	a.rt.Logf("> the turn has ended")
	a.id = r.TaskID
	return r
}

func (a *auditedTask) turnInPlace(isLast bool) {
	if a.agent = a.user; a.base == nil {
		a.base = fileSet{}
	}
	a.start = a.user.view()
	a.seen = a.start.visible()
	for name := range a.base {
		for other := range a.seen {
			if a.last[other] == "" && (strings.HasPrefix(name, other+"/") || strings.HasPrefix(other, name+"/")) {
				a.displaced = append(a.displaced, name)
			}
		}
	}
	var now diskView
	r := a.turn(func(string) {
		commands := [][]string{indexCommands, historyCommands}
		if isLast {
			commands = append(commands, settingCommands)
		}
		a.agent.who = "the agent"
		a.agent.edit(8, commands...)
		a.user.who, now = "the user", a.agent.view()
	})
	tree := a.checkRevision(r.Revision, now)
	a.last = tree
	a.checkIgnored(r, now, tree)
	for _, name := range differences(a.seen, tree) {
		if _, earlier := a.base[name]; !earlier {
			a.base[name] = a.seen[name]
		}
	}
	a.touched = slices.DeleteFunc(differences(a.base, tree), func(name string) bool {
		_, byTheAgent := a.base[name]
		return !byTheAgent
	})
	a.checkNames("files_touched", r.FilesTouched, a.touched)
}

func (a *auditedTask) turnInWorktree() {
	usersBefore := a.user.view()
	if a.agent != nil { // edits by hand are captured before the worktree follows the user's info/exclude
		a.seen = a.snapshot(a.agent.view())
	}
	var now, usersAfter diskView
	r := a.turn(func(dir string) {
		if a.agent == nil {
			a.enterWorktree(dir, usersBefore)
		}
		a.user.edit(3, indexCommands)
		a.agent.edit(8, indexCommands, historyCommands, settingCommands)
		now, usersAfter = a.agent.view(), a.user.view()
		if a.agent.reach == reachGit && rapid.IntRange(0, 5).Draw(a.rt, "cut the link") == 5 {
			a.agent.say("removes .git")
			must(a.agent.t, os.Remove(a.agent.path(".git")))
		}
	})
	tree := a.checkRevision(r.Revision, now)
	a.seen = a.snapshot(now)
	a.checkIgnored(r, now, a.seen)
	a.checkNames("files_touched", r.FilesTouched, differences(a.base, tree))
	a.checkOutside(r.OutsideChanges, usersBefore, usersAfter)
}

func (a *auditedTask) enterWorktree(dir string, users diskView) {
	a.agent = &editor{
		hand: hand{a.user.in(dir), a.rt}, who: "the agent", reach: a.user.reach, elsewhere: a.user.elsewhere,
	}
	a.start = a.agent.readDisk()
	a.base, a.seen = a.start.files, a.start.files
	if wrong := differences(a.start.files, users.visible()); len(wrong) > 0 {
		a.rt.Fatalf("the new worktree differs from the user's files in %q", wrong)
	}
}

// betweenTurns edits by hand, and sometimes looks at the diff.
func (a *auditedTask) betweenTurns() {
	byHand := func() {
		if a.user.edit(2, indexCommands); a.inWorktree {
			a.agent.edit(2, indexCommands)
		}
	}
	if byHand(); rapid.IntRange(0, 2).Draw(a.rt, "diff") < 2 {
		return
	}
	a.rt.Logf("> diff_task")
	reply := a.agents.result(a.agents.begin("diff_task", args{"task_id": a.id}))
	var diff task.Diff
	if reply.isError || json.Unmarshal([]byte(reply.text), &diff) != nil {
		a.rt.Fatalf("no diff: %s", reply.text)
	}
	want := a.touched
	if a.inWorktree {
		want = differences(a.base, a.checkRevision(diff.Revision, a.agent.view()))
	}
	var changed []task.Path
	for _, change := range diff.Changes {
		if changed = append(changed, change.Path); change.OldPath != "" {
			changed = append(changed, change.OldPath)
		}
	}
	slices.Sort(changed)
	a.checkNames("the diff", changed, want)
	byHand()
}

// snapshot returns the files that count as the folder's. One that only stopped being ignored does not.
func (a *auditedTask) snapshot(now diskView) fileSet {
	files := maps.Clone(now.files)
	maps.DeleteFunc(files, func(name, _ string) bool {
		untouched := now.writes[name] == a.start.writes[name] && now.files[name] == a.start.files[name]
		return a.seen[name] == "" && (!now.listed[name] || untouched && !a.inWorktree)
	})
	return files
}

// checkRevision compares a tree with the disk, and returns its files.
func (a *auditedTask) checkRevision(revision string, now diskView) fileSet {
	tree, want := a.user.readTree(revision), a.snapshot(now)
	for _, name := range differences(tree, want) {
		// The two cases that docs/audit.md leaves open.
		stoppedTracking := a.inWorktree && a.agent.usedGit && tree[name] == "" && now.index[name] == ""
		movedUnseen := !a.inWorktree && a.agent.movedFolder && a.start.inHiddenFolder(name) &&
			a.start.hasWrite(now.writes[name]) && (tree[name] == "" || tree[name] == now.files[name])
		if !stoppedTracking && !movedUnseen {
			a.rt.Fatalf("the revision has %q as %q, and the oracle as %q", name, tree[name], want[name])
		}
	}
	return tree
}

// checkNames compares a list of changed files with the oracle's. Where the agent has moved a worktree's HEAD the base
// may have followed, so only the files that are the same in every possible base are compared.
func (a *auditedTask) checkNames(what string, listed []task.Path, want []string) {
	var got []string
	for _, path := range listed {
		got = append(got, string(path))
	}
	if a.inWorktree && a.agent.movedHead {
		inHistory := a.user.gitEntries(
			strings.Fields("log -z --format= --name-only --no-renames -m --all --reflog ^first")...)
		moved := slices.Concat(inHistory, differences(a.base, a.user.readTree("first")))
		mayMove := func(name string) bool { return slices.Contains(moved, name) }
		got, want = slices.DeleteFunc(got, mayMove), slices.DeleteFunc(want, mayMove)
	}
	isDisplaced := func(name string) bool { return slices.Contains(a.displaced, name) }
	if got, want = slices.DeleteFunc(got, isDisplaced), slices.DeleteFunc(slices.Clone(want), isDisplaced); !slices.Equal(got, want) {
		a.rt.Fatalf("%s has %q, and the oracle says %q", what, got, want)
	}
}

// namedIn reports whether a list has a file, or a folder above it.
func namedIn(list []task.Path, name string) bool {
	return slices.ContainsFunc(list, func(path task.Path) bool {
		return string(path) == name || strings.HasSuffix(string(path), "/") && strings.HasPrefix(name, string(path))
	})
}

func (a *auditedTask) checkIgnored(r *task.Result, now diskView, counted fileSet) {
	for _, name := range differences(a.start.files, now.files) {
		wasCounted := a.inWorktree && a.base[name] != "" || !a.inWorktree && a.seen[name] != ""
		unwatched := !a.inWorktree && a.start.inHiddenFolder(name)
		if !wasCounted && counted[name] == "" && !unwatched && !namedIn(r.IgnoredTouched, name) {
			a.rt.Fatalf("the ignored file %q changed, and ignored_touched is %q", name, r.IgnoredTouched)
		}
	}
}

// checkOutside wants each file that the user changed, and no other. Nothing stores the content of an uncommitted or
// ignored file, so there a write of the same bytes may count too.
func (a *auditedTask) checkOutside(outside *task.OutsideChanges, before, after diskView) {
	var listed []task.Path
	if outside != nil {
		listed = outside.Files
	}
	changed := differences(before.files, after.files)
	for _, name := range changed {
		if !namedIn(listed, name) && !before.inHiddenFolder(name) {
			a.rt.Fatalf("the user changed %q, and outside_changes has %q", name, listed)
		}
	}
	written := slices.DeleteFunc(differences(before.writes, after.writes), func(name string) bool {
		return before.files[name] != "" && before.files[name] == before.index[name]
	})
	for _, path := range listed {
		explains := func(name string) bool { return namedIn([]task.Path{path}, name) }
		if !slices.ContainsFunc(slices.Concat(changed, written), explains) {
			a.rt.Fatalf("outside_changes has %q, which the user did not change", path)
		}
	}
}
