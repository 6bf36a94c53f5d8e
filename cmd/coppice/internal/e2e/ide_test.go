//go:build linux

package e2e

import (
	"fmt"
	"testing"

	"github.com/coppice/coppice/runner/task"
)

var onIDE = args{"backend": "antigravity-ide"}

func TestTheIDEIsUsedOnlyWhenEnabledAndOnItsOwnWorkspace(t *testing.T) {
	w := newWorld(t)
	i := w.withIDE()
	c, hello := w.serve(), args{"prompt": "Hello."}
	contains(t, "a worktree", c.refusal("general_task", onIDE, hello, isolated), "worktree: ")
	contains(t, "another folder", c.refusal("general_task", onIDE, hello, args{"cwd": w.dir}), "cwd: no IDE window", w.repo)
	contains(t, "an unknown model", c.refusal("general_task", onIDE, hello, args{"model": "claude-opus"}), "model: ", "Gemini 9 Pro (Low)")
	contains(t, "a vague model", c.refusal("general_task", onIDE, hello, args{"model": "gemini"}), "fits several")
	contains(t, "a wrong token", w.with("ANTIGRAVITY_CSRF=stale").serve().refusal("general_task", onIDE, hello), "CSRF")
	w.configure("")
	contains(t, "not enabled", w.serve().refusal("general_task", onIDE, hello), "enabled = true", "terms")
	same(t, "conversations", len(i.cascades), 0)

	i.locked(func() { i.ignoring = 1 })
	r := c.run("@write in x\n@write ../docs/out x", onIDE, args{"cwd": "src", "edit_scope": []string{"."}})
	ended(t, r, task.Success, task.Completed)
	same(t, "in place, after a stale answer", fmt.Sprint(r.FilesTouched, len(r.DeniedActions)), "[src/in] 1")
	lacks(t, "the transcript", w.read(r.TranscriptFile), ideToken)
}

func TestTheIDEsWaysOfNotFinishing(t *testing.T) {
	takesLong(t)
	t.Parallel()
	for name, c := range map[string]struct {
		prompt string
		reason task.Reason
		words  string
	}{
		"a question":        {"@ask\n@notify", task.Completed, "Done."},
		"endless questions": {"@ask\n@ask\n@notify", task.Denied, "still asks after 3"},
		"only a summary":    {"@sum-up", task.Completed, "In sum."},
		"guarded files":     {"@open .env\n@open ../private\n@open run.log", task.Completed, "Done. run.log"},
		"no answer":         {"@mute", task.EmptyAnswer, "without an answer"},
		"deaf":              {"@write x x", task.Crashed, "does not take an answer"},
		"a stall":           {"@hang", task.IdleTimeout, "silent"},
		"a cancel":          {"@write kept x\n@hang", task.Cancelled, "[kept]"},
		"a restart":         {"@hang", task.Unreachable, "did not confirm"},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			i, limit := w.withIDE(), args{}
			w.write("../habit", map[bool]string{true: "nag"}[name == "endless questions"])
			switch name {
			case "deaf":
				i.locked(func() { i.ignoring = 1000 })
			case "a stall":
				limit["timeout_ms"] = 1000
			}
			server := w.serve()
			id := server.start(c.prompt, onIDE, limit).TaskID
			switch name {
			case "a cancel":
				server.held(id)
				server.cancel(id)
			case "a restart":
				server.held(id)
				i.Close()
			}
			r := server.wait(id)
			ended(t, r, c.reason.Status(), c.reason)
			contains(t, "the result", fmt.Sprint(r.Response, r.Error, r.Warnings, r.FilesTouched), c.words)
			i.locked(func() {
				for _, cascade := range i.cascades {
					same(t, "the IDE is still at work", cascade.running, name == "a restart")
				}
			})
		})
	}
}

func TestAFailedTurnInTheIDELeavesTheWorkUnfinished(t *testing.T) {
	w := newWorld(t)
	w.withIDE()
	c := w.serve()
	id := c.work("touch new").TaskID
	ended(t, c.run("@quota", onIDE, args{"continue_task": id}), task.QuotaError, task.Quota)
	w.refusesMerge(c, id, nil, task.RefusedUnfinished)
}

func TestTheIDEAsksAndGoesOnAfterAnInterrupt(t *testing.T) {
	w := newWorld(t)
	i, c := w.withIDE(), w.serve()
	w.write("../habit", "")
	i.locked(func() { i.ignoring = 1 }) // so an answer is sent twice, and must be asked for once
	id := c.start("@run echo >allowed\n@run echo >denied\n@ask\n@notify", onIDE, args{"ask": true}).TaskID
	c.settle(id, task.RequestCommand, "echo >allowed", args{"decision": "allow"})
	c.settle(id, task.RequestCommand, "echo >denied", args{"decision": "deny"})
	c.settle(id, task.RequestQuestion, "Which?", args{"text": "That."})
	c.settle(id, task.RequestQuestion, "May I?", args{"text": "Yes.\n@hang"})
	c.held(id)
	c.message(id, "Stop.\n@write after x", interrupting)
	r := c.wait(id)
	ended(t, r, task.Success, task.Completed)
	same(t, "the result", fmt.Sprint(r.EarlierTurns[0].FinishedReason, r.FilesTouched), "interrupted[after allowed]")
	i.locked(func() { same(t, "conversations", len(i.cascades), 1) })
}
