//go:build unix

package e2e

import (
	"encoding/json"
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/coppice/coppice/runner/task"
)

func TestTurnsShareAWorktreeAConversationAndTheirSettings(t *testing.T) {
	w, c := agyWorld(t)
	first := c.work("@write src/one 1", args{"name": "job", "edit_scope": []string{"src"}, "model": "swift-2-high", "instructions": "Be brief.", "auto_approve": true})
	c.kill()

	c = w.serve()
	second := c.run("@write two 2\n@say a\n@say b", args{"continue_task": "job"})
	same(t, "identity", second.TaskID+second.ConversationID+second.Cwd, first.TaskID+first.ConversationID+first.Cwd)
	same(t, "files_touched", second.FilesTouched, paths("src/one", "two"))
	same(t, "scope_violations", second.ScopeViolations, paths("two"))
	same(t, "usage and turns", fmt.Sprint(second.Usage.TotalTokens, second.NumTurns), "200 2")
	contains(t, "flags", lines(w.lastAgyCall().Args), "--conversation="+first.ConversationID, "--model=swift-2-high", "--dangerously-skip-permissions")
	contains(t, "the prompt", w.lastAgyCall().Prompt, "Be brief.")

	third := c.run("thanks", args{"continue_task": "latest", "edit_scope": []string{"."}, "auto_approve": false})
	same(t, "with another scope", fmt.Sprint(third.FilesTouchedCount, third.ScopeViolations, third.AutoApproveApplied), "2 [] false")
	for turn, want := range []string{"[src/one two]", "[src/one]", "[two]", "[]"} {
		var changed []task.Path
		for _, change := range c.diff("job", args{"turn": turn}).Changes {
			changed = append(changed, change.Path)
		}
		same(t, fmt.Sprint("turn ", turn), fmt.Sprint(changed), want)
	}
	same(t, "the first turn's tree", c.diff(first.TaskID, args{"turn": 1}).Revision, first.Revision)
	same(t, "closing lines", strings.Count(w.read(first.StreamFile), "== done:"), 3)
	contains(t, "a turn that never was", c.refusal("diff_task", args{"task_id": "job", "turn": 4}), "turn: ")
}

func TestAWorktreesConversationNeverResumesInTheCheckout(t *testing.T) {
	takesLong(t)
	w, c := agyWorld(t)
	first := c.work("@write one 1")
	resume := args{"conversation_id": first.ConversationID, "worktree": false}
	second := c.run("@write two 2", resume)
	same(t, "where it ran", second.TaskID+second.Cwd, first.TaskID+first.Cwd)

	c.discard(first.TaskID)
	same(t, "after a discard", c.run("@write three 3", resume).FilesTouched, paths("one", "three", "two"))
	same(t, "the checkout", w.sh("git status --short"), "")

	c.land(first.TaskID)
	w.age(first.TaskID, 8)
	w.serve()
	eventually(t, "the task expires", func() bool { return len(c.list()) == 0 })
	contains(t, "after it expired", c.refusal("general_task", resume, args{"prompt": "x"}), "conversation_id: ", "worktree: true")
	same(t, "in a new worktree", c.work("again", resume).NumTurns, 4)
}

func TestAnInPlaceConversationResumesAsANewTask(t *testing.T) {
	_, c := agyWorld(t)
	first := c.run("@write one 1")
	second := c.run("@write two 2", args{"conversation_id": first.ConversationID})
	same(t, "the second run", fmt.Sprint(second.TaskID != first.TaskID, second.NumTurns, second.FilesTouched), "true 2 [two]")
	contains(t, "moving its conversation", c.refusal("general_task", isolated, args{"prompt": "x", "conversation_id": first.ConversationID}), "conversation_id: ")
	contains(t, "moving it", c.refusal("general_task", isolated, args{"prompt": "x", "continue_task": second.TaskID}), "worktree: ")
}

func TestOneTurnAtATime(t *testing.T) {
	t.Parallel()
	for _, inWorktree := range []bool{true, false} {
		t.Run(fmt.Sprint("worktree=", inWorktree), func(t *testing.T) {
			w, c := agyWorld(t)
			first := c.run("hello", args{"worktree": inWorktree})
			var racers []pending
			servers := []*client{c, w.serve()}
			for i := range 6 {
				by := []args{{"continue_task": first.TaskID}, {"conversation_id": first.ConversationID}}[i/3]
				racers = append(racers, servers[i%2].begin("general_task", by, args{"prompt": "@secretly " + forever, "background": true}))
			}
			started := 0
			for i, p := range racers {
				if r := servers[i%2].result(p); !r.isError {
					started++
				} else {
					contains(t, "the refusal", r.text, "still running")
				}
			}
			same(t, "turns that started", started, 1)
		})
	}
}

func TestAConversationThatAgyForgotIsStopped(t *testing.T) {
	w, c := agyWorld(t)
	first := c.work("@write one 1")
	must(t, os.Remove(w.dir+"/.gemini/conversation-"+first.ConversationID))
	again := args{"continue_task": first.TaskID}
	lost := c.run("@secretly "+forever, again)
	ended(t, lost, task.Error, task.ConversationLost)
	same(t, "files_touched", lost.FilesTouched, paths("one"))
	w.write(lost.TranscriptFile, "") // or the agent would be told to wait for ever again
	fresh := c.run("the whole brief", again)
	ended(t, fresh, task.Success, task.Completed)
	contains(t, "warnings", lines(fresh.Warnings), "conversation is lost")
}

func TestTheCallThatADenialSuggestsCarriesOn(t *testing.T) {
	takesLong(t)
	t.Parallel()
	for version, grants := range map[string]string{"new": `"allow_commands":["git add","seq"]`, "old": `"auto_approve":true`} {
		t.Run(version, func(t *testing.T) {
			_, c := agyWorld(t, "STANDIN="+version)
			allowed := map[string]args{"new": {"allow_commands": []string{"seq"}}}[version]
			denied := c.run("@write before 1\n@say Now the check.\n@insist touch ran && git add ran\n@write after 2", isolated, allowed)
			ended(t, denied, task.Error, task.Denied)
			same(t, "files_touched", denied.FilesTouched, paths("before"))
			same(t, "denied_actions", fmt.Sprint(len(denied.DeniedActions), denied.DeniedActions[0].Target), "1touch ran && git add ran")
			contains(t, "resume_hint", denied.ResumeHint, "call general_task with", grants)

			var suggested args
			_, arguments, _ := strings.Cut(denied.ResumeHint, " with ")
			must(t, json.Unmarshal([]byte(arguments), &suggested))
			done := call[task.Result](c, "general_task", suggested)
			ended(t, done, task.Success, task.Completed)
			same(t, "files_touched", done.FilesTouched, paths("after", "before", "ran"))
		})
	}
}

func TestLandingAdvancesTheBaseBetweenTurns(t *testing.T) {
	takesLong(t)
	t.Parallel()
	for _, strategy := range []string{"squash", "apply"} {
		t.Run(strategy, func(t *testing.T) {
			w := newWorld(t)
			c, how := w.serve(), args{"strategy": strategy}
			first := c.work("echo 1 >edited; echo 1 >deleted; echo 1 >forced.log; git add -f .; git commit -qm one")
			again := args{"continue_task": first.TaskID}
			same(t, "after a turn that did nothing", c.run("true", again).Review, task.Pending)
			c.land(first.TaskID, how)

			second := c.run("echo 2 >edited; rm deleted; echo 2 >forced.log; git log -1 --format=%s", again)
			same(t, "the second turn", fmt.Sprint(second.Cwd == first.Cwd, second.Review, second.FilesTouched, second.Response), "truepending[deleted edited forced.log]one")
			c.land(first.TaskID, how)
			same(t, "the files", w.sh("cat edited forced.log; ls"), "2\n2\ndocs\nedited\nforced.log\nsrc")
			same(t, "after another idle turn", c.run("true", again).Review, task.Merged)
		})
	}
}

func TestAcceptanceInstructionsAndContextReachThePrompt(t *testing.T) {
	w, c := agyWorld(t)
	w.write("utf16.txt", "\xff\xfeh\x00i\x00")
	r := c.work("@write src/b.txt by the agent", args{
		"acceptance": []string{"It builds.", "It is tested."}, "instructions": "No new dependencies.", "context_files": []string{"src/b.txt", "utf16.txt"},
	})
	contains(t, "the prompt", w.lastAgyCall().Prompt, "- It builds.\n- It is tested.", "No new dependencies.", "b.txt\">\nb\n</file>", "utf16.txt\">\nhi\n</file>")
	c.run("more", args{"continue_task": r.TaskID, "context_files": []string{"src/b.txt"}})
	contains(t, "the next prompt", w.lastAgyCall().Prompt, "\nby the agent\n")
	lacks(t, "the next prompt", w.lastAgyCall().Prompt, "It builds.")
}

func TestStructuredOutputIsHeldToItsSchema(t *testing.T) {
	_, c := agyWorld(t)
	schema := args{"output_schema": args{"type": "object", "required": []string{"ok"}, "properties": args{"ok": args{"type": "boolean"}}}}
	for prompt, want := range map[string]string{
		"@output {\"ok\":true}\n@mute":          `{"ok":true}`,
		"@say Here: ```json {\"ok\":false} ```": `{"ok":false}`,
		"@output {\"ok\":\"yes\"}":              "",
		"@say I forgot.":                        "",
	} {
		r := c.run(prompt, schema)
		same(t, prompt, string(r.StructuredOutput), want)
		same(t, "invalid_output", r.FinishedReason == task.InvalidOutput, want == "")
	}
	same(t, "from a command", string(c.run(`echo '{"ok": true}'`, schema, args{"backend": "sh"}).StructuredOutput), `{"ok":true}`)
}

func TestABriefThatNeverArrivedIsSentAgain(t *testing.T) {
	w, c := agyWorld(t)
	first := w.with("STANDIN=signed-out").serve().run("@write asked-for 1", isolated)
	ended(t, first, task.Error, task.Auth)
	same(t, "files_touched", c.run("Carry on.", args{"continue_task": first.TaskID}).FilesTouched, paths("asked-for"))
	c.run("And again.", args{"continue_task": first.TaskID})
	lacks(t, "the prompt once there is a conversation", w.lastAgyCall().Prompt, "asked-for")
}

func TestAQuestionGainsNoPermissionAndFinishesNoWork(t *testing.T) {
	w, c := agyWorld(t)
	first := c.run("@write half 1\n@quota", isolated, args{"allow_commands": []string{"sed"}, "auto_approve": true, "effort": "high"})
	again := args{"continue_task": first.TaskID}
	ended(t, call[task.Result](c, "explore_task", again, args{"prompt": "What did you do?", "model": "swift-2-low"}), task.Success, task.Completed)
	lacks(t, "the question's flags", lines(w.lastAgyCall().Args)+w.lastAgyCall().Settings, "command(sed)", "--dangerously")
	w.refusesMerge(c, first.TaskID, nil, task.RefusedUnfinished)
	c.run("Finish it.", again)
	contains(t, "the next edit's flags", lines(w.lastAgyCall().Args), "--dangerously")
	c.run("And more.", again, args{"auto_approve": false})
	contains(t, "the last edit's rules", w.lastAgyCall().Settings, "command(sed)")
	c.land(first.TaskID)
}

func TestTurnsInPlaceAddUpWithoutTheUsersEdits(t *testing.T) {
	w := newWorld(t)
	c := w.serve()
	first := c.run("echo 1 >stray", args{"edit_scope": []string{"src"}})
	w.write("the-users", "between turns\n")
	second := c.run("echo 2 >src/new", args{"continue_task": first.TaskID})
	same(t, "the audit", fmt.Sprint(second.FilesTouched, second.ScopeViolations), "[src/new stray] [stray]")
	same(t, "changes", fmt.Sprint(c.diff(first.TaskID).ChangesCount, c.diff(first.TaskID, args{"turn": 2}).ChangesCount), "2 1")
}
