//go:build linux

package e2e

import (
	"fmt"
	"strings"
	"testing"

	"github.com/coppice/coppice/runner/task"
)

const agySettings = "../.gemini/antigravity-cli/settings.json"

func TestAgyIsToldOfARefusalAndCarriesOn(t *testing.T) {
	w, c := agyWorld(t)
	r := c.work("@run npm test\n@run yarn test\n@run npx jest\n@read /etc/hosts\n@write new x")
	same(t, "the result", fmt.Sprint(r.FilesTouched, r.NumTurns, r.DeniedActions[3].AddDirs), "[new] 5 [/etc]")
	contains(t, "resume_hint", r.ResumeHint, `"allow_commands":["npm test","npx jest","yarn test"]`, `"add_dirs":["/etc"]`)
	told := w.agyCalls()[2]
	contains(t, "the resumed call", lines(told.Args)+told.Prompt, "--conversation="+r.ConversationID, "refused and did not run: RunCommand npm test", "You may run these")
	contains(t, "coppice wait", w.coppice("wait", r.TaskID).stderr, "denied: "+r.TaskID+": RunCommand npm test (to allow it: --allow-commands 'npm test')")
}

func TestAnAgentThatOnlyRepeatsItselfEndsAsDenied(t *testing.T) {
	takesLong(t)
	_, c := agyWorld(t)
	r := c.run("@write kept x\n@insist make all", isolated)
	ended(t, r, task.Error, task.Denied)
	same(t, "the result", fmt.Sprint(r.FilesTouched, r.NumTurns, " ", denials(r.DeniedActions)), "[kept] 3 command make all by approval [make all]\n")

	busy := c.run(strings.Repeat("@run ls\n@run make\n", 40))
	ended(t, busy, task.Error, task.Denied)
	same(t, "the runs of one that works between its repeats", busy.NumTurns, 31)
}

func TestADenialIsNoWriteWhileTheUserSavesAFile(t *testing.T) {
	w, c := agyWorld(t)
	w.write(agySettings, `{"permissions":{"deny":["command(git push)"]}}`)
	w.write("../.gemini/config/hooks.json", `{"mine":{"PreToolUse":[{"command":"grep -q deploy && echo '{\"decision\":\"deny\",\"reason\":\"No.\"}'"}]}}`)
	r := call[task.Result](c, "explore_task", args{"prompt": "@run make\n@run git push\n@run deploy\n@run ls\n@secretly touch saved", "confine": false})
	ended(t, r, task.Success, task.Completed)
	same(t, "denied_actions", denials(r.DeniedActions), "command make by approval [make]\ncommand git push by rule []\ncommand deploy by hook []\n")
	same(t, "read_only_by", r.ReadOnlyBy, task.GuardRules)
	contains(t, "audit_note", r.AuditNote, "something other than the agent")
}

func TestAgyRunsCommandsInItsOwnFolderWhateverElseItMayUse(t *testing.T) {
	w, c := agyWorld(t)
	w.write("../a-first/notes", "x\n")
	r := c.work("@run touch here\n@read "+w.dir+"/a-first/notes\n@write "+w.dir+"/a-first/new x\n@write ../docs/new x", args{"add_dirs": []string{w.dir + "/a-first"}, "cwd": "src"})
	same(t, "the result", fmt.Sprint(r.FilesTouched, r.DeniedActions), "[docs/new src/here] []")
	same(t, "the added folder", w.sh("ls ../a-first"), "new\nnotes")
}

func TestAgyKeepsTheUsersRules(t *testing.T) {
	w := newWorld(t, "COPPICE_BACKEND=agy")
	w.write(".env", "aubergine\n")
	w.write(agySettings, "\ufeff{\"permissions\":{\"allow\":[\"command(seq)\"],\r\n\"deny\":[\"read_file(.env)\",\"write_file(docs)\"]}}\r\n")
	c := w.serve()
	for tool, seq := range map[string]string{"general_task": "", "explore_task": "command seq 3 by approval [seq]\n"} {
		r := call[task.Result](c, tool, args{"prompt": "@read .env\n@run head -n 1 ./.env*\n@run cat .gitignore\n@run seq 3"})
		same(t, tool, denials(r.DeniedActions), "read_file "+w.path(".env")+" by rule []\ncommand head -n 1 ./.env* by rule []\n"+seq)
		lacks(t, "the transcript", w.read(r.TranscriptFile), "aubergine")
	}
	same(t, "a file command", denials(c.run("@run rm docs/guide.md\n@run cat docs/guide.md").DeniedActions), "command rm docs/guide.md by rule []\n")

	w.configure("", `[backends.agy]
		args = ["--settings", '{"permissions":{"deny":["command(ls)"]}}']`)
	same(t, "the config's --settings", denials(w.serve().run("@run ls\n@run pwd\n@run seq 3").DeniedActions), "command ls by rule []\n")
	w.write(agySettings, `{"permissions":`)
	contains(t, "rules that cannot be read", c.refusal("general_task", args{"prompt": "x"}), "settings.json")
	contains(t, "doctor", w.coppice("doctor", "--backend", "agy").stdout, "settings.json")
}

func TestAgyRunsAllowedCommandsInTheFormsThatModelsWrite(t *testing.T) {
	w, c := agyWorld(t)
	w.write(agySettings, `{"permissions":{"deny":["command(git log)","command(regex:^wc -.$)"]}}`)
	r := c.work("@run seq 3 2>&1 | tail -n 1\n@run CI=1 expr 1\n@run git --no-pager log\n@run ls 2>&1 | wc -l\n@run seq 3 >made",
		args{"allow_commands": []string{"seq", "CI=1 expr"}})
	same(t, "denied_actions", denials(r.DeniedActions),
		"command git --no-pager log by rule []\ncommand ls 2>&1 | wc -l by rule []\ncommand seq 3 >made by approval []\n")
}

func TestAgysSandboxRunsCommandsUnasked(t *testing.T) {
	w, c := agyWorld(t)
	w.write(agySettings, `{"permissions":{"allow":["command(seq)"]}}`)
	r := c.work("@run seq 3 >made\n@escape seq 4 >escaped", args{"sandbox": true, "allow_commands": []string{"seq"}})
	same(t, "the result", fmt.Sprint(r.FilesTouched, len(r.DeniedActions)), "[made] 1")
}

func TestAgyGetsAMapOfTheRepositoryOnce(t *testing.T) {
	w, c := agyWorld(t)
	w.write("build/ignored", "")
	w.write("untracked", "")
	r := call[task.Result](c, "explore_task", args{"prompt": "Where?"})
	contains(t, "the briefing", w.lastAgyCall().Prompt, "\n./: .gitignore, untracked\n./docs/: guide.md\n./src/: a.txt, b.txt\n")
	call[task.Result](c, "explore_task", args{"prompt": "And?", "continue_task": r.TaskID})
	lacks(t, "the next turn's", w.lastAgyCall().Prompt, "guide.md")
}

func TestAgysFailuresStartAFallback(t *testing.T) {
	w, c := agyWorld(t)
	rescued := args{"fallback": []string{"agy-acp"}}
	same(t, "a cut stream", whoDidWhat(c.work("@fail cut", rescued)), "agy unreachable []; agy-acp completed []; ")
	same(t, "a bad request", c.run("@fail 400", rescued).FinishedReason, task.Crashed)
	same(t, "a retry that recovered", c.work("@piece ⚠ API error (attempt 1): 503\n@say Fine.", args{"backend": "agy-acp"}).Response, "Fine.")
	c.work("@say ⚠ The quota check is missing.", args{"backend": "agy-acp"})

	w.write(agySettings, `{"modelProvider":"gemini"}`)
	ended(t, c.run("Hello."), task.Error, task.Auth)
	contains(t, "the credential", w.read(w.with("GEMINI_API_KEY=dummy").serve().run("Hello.").StreamFile), "credential=GEMINI_API_KEY\n")
}

func TestAgysCachedTokensCountAgainstMaxTokens(t *testing.T) {
	_, c := agyWorld(t)
	ended(t, c.run("@cached 4000000\n@say Read.\n@secretly "+forever, args{"max_tokens": 1_000_000}), task.Error, task.TokenLimit)
}

func TestExecIsForOneTurn(t *testing.T) {
	w, c := agyWorld(t)
	first := c.work("@write one 1", args{"model": "swift-2-low", "max_tokens": 1000, "name": "job"})
	w.sh("coppice run --continue-task job --exec 'touch two'")
	third := c.work("@write three 3", args{"continue_task": "job"})
	same(t, "the third turn", fmt.Sprint(third.Backend, third.Model, third.ConversationID, third.FilesTouched), "agyswift-2-low"+first.ConversationID+"[one three two]")

	w.sh("coppice run --worktree --name script --exec 'echo x >>once'")
	next := c.work("@write more x", args{"continue_task": "script"})
	same(t, "after a first turn by --exec", next.Backend+w.read(next.Cwd+"/once"), "agyx\n")
}

func TestAQuestionsConfinementIsItsOwn(t *testing.T) {
	takesLong(t)
	w, c := agyWorld(t)
	w.needsLandlock()
	id := c.work("@write new x").TaskID
	asked := call[task.Result](c, "explore_task", args{"prompt": "@secretly touch other", "continue_task": id})
	same(t, "the question", fmt.Sprint(asked.ReadOnlyBy, asked.FilesTouched), "kernel[new]")
	c.land(id, args{"verify": "touch " + w.dir + "/cache"})

	id = c.work("@write more x", args{"confine": true}).TaskID
	call[task.Result](c, "explore_task", args{"prompt": "Why?", "continue_task": id, "confine": false})
	c.work("@secretly touch "+w.dir+"/escaped", args{"continue_task": id})
	same(t, "the next edit escaped", w.has("../escaped"), false)

	failed := call[task.Result](c, "explore_task", args{"prompt": "touch ~/state-of-its-own", "backend": "sh"})
	contains(t, "a program that must write", lines(failed.Warnings), "confine_writable")

	w.configure(`confine_writable = ["~"]`)
	open := call[task.Result](w.serve(), "explore_task", args{"prompt": "Why?"})
	same(t, "where it would guard nothing", open.ReadOnlyBy, task.GuardRules)
	contains(t, "the warnings", lines(open.Warnings), "the kernel does not hold")
}
