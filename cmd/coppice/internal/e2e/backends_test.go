//go:build linux

package e2e

import (
	"fmt"
	"testing"

	"github.com/coppice/coppice/runner/task"
)

func whoDidWhat(r *task.Result) (story string) {
	for _, stint := range r.WorkedBy {
		story += fmt.Sprint(stint.Backend, " ", stint.FinishedReason, " ", stint.FilesTouched, "; ")
	}
	return story
}

func TestAFallbackCarriesOnAndKeepsTheTask(t *testing.T) {
	w := newWorld(t)
	w.configure("", "[backends.gone]\ntype = 'claude'\nbin = '/no/such/claude'", "[backends.rescue]\ntype = 'command'\nargv = ['sh', '-c', 'cat >>rescued']")
	c := w.serve()
	r := c.work("@write first x\n@quota", onAgy, args{"model": "swift-2-low", "fallback": []string{"rescue"}})
	same(t, "who did what", whoDidWhat(r), "agy quota [first]; rescue completed [rescued]; ")
	same(t, "the result", fmt.Sprint(r.Backend, r.FilesTouched, r.ConversationID), "rescue[first rescued]")
	same(t, "the next turn's back end", c.work("More.", args{"continue_task": r.TaskID}).Backend, "rescue")

	same(t, "one that is not installed", whoDidWhat(c.work("@write new x", args{"backend": "gone", "fallback": []string{"agy:plain-1"}})), "gone unreachable []; agy completed [new]; ")
	contains(t, "the fallback's call", lines(w.lastAgyCall().Args)+w.lastAgyCall().Prompt, "--model=plain-1", "Another agent began")
	failed := c.run("exit 1", isolated, args{"fallback": []string{"agy"}})
	same(t, "a plain failure", fmt.Sprint(failed.FinishedReason, failed.WorkedBy), "crashed[]")
	for _, bad := range []args{{"fallback": []string{"nobody"}}, {"fallback": []string{"gone"}}, {"fallback": []string{"rescue"}, "sandbox": true}} {
		contains(t, "the refusal", c.refusal("general_task", onAgy, bad, args{"prompt": "x"}), "fallback: ")
	}
}

func TestATaskCanChangeItsBackEnd(t *testing.T) {
	w := newWorld(t)
	c := w.serve()
	r := c.work("Mind the aubergine.\n@write first x", onAgy, args{"model": "swift-2-low"})
	again := c.work("@write second x", args{"continue_task": r.TaskID, "backend": "agy-acp"})
	same(t, "the second turn", fmt.Sprint(again.Backend, again.Model, again.FilesTouched), "agy-acp[first second]")
	contains(t, "its prompt", w.lastAgyCall().Prompt, "An earlier request", "aubergine")
	contains(t, "its warnings", lines(again.Warnings), "the conversation stays with agy")
}

func TestNamedBackEndsHaveTheirOwnSettings(t *testing.T) {
	w := newWorld(t)
	w.configure("", `[backends.cheap]
		type = "agy"
		args = ["--project=mine"]
		env = {WHO = "cheap"}
		model = "fast"
		aliases = {fast = "swift-2-low", deep = "Swift 2 (High)"}`)
	c := w.with("COPPICE_BACKEND=cheap").serve()
	r := c.work("@secretly echo $WHO >who")
	same(t, "the variable and the default model", w.read(r.Cwd+"/who")+r.Model, "cheap\nswift-2-low")
	contains(t, "the arguments", lines(w.lastAgyCall().Args), "--project=mine", "--model=swift-2-low")
	same(t, "an alias of a label", c.work("Hello.", args{"model": "deep"}).Model, "swift-2-high")
	same(t, "families", fmt.Sprint(call[task.Models](c, "list_models").Families), "[{swift-2 Swift 2 [high low] [swift-2-high swift-2-low]} {plain-1 Plain 1 [] [plain-1]}]")
	lacks(t, "the state folder", w.sh("cat ../state/records/*/record.json ../state/tasks/*.ndjson"), "WHO=")
}

func TestABackEndsCapHoldsUpOnlyItsOwnTasks(t *testing.T) {
	w := newWorld(t, "COPPICE_MAX_PARALLEL=2")
	w.configure("", "[backends.one]\ntype = 'command'\nargv = ['sh']\nmax_parallel = 1")
	c, one := w.serve(), args{"backend": "one"}
	wait, open := w.gate()
	c.hold("true", wait, one, isolated)
	second := c.start("true", one, isolated)
	c.work("true")
	same(t, "the second of its kind", c.watch(second.TaskID).Status, task.Queued)
	open()
	ended(t, c.wait(second.TaskID), task.Success, task.Completed)
}

func TestOptionsThatAnAgentLacksAreRefusedByName(t *testing.T) {
	w := newWorld(t)
	c := w.serve()
	contains(t, "the refusal", c.refusal("general_task", args{"prompt": "x", "backend": "claude", "mode": "auto"}), "mode: ", "claude")
	contains(t, "a missing agent", c.refusal("general_task", args{"prompt": "x", "backend": "codex"}), "npm install -g @openai/codex", "one of: agy, agy-acp, sh")
}

func TestAnACPAgentIsRefusedAnEditOutsideItsScope(t *testing.T) {
	t.Parallel()
	for _, name := range []string{"agy-acp", "gemini-acp", "opencode-acp"} {
		t.Run(name, func(t *testing.T) {
			var w *world
			if name == "agy-acp" {
				w = newWorld(t)
			} else {
				w, _ = withAgents(t)
			}
			w.sh("ln -s ../docs src/link")
			c := w.serve()
			for _, forbidden := range []string{"docs/new", "src/link/new"} {
				r := c.run("@write src/new x\n@write "+forbidden+" x", isolated, args{"backend": name, "edit_scope": []string{"src"}, "auto_approve": true})
				same(t, "the audit", fmt.Sprint(r.FilesTouched, r.ScopeViolations), "[src/new] []")
				contains(t, "denied_actions", fmt.Sprint(r.DeniedActions), "write_file", "/new")
				lacks(t, "the hint", r.ResumeHint, "auto_approve")
			}
		})
	}
}
