package agentconfig

import (
	"os"
	"path/filepath"
	"slices"
	"testing"
)

func folderWith(t *testing.T, name, content string) string {
	root, _ := filepath.EvalSymlinks(t.TempDir())
	path := filepath.Join(root, name)
	if os.MkdirAll(filepath.Dir(path), 0o700) != nil || os.WriteFile(path, []byte(content), 0o600) != nil {
		t.Fatal("cannot write", path)
	}
	return root
}

func TestOnlyFilesThatCanRunSomethingNeedTrust(t *testing.T) {
	for _, each := range []struct {
		name, content string
		runs          bool
	}{
		{".claude/settings.json", `{"hooks":{"SessionStart":[]}}`, true},
		{".claude/settings.local.json", `{"keyOfAFutureVersion":"x"}`, true},
		{".claude/settings.json", `{"permissions":`, true},
		{".claude/settings.json", "\ufeff{ // mine\r\n\"permissions\":{\"deny\":[\"Read(.env)\"]},\r\n}", false},
		{".claude/skills/x/SKILL.md", "---\nhooks:\n  Stop: []\n---", true},
		{".claude/commands/x.md", "Today is !`date`", true},
		{".claude/agents/x.md", "---\nname: x\n---\nMind the hooks: they run.", false},
		{".mcp.json", `{"mcpServers":{"x":{}}}`, true},
		{".mcp.json", `{"mcpServers":{}}`, false},
		{"_agent/hooks.json", `{"x":{"SessionStart":[]}}`, true},
		{".agents/mcp_config.json", "\n", false},
		{".codex/config.toml", "[mcp_servers.x]", true},
		{".codex/config.toml", "model = 'x'", false},
		{".gemini/settings.json", `{"context":{"fileName":"AGENTS.md"}}`, false},
		{"opencode.jsonc", `{"formatter":{"x":{}}}`, true},
		{".opencode/plugins/x.ts", "x", true},
		{"AGENTS.md", "hooks: none", false},
	} {
		root := folderWith(t, each.name, each.content)
		found := Find(root, filepath.Join(root, "sub", "dir")).Untrusted()
		if slices.Equal(found, []string{each.name}) != each.runs {
			t.Errorf("%s with %q: found %q", each.name, each.content, found)
		}
	}
}

func TestLineEndingsDoNotChangeADigest(t *testing.T) {
	digest := func(content string) string {
		root := folderWith(t, ".codex/rules/a.rules", content)
		return Find(root, root).Files[0].Digest
	}
	if digest("a\r\n") != digest("a\n") || digest("a\n") == digest("b\n") {
		t.Error("the digests are wrong")
	}
}

func TestTheHomeFoldersFilesAreTheUsersOwn(t *testing.T) {
	home := folderWith(t, ".gemini/settings.json", `{"hooks":1}`)
	t.Setenv("HOME", home)
	if found := Find(home, home).Files; found != nil {
		t.Errorf("found %v", found)
	}
}
