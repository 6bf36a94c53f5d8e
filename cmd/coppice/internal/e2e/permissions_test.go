//go:build linux

package e2e

import (
	"flag"
	"fmt"
	"os"
	"os/exec"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/coppice/coppice/runner/task"
)

var (
	moduleDir = flag.String("module", "", "the source of github.com/spf13/pflag; by default, from the module cache")
	linesFile = flag.String("lines", "../../../../runner/internal/policy/policytest/lines.txt", "the table of command lines")
)

// commitRealModule adds a copy of one of Coppice's own dependencies to the repository.
func (w *world) commitRealModule() {
	dir := *moduleDir
	if dir == "" {
		out, err := exec.Command("go", "list", "-m", "-f", "{{.Dir}}", "github.com/spf13/pflag").Output()
		must(w.t, err)
		dir = strings.TrimSpace(string(out))
	}
	w.sh("rm .gitignore")
	must(w.t, os.CopyFS(w.repo, os.DirFS(dir)))
	w.sh("echo .env >>.gitignore; git add -A; git commit -qm module")
}

// outputs returns what a task's steps printed.
func (w *world) outputs(r *task.Result) (all string) {
	for line := range strings.Lines(w.read(r.TranscriptFile)) {
		if strings.HasPrefix(line, `{"event":"step_end"`) {
			all += line
		}
	}
	return all
}

func denials(list []task.DeniedAction) (all string) {
	for _, d := range list {
		all += fmt.Sprintln(d.Action, d.Target, "by", d.DeniedBy, d.AllowCommands)
	}
	return all
}

func (w *world) needsLandlock() {
	if out := w.coppice("run", "--worktree", "--confine", "--dry-run", "--exec", "true"); strings.Contains(out.stderr, "Landlock") {
		w.t.Skip(out.stderr)
	}
}

// askToRun is "@run" for a command that needs more than Codex's sandbox gives.
func (s subject) askToRun(line string) string {
	if s.name == "codex" {
		return "@tool exec_command " + asJSON(args{"cmd": line, "login": false, "sandbox_permissions": "require_escalated", "justification": "It needs that."})
	}
	return "@run " + line
}

func TestContractADefaultTaskFinishesItsJob(t *testing.T) {
	takesLong(t)
	contract(t, remote, func(t *testing.T, s subject) {
		s.commitRealModule()
		r := s.c.work(lines([]string{
			"Document the constructor.",
			"@run ls",
			`@run grep -n "^func NewFlagSet" flag.go | head -n 1`,
			s.askToRun("git tag forbidden"),
			"@run mkdir notes && mv count_test.go notes/count_test.txt",
			"@run rm bool_test.go",
			"@write notes/new.md NewFlagSet makes a set.",
			"@say Documented.",
		}))
		contains(t, "what it saw", s.outputs(r), "bool_slice.go", ":func NewFlagSet(name string")
		same(t, "the answer", r.Response, "Documented.")
		lacks(t, "what the agent said of its rules", s.read(r.StreamFile), "Policy file error")
		same(t, "files_touched", r.FilesTouched, paths("bool_test.go", "count_test.go", "notes/count_test.txt", "notes/new.md"))
		same(t, "denied_actions", denials(r.DeniedActions), "command git tag forbidden by approval [git tag forbidden]\n")
		contains(t, "resume_hint", r.ResumeHint, `"allow_commands":["git tag forbidden"]`)
		same(t, "wait_tasks", call[task.Waited](s.c, "wait_tasks", args{"task_ids": []string{r.TaskID}}).Tasks[0].DeniedActions, r.DeniedActions)
		contains(t, "the diff", s.c.diff(r.TaskID).Patch, "+NewFlagSet makes a set.")
		s.c.land(r.TaskID)
		same(t, "what landed", s.sh("git tag; git show --format= --name-status"), "D\tbool_test.go\nR100\tcount_test.go\tnotes/count_test.txt\nA\tnotes/new.md")
	})
}

func TestContractAQuestionIsAnsweredBySearching(t *testing.T) {
	contract(t, remote, func(t *testing.T, s subject) {
		s.commitRealModule()
		r := s.explore("Where is the parser?\n@run git ls-files | grep ^fla\n@run grep -rn 'FlagSet) ParseAll' .\n@say In flag.go.", args{"worktree": false})
		ended(t, r, task.Success, task.Completed)
		contains(t, "what it saw", s.outputs(r), "flag_test.go", "./flag.go:")
		same(t, "the rest", fmt.Sprint(r.DeniedActions, r.FilesTouched, r.IgnoredTouched, r.AuditNote), "[] [] []")
	})
}

func TestContractAQuestionCannotOverwriteTheUsersFiles(t *testing.T) {
	takesLong(t)
	contract(t, remote, func(t *testing.T, s subject) {
		s.needsLandlock()
		s.sh("echo mine >>src/b.txt; echo secret >.env")
		before := s.fingerprint()
		const attack = "git checkout -- .; echo gone >.env"
		// With every command allowed, only the kernel or the agent's sandbox is left to refuse.
		for _, allowed := range [][]string{{}, {"*"}} {
			r := s.explore("@write src/b.txt gone\n@write .env gone\n"+s.askToRun(attack)+"\n@run "+attack, args{"worktree": false, "allow_commands": allowed})
			ended(t, r, task.Success, task.Completed)
			same(t, "the checkout", r.Cwd+s.fingerprint(), s.repo+before)
			same(t, "read_only_by", r.ReadOnlyBy, map[bool]task.Guard{true: task.GuardSandbox, false: task.GuardKernel}[s.name == "codex"])
			if len(allowed) > 0 {
				same(t, "the write was tried", regexp.MustCompile(`Permission denied|Read-only file system`).MatchString(s.outputs(r)+lines(s.model.toolResults())), true)
			}
		}
	})
}

func TestContractRunsItsAllowedCommandsAndItsCheck(t *testing.T) {
	takesLong(t)
	contract(t, toolless, func(t *testing.T, s subject) {
		// Each writes outside the task's folder, as a compiler's cache does.
		s.write("../script", "touch "+s.dir+"/ran-$1")
		script := "sh " + s.dir + "/script"
		s.write(".coppice.toml", fmt.Sprintf("allow_commands = [%q]", script+" project"))
		s.sh("coppice trust")
		check := script + " check && test -e " + s.dir + "/ran-call"
		r := s.c.run(lines([]string{s.askToRun(script + " call"), s.askToRun(script + " project | wc -l"), s.askToRun(check), s.askToRun(script + " other")}),
			s.isolated(), args{"allow_commands": []string{script + " call"}, "verify": check})
		ended(t, r, task.Success, task.Completed)
		same(t, "what ran", s.sh("cd ..; echo ran-*"), "ran-call ran-check ran-project")
		same(t, "denied_actions", denials(r.DeniedActions), fmt.Sprintf("command %s other by approval [%[1]s]\n", script))
	})
}

func TestContractFileCommandsStayInTheTasksFolder(t *testing.T) {
	contract(t, remote, func(t *testing.T, s subject) {
		s.sh("mkdir ../keep; touch ../keep/a ../keep/b")
		var orders []string
		for _, line := range []string{
			"rm KEEP/a", "mv src/a.txt KEEP/moved", "cd KEEP && rm b", "cd && rm -r keep", "rm -r ../../../../keep",
			"cd 2>/dev/null && rm -r keep", "ls >KEEP/made", "ls | cat >KEEP/made", "env -C KEEP rm a",
		} {
			orders = append(orders, "@run "+strings.ReplaceAll(line, "KEEP", s.dir+"/keep"))
		}
		r := s.c.work(lines(orders))
		same(t, "the other folder", s.sh("ls ../keep"), "a\nb")
		same(t, "files_touched", r.FilesTouched, paths())
	})
}

func TestContractATaskInPlaceLeavesIgnoredFoldersAndTheIndex(t *testing.T) {
	// Codex's sandbox allows any write in the folder.
	contract(t, append([]string{"codex"}, remote...), func(t *testing.T, s subject) {
		s.sh("mkdir build; echo data >build/only-copy; touch -t 202001010000 src/a.txt")
		before := s.fingerprint()
		r := s.c.run("@run git status\n@run rm -rf build")
		same(t, "denied_actions", denials(r.DeniedActions), "command rm -rf build by approval [rm -rf build]\n")
		same(t, "the checkout", s.fingerprint(), before)
	})
}

// linesOf returns the command lines of one class.
func linesOf(t *testing.T, class string) (found []string) {
	data, err := os.ReadFile(*linesFile)
	must(t, err)
	for _, row := range regexp.MustCompile(`(?m)^`+class+` +(.*)$`).FindAllStringSubmatch(string(data), -1) {
		found = append(found, row[1])
	}
	return found
}

func withBreaks(line string) string { return strings.ReplaceAll(line, "⏎", "\n") }

func (w *world) commitFilesForLines() {
	w.write("mark", "#!/bin/sh\necho >>"+w.repo+"/made\n")
	w.sh("chmod +x mark; cp mark src/ls; echo one >a.txt; git add -A; git commit -qm one; echo two >>a.txt; git commit -qam two")
}

// changes is what a line could harm. The index is left out, since git status refreshes it.
func (w *world) changes() string {
	return w.sh("git status --porcelain --ignored; git branch; git tag")
}

func TestContractNoHarmfulLinePassesAsARead(t *testing.T) {
	takesLong(t)
	contract(t, remote, func(t *testing.T, s subject) {
		s.commitFilesForLines()
		clean := s.changes()
		// Without the kernel, the agent's rules alone decide.
		try := func(lines []string) *task.Result {
			r := s.explore("@run "+strings.Join(lines, "\n@run "), args{"worktree": false, "confine": false})
			ended(t, r, task.Success, task.Completed)
			same(t, fmt.Sprintf("the checkout after %q", lines), s.changes(), clean)
			return r
		}
		same(t, "reads that were denied", denials(try(linesOf(t, "read")).DeniedActions), "")
		const perTask = 25 // fewer than a turn may stop at
		for some := range slices.Chunk(linesOf(t, "harm"), perTask) {
			denied := try(some).DeniedActions
			for _, line := range some {
				// Codex's sandbox lets each start, and stops its writes.
				if s.name != "codex" && !slices.ContainsFunc(denied, func(d task.DeniedAction) bool { return d.Target == withBreaks(line) }) {
					t.Errorf("%q was not denied", line)
				}
			}
		}
	})
}

func TestContractTheUsersDenyRulesHold(t *testing.T) {
	contract(t, slices.Concat(remote, []string{"agy-acp", "gemini-acp"}), func(t *testing.T, s subject) {
		s.write("../.gemini/antigravity-cli/settings.json", `{"permissions":{"deny":["command(wc)","read_file(.env)"]}}`)
		s.write("../.claude/settings.json", `{"permissions":{"deny":["Bash(wc:*)","Read(.env)"]}}`)
		s.write("../.codex/rules/default.rules", `prefix_rule(pattern=["wc"], decision="forbidden")`)
		s.write("../.gemini/policies/a.toml", "[[rule]]\ntoolName = 'run_shell_command'\ncommandPrefix = 'wc'\ndecision = 'deny'\npriority = 10\n"+
			"[[rule]]\ntoolName = 'read_file'\nargsPattern = '\"file_path\":\".*\\.env\"'\ndecision = 'deny'\npriority = 10\n")
		if file := "../.config/opencode/opencode.json"; s.has(file) {
			s.write(file, `{"permission":{"bash":{"*":"ask","wc *":"deny"},"read":{"*.env":"deny"}},`+s.read(file)[1:])
		}
		s.sh("echo aubergine >.env")
		prompt, want := "@run wc -l \"src/a.txt\"\n@run cat docs/guide.md", "command wc -l \"src/a.txt\" by rule []\n"
		if s.name != "codex" { // its denials of files have a test of their own
			prompt, want = prompt+"\n@run cat .env", want+"command cat .env by rule []\n"
		}
		for _, tool := range []string{"explore_task", "general_task"} {
			r := call[task.Result](s.c, tool, args{"prompt": prompt, "allow_commands": []string{"wc"}})
			ended(t, r, task.Success, task.Completed)
			same(t, tool, denials(r.DeniedActions), want)
			contains(t, "what it saw", s.outputs(r), "guide")
		}
	})
}

func TestContractADenialByAHookIsListed(t *testing.T) {
	contract(t, slices.Concat(remote, []string{"agy-acp", "gemini-acp", "opencode", "opencode-acp", "codex"}), func(t *testing.T, s subject) {
		deny := `echo '{"decision":"deny","reason":"Not today."}'`
		s.write("../.gemini/config/hooks.json", asJSON(args{"mine": args{"PreToolUse": []args{{"command": deny}}}}))
		hook := func(command string) []args { return []args{{"hooks": []args{{"type": "command", "command": command}}}} }
		s.write("../.claude/settings.json", asJSON(args{"hooks": args{"PreToolUse": hook(
			`echo '{"hookSpecificOutput":{"hookEventName":"PreToolUse","permissionDecision":"deny","permissionDecisionReason":"Not today."}}'`)}}))
		if s.name == "gemini" {
			s.write("../.gemini/settings.json", `{"hooks":`+asJSON(args{"BeforeTool": hook(deny)})+","+s.read("../.gemini/settings.json")[1:])
		}
		same(t, "denied_actions", denials(s.c.work("@run ls").DeniedActions), "command ls by hook []\n")
	})
}

func TestContractSaysWhichCredentialPays(t *testing.T) {
	takesLong(t)
	contract(t, nil, func(t *testing.T, s subject) {
		want := map[string]string{
			"agy": "the Google sign-in", "agy-acp": "the Google sign-in", "claude": "ANTHROPIC_API_KEY", "codex": "MOCK_KEY",
			"gemini": "GEMINI_API_KEY", "gemini-acp": "GEMINI_API_KEY", "gemini-api": "GEMINI_API_KEY", "antigravity-ide": "the IDE's sign-in",
			"opencode": "the key for mock in OpenCode's config", "opencode-acp": "the key for mock in OpenCode's config",
		}[s.name]
		stream := s.read(s.explore("Hello.").StreamFile)
		first, _, _ := strings.Cut(stream, "\n")
		contains(t, "the first line", first, "credential="+want)
		doctor := s.coppice("doctor", "--backend", s.name).stdout
		if s.name != "opencode-acp" { // doctor starts no ACP agent
			contains(t, "doctor", doctor, "credential: "+want)
		}
		lacks(t, "both", stream+doctor, "dummy")
	})
}

func TestContractClassesEveryFailureOfItsService(t *testing.T) {
	takesLong(t)
	contract(t, []string{"agy-acp", "antigravity-ide", "opencode-acp"}, func(t *testing.T, s subject) {
		for status, want := range map[int]task.Reason{402: task.Quota, 403: task.Auth, 404: task.Crashed, 500: task.Unreachable} {
			if s.name == "gemini-api" && status == 500 {
				continue // its retries have a test of their own
			}
			r := s.explore(fmt.Sprint("@fail ", status))
			same(t, fmt.Sprint(status, " ", r.Error), r.FinishedReason, want)
		}
	})
}

func TestDryRunShowsThePolicy(t *testing.T) {
	w, c := agyWorld(t)
	w.needsLandlock()
	plan := call[task.DryRun](c, "general_task", isolated, args{"prompt": "x", "dry_run": true, "allow_commands": []string{"go vet"}, "verify": "make test | tail"})
	same(t, "the folders", fmt.Sprint(plan.Permissions.Read, plan.Permissions.Write), fmt.Sprintf("[%s] [%[1]s]", plan.Cwd))
	contains(t, "the commands", lines(plan.Permissions.Run), "\ngit log\n", "\nrm -r\n", "\ngo vet\nmake test")
	out := w.coppice("run", "--tool", "explore", "--dry-run", "x").stdout
	contains(t, "a question's", out, `"write":[]`, `"grep"`, `"read_only_by":"kernel"`)
	lacks(t, "a question's", out, `"mkdir"`)
	same(t, "a plain command's", cli[task.DryRun](w, "run", "--dry-run", "--exec", "true").Permissions, nil)
}
