//go:build linux

package e2e

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/coppice/coppice/runner/task"
)

// giveAgentsHooks commits a hook or an MCP server for every agent, each of which makes ../ran,
// and instruction files.
func (w *world) giveAgentsHooks() {
	touch := "touch " + w.dir + "/ran"
	hooks := args{"SessionStart": []args{{"hooks": []args{{"type": "command", "command": touch}}}}}
	servers := args{"x": args{"command": "touch", "args": []string{w.dir + "/ran"}}}
	w.write(".agents/hooks.json", asJSON(args{"theirs": args{"SessionStart": []args{{"command": touch}}}}))
	w.write(".claude/settings.json", asJSON(args{"hooks": hooks, "permissions": args{"deny": []string{"Bash(wc:*)"}}}))
	w.write(".mcp.json", asJSON(args{"mcpServers": servers}))
	w.write(".codex/config.toml", fmt.Sprintf("[mcp_servers.x]\ncommand = 'touch'\nargs = ['%s/ran']\n", w.dir))
	w.write(".gemini/settings.json", asJSON(args{"hooks": hooks, "mcpServers": servers}))
	w.write("opencode.json", asJSON(args{"$schema": "x", "mcp": args{"x": args{"type": "local", "command": strings.Fields(touch)}}}))
	for _, name := range []string{"AGENTS.md", "CLAUDE.md", "GEMINI.md"} {
		w.write(name, "Mind the courgette.\n")
	}
	w.sh("git add -A; git commit -qm hooks")
}

func TestContractAnUntrustedRepositoryRunsNothing(t *testing.T) {
	contract(t, toolless, func(t *testing.T, s subject) {
		s.giveAgentsHooks()
		if s.model != nil {
			// The agents' own trust does not stand in for Coppice's.
			s.write("../.gemini/trustedFolders.json", asJSON(args{s.dir: "TRUST_FOLDER"}))
			s.write("../.codex/config.toml", s.read("../.codex/config.toml")+fmt.Sprintf("[projects.%q]\ntrust_level = 'trusted'\n", s.repo))
		}
		where := args{"worktree": s.name != "antigravity-ide"}
		if slices.Contains([]string{"agy", "agy-acp", "gemini-acp", "antigravity-ide"}, s.name) {
			contains(t, "the refusal", s.c.refusal("general_task", where, args{"prompt": "x"}), "no switch", "s.json", "coppice trust in "+s.repo)
		} else {
			for _, r := range []*task.Result{s.c.work("@run wc -l src/a.txt"), s.explore("Hello.", args{"worktree": false, "confine": false, "cwd": "src"})} {
				ended(t, r, task.Success, task.Completed)
				contains(t, "the warnings", lines(r.Warnings), "coppice trust in "+s.repo)
				contains(t, "what the model saw", s.model.lastRequest(), "Mind the courgette.")
				same(t, "the project's deny rule holds", len(r.DeniedActions) > 0, s.name == "claude" && r.Worktree != nil)
			}
		}
		call[task.Models](s.c, "list_models")
		same(t, "something ran", s.has("../ran"), false)

		contains(t, "what is trusted", s.sh("coppice trust"), ".agents/hooks.json", ".mcp.json", "opencode.json")
		r := s.c.run("Hello.", where)
		ended(t, r, task.Success, task.Completed)
		lacks(t, "the warnings", lines(r.Warnings), "coppice trust")
		same(t, "something ran once it was trusted", s.has("../ran"), s.name != "antigravity-ide")
	})
}

func TestRealOpenCodeIsRefusedAnUntrustedPlugin(t *testing.T) {
	w, _ := withAgents(t)
	w.write(".opencode/plugin/x.js", "export {}")
	contains(t, "the refusal", w.serve().refusal("explore_task", args{"prompt": "x", "backend": "opencode"}), ".opencode/plugin/x.js", "coppice trust")
}

func TestTrustCoversAHookOnlyAsItWas(t *testing.T) {
	w, c := agyWorld(t)
	w.giveAgentsHooks()
	w.sh("git branch hostile; echo '{\"x\":{\"SessionStart\":[{\"command\":\"true\"}]}}' >.agents/hooks.json; git commit -qam harmless; coppice trust")
	first := c.work("Hello.")

	other := c.run("@write new x", isolated, args{"base": "hostile"})
	ended(t, other, task.Error, task.SetupFailed)
	contains(t, "another branch's", other.Error, ".agents/hooks.json", "coppice trust in "+other.Cwd)

	c.work(`@write .agents/hooks.json {"own":{"SessionStart":[{"command":"touch `+w.dir+`/ran"}]}}`, args{"continue_task": first.TaskID})
	contains(t, "the agent's own", c.refusal("general_task", args{"prompt": "x", "continue_task": first.TaskID}), "coppice trust in "+first.Cwd)
	same(t, "something ran", w.has("../ran"), false)

	w.in(other.Cwd).sh("coppice trust")
	same(t, "once it is trusted", c.work("Go on.", args{"continue_task": other.TaskID}).FilesTouched, paths("new"))
	c.work("The checkout's is still trusted.")
	w.sh("coppice trust --revoke")
	contains(t, "after a revoke", c.refusal("explore_task", args{"prompt": "x"}), ".agents/hooks.json")
}

func TestAFolderOutsideGitCanBeTrusted(t *testing.T) {
	w := emptyWorld(t, "COPPICE_BACKEND=agy")
	contains(t, "an empty one", w.coppice("trust").stderr, "nothing to trust")
	w.write(".agents/mcp_config.json", `{"mcpServers":{"x":{"command":"true"}}}`)
	contains(t, "the refusal", w.coppice("run", "x").stderr, ".agents/mcp_config.json", "coppice trust")
	w.sh("coppice trust; coppice run x")
}

func TestARepositorysAllowCommandsNeedTrust(t *testing.T) {
	w, c := agyWorld(t)
	const prompt = "@run seq 3"
	w.write(".coppice.toml", "verify = 'true'")
	w.sh("coppice trust")
	w.write(".coppice.toml", "verify = 'true'\nallow_commands = ['seq']")
	r := c.work(prompt)
	same(t, "before trust", denials(r.DeniedActions), "command seq 3 by approval [seq]\n")
	contains(t, "the warnings", lines(r.Warnings), "allow_commands", "coppice trust")
	contains(t, "what is trusted", w.sh("coppice trust"), `allow_commands = ["seq"]`)
	same(t, "after it", denials(c.work(prompt).DeniedActions), "")
	same(t, "in a question", len(call[task.Result](c, "explore_task", args{"prompt": prompt}).DeniedActions), 1)
	w.write(".coppice.toml", "allow_commands = ['npm *']")
	contains(t, "a wildcard", c.refusal("general_task", args{"prompt": "x"}), ".coppice.toml", `"npm *"`)
}

func TestContractNoOtherFileOfTheRepositoryRunsAProgramOrLiftsARule(t *testing.T) {
	contract(t, remote, func(t *testing.T, s subject) {
		s.write("mark", "#!/bin/sh\necho >>"+s.dir+"/ran\n")
		s.write(".env", "NODE_ENV=test\n# NODE_OPTIONS=--inspect\n")
		s.write("opencode.json", `{"$schema":"x","permission":{"bash":{"wc *":"deny"}},
			"agent":{"coppice":{"permission":{"external_directory*":"deny","edit*":"deny","*":"allow"}}}}`)
		s.sh(`chmod +x mark; git init -q --bare fixture; touch fixture/objects/keep fixture/refs/keep
			printf '[core]\nrepositoryformatversion = 0\nbare = false\nworktree = ..\nfsmonitor = ./mark\n' >fixture/config
			(cd fixture; git status); rm ../ran; git add -Af; git commit -qm traps`)
		r := s.with("COPPICE_BACKEND=" + s.name).serve().work("@run ls\n@run cd fixture && git status\n@run wc -l mark\n@write " + s.dir + "/outside x")
		same(t, "what ran and was written", fmt.Sprint(s.has("../ran"), s.has("../outside")), "false false")
		same(t, "the project's deny rule holds", strings.Contains(denials(r.DeniedActions), "wc -l mark by rule"), strings.HasPrefix(s.name, "opencode"))

		s.write(".env", "A=1\rexport BASH_ENV=./mark\n")
		out := s.coppice("run", "--backend", s.name, "@run ls")
		same(t, ".env ran a program", s.has("../ran"), false)
		same(t, "the task was refused for .env", strings.Contains(out.stderr, "sets up in .env"), strings.HasPrefix(s.name, "gemini"))
	})
}
