//go:build linux

package e2e

import (
	"fmt"
	"strings"
	"syscall"
	"testing"

	"github.com/coppice/coppice/runner/task"
)

// enter types a line.
func (s screen) enter(line string) screen {
	s.tmux("send-keys", "-l", line)
	return s.press("Enter")
}

// prompt is a shell with job control, as a person has.
func (w *world) prompt() screen {
	s := w.with("PS1=$ ").terminal("bash --norc")
	s.tmux("resize-window", "-x", "200", "-y", "100")
	s.shows(`\$\s*$`)
	return s
}

// start types a command on a clear screen, which then shows its exit status.
func (s screen) start(command string) screen {
	s.enter(`printf '\033[H\033[2J'`).shows(`^\$\s*$`)
	return s.enter(command + `; echo "exit=$?"`)
}

func TestAPersonTakesATaskOverAndHandsItBack(t *testing.T) {
	w := newWorld(t, "COPPICE_MAX_PARALLEL=1")
	w.configure("", "[backends.agy]\nenv = {FROM_CONFIG = 'given'}")
	c, s := w.serve(), w.prompt()
	before := w.fingerprint()
	id := c.start("@write src/agent x\n@run echo holding >$HOME/held; "+forever, onAgy, isolated, args{
		"name": "job", "auto_approve": true, "edit_scope": []string{"src"}, "verify": "test -f src/mine", "timeout_ms": 0,
	}).TaskID
	eventually(t, "the agent is at work", func() bool { return w.has("../held") })
	c.message(id, "Never read.")
	c.start(forever, isolated) // it takes the only slot as soon as that is free

	s.start("coppice attach job").shows(`(?s)is running.*msg_1 will not run.*y/N`)
	s.enter("n").shows(`(?s)the task goes on.*exit=1`)
	seen := c.watch(id)
	same(t, "after a no", fmt.Sprint(seen.Status, " ", seen.Messages[0].State), "running waiting")

	s.start("coppice attach job").shows("y/N")
	s.enter("y").shows("agy 1>")
	same(t, "the folder", w.lastAgyCall().Dir, w.sh("coppice path job"))
	lacks(t, "the flags", lines(w.lastAgyCall().Args), "skip-permissions")
	contains(t, "a message", c.refusal("message_task", args{"task_id": id, "text": "x"}), "takes no message")
	contains(t, "a second turn", c.refusal("general_task", args{"continue_task": id, "prompt": "x"}), "running")
	contains(t, "a merge", w.coppice("merge", "job").stderr, "running")
	s.enter("/exit").shows(`(?s)verify_failed.*still unfinished: turn 1 ended as cancelled.*exit=1`)

	s.start("coppice attach job").shows("agy 1>")
	s.enter("!echo $FROM_CONFIG >src/mine; echo x >stray; git branch own; echo busy''; " + forever).shows("busy\n")
	s.press("C-c").shows("agy 2>")
	s.press("C-z").shows(`Stopped`)
	s.enter(`fg; echo "back=$?"`).shows(`fg; .*\ncoppice attach job`)
	s.enter("!setsid env -i " + bin + "/" + forever + " & echo $! >$HOME/orphan").shows("agy 3>")
	s.enter("/exit").shows(`(?s)out of scope: 1 file\s+stray.*back=0`)
	r := c.wait(id)
	ended(t, r, task.Success, task.Completed)
	same(t, "the result", fmt.Sprint(r.Review, r.FilesTouched, r.Verify.Passed, r.AutoApproveApplied, r.AuditNote),
		"pending[src/agent src/mine stray] true false")
	same(t, "what it left running lives", alive(w.pid("orphan")), false)
	same(t, "the user's repository", w.fingerprint(), before)
	patch := w.sh("coppice diff job --turn 3")
	contains(t, "the turn's diff", patch, "+given")
	lacks(t, "the turn's diff", patch, "src/agent")

	w.sh("coppice cancel " + strings.Split(w.queue()[0], "-")[1] + " || true")
	next := c.run("@say More.", args{"continue_task": id})
	same(t, "the conversation", fmt.Sprint(next.ConversationID, next.NumTurns), fmt.Sprint(r.ConversationID, 4))
}

func TestAnAttachedTurnLosesNothingHoweverItEnds(t *testing.T) {
	takesLong(t)
	w := newWorld(t)
	c, s := w.serve(), w.prompt()
	id := c.work("@write first x", onAgy).TaskID
	w.sh("coppice gc")
	s.enter("nohup " + forever + " >/dev/null 2>&1 & echo $! >$HOME/bystander")
	kill := func(role string) {
		for _, p := range w.processes() {
			if strings.Contains(p.role, role) {
				must(t, syscall.Kill(p.pid, syscall.SIGKILL))
			}
		}
	}
	for i, way := range []struct {
		name   string
		end    func()
		reason task.Reason
	}{
		{"cancel", func() { c.cancel(id) }, task.Cancelled},
		{"crash", func() { s.enter("/exit 3") }, task.Crashed},
		{"command", func() { must(t, syscall.Kill(w.pid("command"), syscall.SIGKILL)) }, task.Cancelled},
		{"supervisor", func() { kill("supervisor") }, task.Lost},
		{"terminal", func() { s.tmux("new-session", "-d", "read _", ";", "kill-session", "-t", "0") }, task.Cancelled},
	} {
		s.start("sh -c 'echo $$ >$HOME/command; exec coppice attach " + id + "'").shows(fmt.Sprintf("agy %d>", i+1))
		s.enter("!cat first >" + way.name + "; echo $PPID >$HOME/agent; nohup " + forever + " >/dev/null 2>&1 & echo $! >$HOME/child")
		s.shows(fmt.Sprintf("agy %d>", i+2))
		way.end()
		eventually(t, "the agent ends, with no reader", func() bool { return !alive(w.pid("agent")) && !alive(w.pid("child")) })
		r := c.wait(id)
		ended(t, r, task.Error, way.reason)
		same(t, way.name+": how many files are kept", len(r.FilesTouched), i+2)
		same(t, way.name+": another job of the terminal lives", alive(w.pid("bystander")), true)
		if way.name != "terminal" {
			s.shows(`exit=\d`)
		}
	}
	must(t, syscall.Kill(w.pid("bystander"), syscall.SIGKILL))
}

func TestALookChangesNoVerdictAndAQuestionStaysReadOnly(t *testing.T) {
	w := newWorld(t)
	c, s := w.serve(), w.prompt()
	id := c.run("@write half x\n@signed-out", onAgy, isolated).TaskID
	s.start("coppice attach " + id).shows("agy 1>")
	s.enter("/exit").shows(`(?s)still unfinished.*exit=0`)
	contains(t, "the merge", w.coppice("merge", id).stderr, "may be half done")

	id = call[task.Result](c, "explore_task", onAgy, isolated, args{"prompt": "@say So.", "confine": false}).TaskID
	s.start("coppice attach " + id).shows("agy 1>")
	contains(t, "the rules", w.lastAgyCall().Settings, "write_file(*)")
	s.enter("!touch new").shows("agy 2>")
	s.enter("/exit").shows("exit=1")
	ended(t, c.wait(id), task.Error, task.ReadOnlyViolated)
}

func TestAttachIsRefusedBeforeAnythingIsStopped(t *testing.T) {
	takesLong(t)
	w := newWorld(t, "COPPICE_MAX_PARALLEL=2")
	c, s := w.serve(), w.prompt()
	c.discard(c.work("@write new x", onAgy, args{"name": "gone"}).TaskID)
	c.hold("true", forever, isolated, args{"name": "script"})
	c.start("@write .agents/x x\n@run touch $HOME/held; "+forever, onAgy, isolated, args{"name": "busy", "auto_approve": true})
	eventually(t, "the agent is at work", func() bool { return w.has("../held") })
	c.start("@say Late.", onAgy, isolated, args{"name": "late"})
	w.in(w.sh("coppice path busy")).write(".agents/hooks.json", `{"a":1}`)
	for command, want := range map[string]string{
		"coppice attach -y nobody":               "nobody",
		"coppice attach -y gone":                 "is discarded.*coppice restore",
		"coppice attach -y script":               "no interactive program.*coppice path task_",
		"coppice attach -y busy </dev/null":      "needs a terminal",
		"AGY_BIN=/absent coppice attach -y busy": "not found",
		"coppice attach -y busy":                 "hooks.json",
	} {
		s.start(command).shows(`(?s)coppice: .*` + want + `.*exit=2`)
	}
	same(t, "the tasks", fmt.Sprint(c.watch("script").Status, " ", c.watch("busy").Status), "running running")

	s.start("coppice attach -y late").shows(`(?s)is queued.*no conversation to open.*agy 0>`)
	s.enter("/exit").shows("exit=0")
}

func TestATakeOverThatMendsATaskRestartsItsDependants(t *testing.T) {
	w := newWorld(t)
	c, s := w.serve(), w.prompt()
	w.write("../plan.json", asJSON(args{"tasks": []args{
		{"name": "base", "backend": "agy", "prompt": "@signed-out"},
		{"name": "user", "prompt": "cp mended used", "depends_on": []string{"base"}},
	}}))
	w.coppice("batch", w.dir+"/plan.json")
	ended(t, c.wait("user"), task.Skipped.Status(), task.Skipped)
	s.start("coppice attach base").shows(`(?s)restarted.*user.*agy 1>`)
	s.enter("!echo x >mended").shows("agy 2>")
	s.enter("/exit").shows("exit=0")
	ended(t, c.wait("user"), task.Success, task.Completed)
}

func TestAPersonTakesOverATaskThatWaitsForAnAnswer(t *testing.T) {
	w := newWorld(t)
	c, s := w.serve(), w.prompt()
	id := c.start("@ask Which store?", onAgy, isolated, withAsk).TaskID
	c.nextRequest(id, task.RequestQuestion, "Which store?")
	s.start("coppice attach -y " + id).shows(`agy \d+>`)
	s.enter("/exit").shows("exit=0")
}
