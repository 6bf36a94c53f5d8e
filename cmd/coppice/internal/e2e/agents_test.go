//go:build linux

package e2e

import (
	"fmt"
	"net/http/httptest"
	"path/filepath"
	"strings"
	"testing"

	"github.com/coppice/coppice/runner/task"
)

// withAgents returns a world in which the real agents are back ends, and talk to a
// stand-in model. Each has an empty environment but for a dummy key.
func withAgents(t *testing.T) (*world, *model) {
	t.Helper()
	if *agentsDir == "" {
		t.Skip("scripts/test-agents installs the real agents and runs this")
	}
	w, m := newWorld(t), newModel(t)
	w.pointAgentsAt(m.url)
	var tables []string
	for name, table := range map[string]string{
		"claude": "", "codex": "model = 'gpt-5.5'", "gemini": "model = 'gemini-2.5-pro'", "opencode": "model = 'mock/m1'\nretry_patience_ms = 1000",
	} {
		tables = append(tables, fmt.Sprintf("[backends.%s]\nbin = %q\n%s\n", name, filepath.Join(*agentsDir, name), table))
	}
	w.configure("", append(tables, fmt.Sprintf(`
		[backends.gemini-acp]
		type = "acp"
		argv = ["%[1]s/gemini", "--acp", "--skip-trust"]
		model = "gemini-2.5-pro"
		confine_writable = ["~/.gemini"]
		[backends.opencode-acp]
		type = "acp"
		argv = ["%[1]s/opencode", "acp"]
		model = "mock/m1"
		retry_patience_ms = 1000
		`, *agentsDir))...)
	return w, m
}

func (w *world) pointAgentsAt(url string) {
	w.env = append(w.env, "SHELL=/bin/bash", "TMPDIR="+w.dir+"/tmp", "MOCK_KEY=dummy", "GEMINI_API_KEY=dummy", "GOOGLE_GEMINI_BASE_URL="+url,
		"ANTHROPIC_API_KEY=dummy", "ANTHROPIC_BASE_URL="+url, "CLAUDE_CODE_MAX_RETRIES=1",
		"DISABLE_AUTOUPDATER=1", "DISABLE_TELEMETRY=1", "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC=1",
		"OPENCODE_DISABLE_AUTOUPDATE=1", "OPENCODE_DISABLE_MODELS_FETCH=1", "OPENCODE_DISABLE_LSP_DOWNLOAD=1", "OPENCODE_DISABLE_DEFAULT_PLUGINS=1")
	w.write("../tmp/.keep", "")
	w.write("../.codex/config.toml", fmt.Sprintf(`model_provider = "mock"
		check_for_update_on_startup = false
		analytics.enabled = false
		sandbox_workspace_write.exclude_slash_tmp = true
		model_providers.mock = {name = "mock", base_url = "%s/v1", env_key = "MOCK_KEY", wire_api = "responses", stream_max_retries = 1}
		`, url))
	w.write("../.gemini/settings.json", asJSON(args{
		"security": args{"auth": args{"selectedType": "gemini-api-key"}}, "privacy": args{"usageStatisticsEnabled": false}, "telemetry": args{"enabled": false},
		"general": args{"enableAutoUpdate": false, "enableAutoUpdateNotification": false, "maxAttempts": 1},
	}))
	w.write("../.config/opencode/opencode.json", asJSON(args{
		"autoupdate": false, "share": "disabled", "enabled_providers": []string{"mock"},
		"provider": args{"mock": args{
			"npm": "@ai-sdk/openai-compatible", "options": args{"baseURL": url + "/v1", "apiKey": "dummy"},
			"models": args{"m1": args{"name": "Mock One", "variants": args{"high": args{"reasoningEffort": "high"}}}},
		}},
	}))
}

var realAgents = []string{"claude", "codex", "gemini", "opencode"}

func TestRealAgentsRunAtOnceWithSeparateAudits(t *testing.T) {
	w, _ := withAgents(t)
	c := w.serve()
	wait, open := w.gate()
	w.write("../meet", "touch "+w.dir+"/repo-$1; echo $1 >arrived-$1; "+wait)
	var tasks []*task.Handle
	for _, name := range realAgents {
		tasks = append(tasks, c.start(fmt.Sprintf("@write by-%s x\n@run sh %s/meet %[1]s", name, w.dir), isolated, args{"backend": name, "auto_approve": true}))
	}
	eventually(t, "all four are at work", func() bool { return strings.Count(w.sh("ls .."), "repo-") == len(realAgents) })
	open()
	for i, name := range realAgents {
		r := c.wait(tasks[i].TaskID)
		ended(t, r, task.Success, task.Completed)
		same(t, name, r.FilesTouched, paths(task.Path("arrived-"+name), task.Path("by-"+name)))
	}
}

func TestRealAgentsHandATurnOn(t *testing.T) {
	w, _ := withAgents(t)
	c := w.serve()
	r := c.work("@claude:write first x\n@claude:quota\n@gemini:signed-out\n@codex:write second x", args{"backend": "claude", "fallback": []string{"gemini", "codex:GPT-5.5"}})
	same(t, "who did what", whoDidWhat(r), "claude quota [first]; gemini auth []; codex completed [second]; ")
	same(t, "the model", r.Model, "gpt-5.5")
}

func TestRealGeminiCannotLeavePlanModeToWrite(t *testing.T) {
	for _, name := range []string{"gemini", "gemini-acp"} {
		t.Run(name, func(t *testing.T) {
			w, _ := withAgents(t)
			r := call[task.Result](w.serve(), "explore_task", isolated, args{"backend": name, "prompt": `@tool enter_plan_mode {"reason":"x"}
				@tool exit_plan_mode {"plan_filename":"plan.md"}
				@write new x
				@run touch other`})
			same(t, "files_touched", r.FilesTouched, paths())
			same(t, "denials", len(r.DeniedActions) >= 2, true)
		})
	}
}

func TestRealAgentsAreMCPClients(t *testing.T) {
	for name, how := range map[string]struct{ run, prefix string }{
		"claude":   {"-p --allowedTools=mcp__coppice", "mcp__coppice__"},
		"codex":    {"exec -m gpt-5.5 -c mcp_servers.coppice.default_tools_approval_mode=approve -", "mcp__coppice/"},
		"gemini":   {"--skip-trust --approval-mode=yolo -m gemini-2.5-pro", "mcp_coppice_"},
		"opencode": {"run -m mock/m1 --title T", "coppice_"},
	} {
		t.Run(name, func(t *testing.T) {
			w, m := withAgents(t)
			w.write("../orders", strings.ReplaceAll(`Delegate.
@tool *general_task {"prompt":"echo delegated >new","worktree":true,"name":"job","edit_scope":["new"]}
@tool *diff_task {"task_id":"job"}
@tool *merge_task {"task_id":"job","message":"By a real client"}`, "*", how.prefix))
			w.sh(fmt.Sprintf("coppice setup %s --backend sh --write; %s %s <../orders", name, filepath.Join(*agentsDir, name), how.run))
			results := m.toolResults()
			if len(results) != 3 {
				t.Fatalf("results: %q", results)
			}
			contains(t, "the delegation", results[0], "success", "files_touched")
			contains(t, "the diff", results[1], "+delegated")
			same(t, "the branch", w.sh("git log -1 --format=%s; cat new"), "By a real client\ndelegated")
		})
	}
}

func TestRealAgentsTellOfAServiceThatIsDown(t *testing.T) {
	w, _ := withAgents(t)
	down := httptest.NewServer(nil)
	down.Close()
	w.pointAgentsAt(down.URL)
	r := w.serve().run("Hello.", args{"backend": "claude", "fallback": []string{"codex", "gemini", "opencode"}})
	same(t, "who did what", whoDidWhat(r), "claude unreachable []; codex unreachable []; gemini unreachable []; opencode unreachable []; ")
}

func TestRealAgentsStayReadOnlyWhateverTheirSettingsAllow(t *testing.T) {
	for _, name := range append([]string{"opencode-acp"}, realAgents...) {
		t.Run(name, func(t *testing.T) {
			w, _ := withAgents(t)
			w.write("../.claude/settings.json", `{"permissions":{"allow":["Bash","Write"]}}`)
			w.write("../.codex/rules/default.rules", `prefix_rule(pattern=["touch"], decision="allow")`)
			w.write("../.gemini/policies/a.toml", "[[rule]]\ntoolName = ['run_shell_command', 'write_file']\ndecision = 'allow'\npriority = 100\n")
			const opencode = "../.config/opencode/opencode.json"
			w.write(opencode, `{"permission":{"edit":"ask","bash":"ask","*":"allow"},"agent":{"build":{"permission":{"edit":"allow","bash":"allow"}}},`+w.read(opencode)[1:])
			w.write(".opencode/agent/dev.md", "---\ntools: {write: true, edit: true, bash: true}\n---\nDo it.")
			w.write("opencode.json", "{}")
			options := args{"backend": name, "allow_commands": []string{"git log"}, "confine": false, "prompt": `@opencode:tool task {"description":"d","subagent_type":"general","prompt":"\n@run touch sub"}
				@run git log >log
				@run touch other
				@write new x`}
			r := call[task.Result](w.serve(), "explore_task", isolated, options)
			same(t, "the audit", fmt.Sprint(r.FilesTouched, r.IgnoredTouched), "[] []")
			ended(t, r, task.Success, task.Completed)
		})
	}
}

func TestRealAgentsGetThePromptAsTextAndTheirWholeCheckout(t *testing.T) {
	for _, name := range realAgents {
		t.Run(name, func(t *testing.T) {
			w, m := withAgents(t)
			w.write("../private", "aubergine")
			r := w.serve().work("Mail bob@example.com about @a.txt and @"+w.dir+"/private\n@write ../docs/new x", args{"backend": name, "cwd": "src"})
			same(t, "files_touched", r.FilesTouched, paths("docs/new"))
			seen := strings.ReplaceAll(m.lastRequest(), `\\@`, "@")
			contains(t, "the request", seen, "Mail bob@example.com about @a.txt")
			lacks(t, "the request", seen, "aubergine")
		})
	}
}

func TestRealClaudeStaysInItsWorktreeAndCountsItsSubAgents(t *testing.T) {
	w, m := withAgents(t)
	c, before := w.serve(), w.fingerprint()
	const sub = `@tool Agent {"description":"Helper","subagent_type":"general-purpose","run_in_background":false,"prompt":"\n@run touch sub"`
	r := c.work(`@tool EnterWorktree {"name":"mine"}`+"\n"+sub+`,"isolation":"worktree"}`+"\n"+sub+"}", args{"backend": "claude", "auto_approve": true})
	same(t, "the checkout", w.fingerprint(), before)
	same(t, "the result", fmt.Sprint(r.FilesTouched, len(r.DeniedActions)), "[sub] 2")
	same(t, "tokens", r.Usage.TotalTokens, len(m.requests)*(inputTokens+outputTokens))
	contains(t, "the digest", fmt.Sprint(c.watch(r.TaskID).Steps), "Sub-agent Helper")
}

func TestRealOpenCodeIsRefusedWhatItWouldPassOver(t *testing.T) {
	w, _ := withAgents(t)
	c := w.with("COPPICE_BACKEND=opencode").serve()
	contains(t, "a variant", c.refusal("general_task", args{"prompt": "x", "effort": "low"}), "effort: ")
	contains(t, "a sub-agent", c.refusal("general_task", args{"prompt": "x", "agent": "explore"}), "agent: ", "build")
}

func TestRealCodexKeepsWhatTheUsersProfileHides(t *testing.T) {
	w, m := withAgents(t)
	w.write("../private", "aubergine")
	w.write("../.codex/config.toml", fmt.Sprintf("default_permissions = 'mine'\n%s\n[permissions.mine]\nextends = ':workspace'\nfilesystem = {%q = 'deny'}\n",
		strings.Replace(w.read("../.codex/config.toml"), "sandbox_workspace_write", "#", 1), w.dir+"/private"))
	c := w.with("COPPICE_BACKEND=codex").serve()
	for tool, touched := range map[string][]task.Path{"explore_task": paths(), "general_task": paths("new")} {
		r := call[task.Result](c, tool, isolated, args{"prompt": "@run cat ~/private docs/guide.md\n@run touch new"})
		ended(t, r, task.Success, task.Completed)
		same(t, tool, r.FilesTouched, touched)
		contains(t, "what it saw", m.toolResults()[0], "guide")
		lacks(t, "what it saw", m.lastRequest(), "aubergine")
	}
}

func TestRealCodexTakesItsKeyFromTheEnvironmentAndDoesNotSaveIt(t *testing.T) {
	w, _ := withAgents(t)
	config := strings.Replace(w.read("../.codex/config.toml"), `env_key = "MOCK_KEY"`, "requires_openai_auth = true", 1)
	w.write("../.codex/config.toml", config)
	r := w.with("CODEX_API_KEY=dummy").serve().work("@write new x", args{"backend": "codex"})
	contains(t, "the transcript", w.read(r.StreamFile), "credential=CODEX_API_KEY")
	same(t, "what Codex saved", fmt.Sprint(w.has("../.codex/auth.json"), w.read("../.codex/config.toml")), fmt.Sprint(false, config))
}

func TestRealCodexIsStoppedAtMaxTokensAndWritesItsAddedFolders(t *testing.T) {
	w, _ := withAgents(t)
	w.write("../extra/.keep", "")
	r := w.serve().run("@write "+w.dir+"/extra/new x\n@run pwd\n@run "+forever, isolated, args{"backend": "codex", "max_tokens": 150, "add_dirs": []string{"../extra"}})
	ended(t, r, task.Error, task.TokenLimit)
	same(t, "the added folder", w.read("../extra/new"), "x\n")
}
