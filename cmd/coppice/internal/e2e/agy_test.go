//go:build unix

package e2e

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/coppice/coppice/mcp"
	"github.com/coppice/coppice/runner/task"
)

func agyWorld(t *testing.T, env ...string) (*world, *client) {
	t.Helper()
	w := newWorld(t, append(env, "COPPICE_BACKEND=agy")...)
	return w, w.serve()
}

func TestAgyRunGivesTheWholeResultAndTranscript(t *testing.T) {
	w, c := agyWorld(t)
	const prompt = "@say I will write it.\n@write hello.txt probe\n@read hello.txt\n@say Created it."
	r := c.run(prompt)
	ended(t, r, task.Success, task.Completed)
	same(t, "answer", *r.Answer, task.Answer{Response: "Created it."})
	same(t, "usage", r.Usage, task.Usage{InputTokens: 180, OutputTokens: 20, TotalTokens: 200})
	same(t, "the rest", fmt.Sprint(r.Backend, r.Cwd, r.Prompt, *r.ExitCode, r.NumTurns, r.Review), fmt.Sprint("agy", w.repo, prompt, 0, 1, task.NoReview))
	same(t, "files_touched", r.FilesTouched, paths("hello.txt"))
	same(t, "audit_note", r.AuditNote, "")
	same(t, "scope_violations", r.ScopeViolations, nil)

	stream := regexp.MustCompile(`· [\d.]+s\n$`).ReplaceAllString(w.read(r.StreamFile), "· Ns\n")
	same(t, "the stream", strings.ReplaceAll(stream, w.repo, "/repo"), `session open · cwd=/repo · permission_mode=request-review · tools=3 · credential=the Google sign-in
● user_input
● agent_response
I will write it.
  ⎿ done in 1.2s · 100 tokens
← Write /repo/hello.txt
  ⎿ done in 0.02s
→ Read /repo/hello.txt
  ⎿ 1 lines, 6 bytes · done in 0.02s
● agent_response
Created it.
  ⎿ done in 1.2s · 100 tokens
== done: status=SUCCESS · Ns
`)
	var names []string
	var receipt task.Result
	for line := range strings.Lines(w.read(r.TranscriptFile)) {
		var event struct{ Event string }
		must(t, json.Unmarshal([]byte(line), &event))
		if names = append(names, event.Event); event.Event == "result" {
			must(t, json.Unmarshal([]byte(line), &receipt))
		}
	}
	same(t, "the receipt", mcp.Present(&receipt).(*task.Result), r)
	same(t, "the first and last events", slices.Concat(names[:3], names[len(names)-4:]), strings.Fields("task_start spawn session exit audit task_end result"))

	watched := c.watch(r.TaskID)
	same(t, "step_count", watched.StepCount, 5)
	same(t, "a step", watched.Steps[3], task.Step{Kind: task.ReadStep, Label: "Read", Target: w.path("hello.txt"), DurSeconds: 0.02, Output: "1 lines, 6 bytes"})
	same(t, "usage_latest", watched.UsageLatest.TotalTokens, 100)
	w.awaitRest()
	same(t, "private files", w.sh("find "+w.state+" -path '*/records/*' -perm /077 -o -path '*/tasks*' -perm /077"), "")
}

func TestAgyGetsTheArgumentsAsFlags(t *testing.T) {
	w, c := agyWorld(t)
	r := c.run("hello", args{
		"model": " swift-2 ", "effort": "high", "agent": "--sandbox", "project": "p", "add_dirs": []string{"../docs"},
		"sandbox": true, "auto_approve": true, "mode": "auto", "max_ms": 90_000, "cwd": "src",
	})
	same(t, "auto_approve_applied", r.AutoApproveApplied, true)
	same(t, "folder", w.lastAgyCall().Dir, w.path("src"))
	flags := slices.DeleteFunc(w.lastAgyCall().Args, func(flag string) bool { return strings.HasPrefix(flag, "--settings=") })
	same(t, "flags", flags, []string{
		"--output-format=stream-json", "--agent=--sandbox", "--model=swift-2", "--effort=high", "--project=p",
		"--add-dir=" + w.path("src"), "--print-timeout=1m30s", "--sandbox", "--mode=auto",
		"--dangerously-skip-permissions", "--input-format=stream-json",
	})

	plan := call[task.DryRun](c, "general_task", isolated, args{"prompt": "hello", "dry_run": true})
	same(t, "the dry run's base", plan.BaseCommit, w.sh("git rev-parse HEAD"))
	contains(t, "the dry run's command", lines(plan.Command), filepath.Join(bin, "agy"), "--add-dir="+plan.Cwd)
	same(t, "calls: one for the help, and one for the real run", len(w.agyCalls()), 2)
	same(t, "tasks", len(c.list()), 1)
}

func TestAgyHelpIsReadAgainWhenTheBinaryChanges(t *testing.T) {
	w := newWorld(t, "COPPICE_BACKEND=agy")
	wrapper := filepath.Join(w.dir, "agy")
	c := w.with("AGY_BIN=" + wrapper).serve()
	for version, flag := range map[string]string{"old": "-p", "newer": "--input-format=stream-json"} {
		w.sh(fmt.Sprintf(`printf '#!%s/sh\nSTANDIN=%s exec agy "$@"\n' >%s; chmod +x %[3]s`, bin, version, wrapper))
		ended(t, c.run("hello"), task.Success, task.Completed)
		same(t, version+" has "+flag, slices.Contains(w.lastAgyCall().Args, flag), true)
	}
}

func TestPromptsReachAgyAsWholeText(t *testing.T) {
	t.Parallel()
	for version, size := range map[string]int{"new": 150_000, "old": 120_000} {
		t.Run(version, func(t *testing.T) {
			w, c := agyWorld(t, "STANDIN="+version)
			prompt := "a \"b\" $c\n\té世 " + strings.Repeat("0123456789", size/10)
			r := c.run(prompt)
			ended(t, r, task.Success, task.Completed)
			same(t, "the prompt arrived", strings.HasSuffix(w.lastAgyCall().Prompt, "\n"+prompt), true)
			contains(t, "warnings", lines(c.run("zero\u200bwidth").Warnings), "zero-width")
		})
	}
}

func TestExploreIsReadOnlyByDenyRules(t *testing.T) {
	w, c := agyWorld(t)
	r := call[task.Result](c, "explore_task", args{"prompt": "@write x y\n@run touch z\n@read /etc/hosts\n@say Nothing changed.", "auto_approve": true, "confine": false})
	ended(t, r, task.Success, task.Completed)
	same(t, "files_touched", r.FilesTouched, paths())
	flags := lines(w.lastAgyCall().Args) + w.lastAgyCall().Settings
	contains(t, "flags", flags, "--effort=low", `"agentMode":""`, "mcp(*)")
	lacks(t, "flags", flags, "--mode", "--dangerously")
	same(t, "denials", len(r.DeniedActions), 2)

	r = call[task.Result](c, "explore_task", args{"prompt": "@run seq 7 7", "allow_commands": []string{"seq"}})
	contains(t, "the stream", w.read(r.StreamFile), "⎿ 7")

	old := w.with("STANDIN=old", "COPPICE_HOME="+w.dir+"/other").serve()
	r = call[task.Result](old, "explore_task", args{"prompt": "look", "confine": false})
	contains(t, "an old agy's flags", lines(w.lastAgyCall().Args), "--mode=plan")
	contains(t, "its warnings", lines(r.Warnings), "update it")
	same(t, "its read_only_by", r.ReadOnlyBy, task.GuardAudit)
	contains(t, "its allow_commands", old.refusal("general_task", args{"prompt": "x", "allow_commands": []string{"ls"}}), "allow_commands: ", "--settings")
}

func TestAgyOutcomesAreTrue(t *testing.T) {
	w, c := agyWorld(t)
	for _, want := range []struct {
		prompt string
		status task.Status
		reason task.Reason
		error  string
	}{
		{"@say Half done.\n@time-out", task.Timeout, task.WallTimeout, "print timeout"},
		{"@say I will run it.\n@insist make", task.Error, task.Denied, "make"},
		{"@quota", task.QuotaError, task.Quota, "Resets in 4h2m"},
		{"@mute", task.Error, task.EmptyAnswer, "without an answer"},
		{"@say Nearly.\n@secretly kill -9 $PPID", task.Error, task.Crashed, "signal: killed"},
	} {
		r := c.run(want.prompt)
		ended(t, r, want.status, want.reason)
		contains(t, "error", r.Error, want.error)
		same(t, "has a quota_note", r.QuotaNote != "", want.reason == task.Quota)
		same(t, "exit_code is null", r.ExitCode == nil, want.reason == task.Crashed)
		contains(t, "the stream", w.read(r.StreamFile), "== done: status="+strings.ToUpper(string(want.status)))
	}
}

func TestAnEffortThatNobodyAskedForGivesWay(t *testing.T) {
	w, c := agyWorld(t)
	ended(t, c.run("hello", args{"model": "plain-1"}), task.Success, task.Completed)
	lacks(t, "flags", lines(w.lastAgyCall().Args), "--effort")
	asked := c.run("hello", args{"model": "plain-1", "effort": "high"})
	ended(t, asked, task.Error, task.Crashed)
	contains(t, "error", asked.Error, "--effort is not supported")
}

func TestAMissingOrSignedOutAgySaysWhatToDo(t *testing.T) {
	w, c := agyWorld(t, "STANDIN=signed-out")
	r := c.run("hello")
	ended(t, r, task.Error, task.Auth)
	contains(t, "error", r.Error, "Run agy in a terminal to sign in")
	contains(t, "list_models", c.refusal("list_models"), "sign in")

	missing := w.with("AGY_BIN=" + w.dir + "/nowhere").serve()
	for _, why := range []string{missing.refusal("general_task", args{"prompt": "hello"}), missing.refusal("list_agents")} {
		contains(t, "error", why, "not found", "AGY_BIN", "one of: sh")
	}
}

func TestListings(t *testing.T) {
	w, c := agyWorld(t)
	models := call[task.Models](c, "list_models")
	same(t, "model_ids", models.ModelIDs, []string{"swift-2-high", "swift-2-low", "plain-1"})
	same(t, "coppice models", w.coppice("models").stdout, models.Models+"\n")
	same(t, "agents", call[task.Agents](c, "list_agents").Agents, "reviewer")
	same(t, "coppice agents", w.coppice("agents").stdout, "reviewer\n")
}

func TestRecordingsOfTheRealAgy(t *testing.T) {
	dir := os.Getenv("COPPICE_AGY_CAPTURES")
	if dir == "" {
		t.Skip("set COPPICE_AGY_CAPTURES to a folder of recorded agy output")
	}
	w, c := agyWorld(t)
	replay := func(name string, exit int, reason task.Reason, more ...args) *task.Result {
		t.Helper()
		prompt := fmt.Sprintf("@replay %d %s/%s.ndjson", exit, dir, name)
		if stderr := filepath.Join(dir, name+".stderr.txt"); w.has(stderr) {
			prompt += " " + stderr
		}
		r := c.run(prompt, more...)
		ended(t, r, reason.Status(), reason)
		return r
	}
	same(t, "plain", replay("success-plain-1.1.15", 0, task.Completed).Response, "OK")
	schema := args{"output_schema": args{"type": "object", "required": []string{"ok"}}}
	same(t, "schema", string(replay("success-json-schema-1.1.15", 0, task.Completed, schema).StructuredOutput), `{"ok":true}`)
	edit := replay("success-edit-1.2", 0, task.Completed)
	same(t, "edit", fmt.Sprintf("%s %d", edit.Response, edit.Usage.TotalTokens), "done. 47552")
	same(t, "subagents", c.watch(replay("success-subagents-1.2", 0, task.Completed).TaskID).StepCount, 7)
	same(t, "background", strings.HasPrefix(replay("success-background-task-1.3", 0, task.Completed).Response, "The background"), true)
	contains(t, "bad model", replay("error-bad-model-1.2", 1, task.Crashed).Error, "does-not-exist is not recognized")
	for _, exit := range []int{0, 1, 3} {
		contains(t, "503", replay("error-503-1.2", exit, task.Unreachable).Error, "code 503")
	}
	replay("error-signed-out-1.3", 1, task.Auth)
	denied := replay("denied-shell-after-write-1.3", 0, task.Denied).DeniedActions
	same(t, "denied", fmt.Sprint(len(denied), denied[0].Target), "1echo probe-shell")
	replay("interrupted-sigterm-1.3", 1, task.Crashed)
	replay("resume-unknown-id-1.3", 0, task.ConversationLost, args{"conversation_id": "00000000-1111-2222-3333-444444444444"})

	w.sh(fmt.Sprintf(`printf '#!%s/sh\ncat %s/models-1.1.14.txt\n' >../lister; chmod +x ../lister`, bin, dir))
	ids := call[task.Models](w.with("AGY_BIN="+w.dir+"/lister").serve(), "list_models").ModelIDs
	same(t, "models", fmt.Sprintf("%d %s", len(ids), ids[0]), "6 gemini-3.7-flash-high")
}
