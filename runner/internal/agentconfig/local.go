package agentconfig

import (
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// localFiles are the instructions and settings that agents read in a project's folder, and that a user may keep out
// of git. Those that can run a program still need trust. None is a .env file, which the user must ask for.
var localFiles = strings.Fields(`
	AGENTS.md AGENTS.local.md AGENTS.override.md CLAUDE.md CLAUDE.local.md GEMINI.md .mcp.json opencode.json opencode.jsonc
	.claude/CLAUDE.md .claude/CLAUDE.local.md .claude/settings.json .claude/settings.local.json
	.claude/rules .claude/agents .claude/commands .claude/skills .claude/hooks
	.codex/config.toml .codex/rules .gemini/GEMINI.md .gemini/settings.json
	.opencode/opencode.json .opencode/opencode.jsonc
	.agent/rules .agent/skills .agents/rules .agents/skills`)

// LocalFiles lists the agents' instructions and settings in a folder of a checkout, from its root. It lists the files
// of a folder one by one, since git may ignore only some.
func LocalFiles(root, folder string) (paths []string) {
	entries, _ := os.ReadDir(filepath.Join(root, folder))
	for _, entry := range entries {
		for _, name := range localFiles {
			if first, _, _ := strings.Cut(name, "/"); first != entry.Name() || first != name && !entry.IsDir() {
				continue
			}
			_ = filepath.WalkDir(filepath.Join(root, folder, name), func(file string, found fs.DirEntry, err error) error {
				switch {
				case err != nil:
					return fs.SkipDir
				case found.IsDir() && (found.Name() == ".git" || found.Name() == "node_modules"):
					return fs.SkipDir
				case !found.IsDir() && found.Name() != ".git" && !strings.HasPrefix(found.Name(), ".env"):
					relative, _ := filepath.Rel(root, file)
					paths = append(paths, filepath.ToSlash(relative))
				}
				return nil
			})
		}
	}
	return paths
}

// IsLocal reports whether a path is one that LocalFiles could list, or a folder that leads to one.
func IsLocal(path string) bool {
	return slices.ContainsFunc(localFiles, func(name string) bool {
		first, _, _ := strings.Cut(name, "/")
		return strings.Contains("/"+path+"/", "/"+first+"/")
	})
}
