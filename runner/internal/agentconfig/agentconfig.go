// Package agentconfig finds the files by which a repository can make an agent run programs: hooks, MCP
// servers, plugins and the like. It only reads, and may import config and text.
package agentconfig

import (
	"bytes"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"
	"github.com/pelletier/go-toml/v2"

	"github.com/coppice/coppice/runner/internal/config"
	"github.com/coppice/coppice/runner/task"
	"github.com/coppice/coppice/runner/text"
)

// An Agent is a program that reads such files.
type Agent string

// The agents whose files are known. AnyAgent stands for one that may read all of them.
const (
	Agy      Agent = "agy"
	Claude   Agent = "claude"
	Codex    Agent = "codex"
	Gemini   Agent = "gemini"
	OpenCode Agent = "opencode"
	AnyAgent Agent = ""
)

// A source is one kind of file.
type source struct {
	agent Agent
	glob  string
	// harmless are the top-level keys that run nothing. Every other key counts, known or not.
	harmless string
}

// markdown stops at a depth, since ** could follow links for ever.
const markdown = "{,*/,*/*/,*/*/*/,*/*/*/*/}*.md"

var sources = []source{
	{Agy, "[._]{agent,agents}/{hooks,mcp_config,plugins}.json", ""},
	{Agy, "[._]{agent,agents}/plugins/*/*.json", ""},
	{Agy, "[._]{agent,agents}/agents/" + markdown, ""},
	{Claude, ".claude/settings{,.local}.json",
		"$schema permissions model effortLevel outputStyle language attribution includeCoAuthoredBy"},
	{Claude, ".mcp.json", ""},
	{Claude, ".claude/{agents,commands,skills}/" + markdown, ""},
	{Claude, ".claude/skills/*/{.claude-plugin,hooks}/*.json", ""},
	{Codex, ".codex/config.toml", "model model_reasoning_effort model_verbosity personality"},
	{Codex, ".codex/{hooks.json,rules/*.rules}", ""},
	{Gemini, ".gemini/settings.json", "$schema context model ui output"},
	{Gemini, "{,.gemini/}.env", ""},
	{OpenCode, "{,.opencode/}opencode.{json,jsonc}",
		"$schema model small_model instructions share autoupdate theme watcher"},
	{OpenCode, ".opencode/{agent,agents,mode,modes}/" + markdown, ""},
	{OpenCode, ".opencode/{plugin,plugins,tool,tools}/{*,*/*}", ""},
}

// A File can make an agent run a program.
type File struct {
	Agent Agent
	// Path is from the repository's root, with slashes.
	Path string
	// Keys are the settings in it that are not known to be harmless.
	Keys []string
	// Digest identifies the content, whatever its line endings.
	Digest  string
	Trusted bool
}

// A Set is the files that an agent would find from one folder.
type Set struct {
	Files []File
	// TrustIn is the folder in which the user runs coppice trust to trust them.
	TrustIn string
}

// Find looks in dir and the folders above it, up to root. The home folder's files are the
// user's own, even if it is a repository.
func Find(root, dir string) Set {
	set := Set{TrustIn: dir}
	for _, folder := range Folders(root, dir) {
		if folder == config.Resolve(config.ExpandHome("~")) {
			continue
		}
		for _, s := range sources {
			names, _ := doublestar.Glob(os.DirFS(folder), s.glob, doublestar.WithFilesOnly())
			for _, name := range names {
				if file, runs := s.read(root, filepath.Join(folder, name)); runs {
					set.Files = append(set.Files, file)
				}
			}
		}
	}
	return set
}

// Folders lists root, dir and the folders between them, from the top.
func Folders(root, dir string) []string {
	if _, inside := config.Within(root, dir); !inside || dir == root {
		return []string{dir}
	}
	return append(Folders(root, filepath.Dir(dir)), dir)
}

// Instructions returns, for each of Folders, the first of the named files that it has. A link
// that leads out of the repository is left out.
func Instructions(root, dir string, names ...string) (paths []string) {
	for _, folder := range Folders(root, dir) {
		for _, name := range names {
			path := filepath.Join(folder, name)
			_, inside := config.Within(root, config.Resolve(path))
			if info, err := os.Stat(path); err == nil && info.Mode().IsRegular() && inside {
				paths = append(paths, path)
				break
			}
		}
	}
	return paths
}

// runsInMarkdown finds hooks, servers and permissions in front matter, and commands that run as a prompt is built.
var runsInMarkdown = text.Pattern("(?m)^\\W*(?:hooks|mcp_?[sS]ervers|permission)\\W*:|(?:^|\\s)!`|^```!")

// runsInDotEnv finds the variables by which a shell, Node, git, ripgrep or the Gemini CLI would
// load or run a file, or send the user's key elsewhere. Other variables are harmless.
var runsInDotEnv = text.Pattern(`(?m)(?:^|[\r\p{Zl}\p{Zp}])[^\w#]*(?:export\W+)?(` +
	`(?:BASH|LD|DYLD|GIT|XDG|RIPGREP|OPENSSL|GCONV|GEMINI|CODE_ASSIST)_\w+|BASHOPTS|SHELLOPTS|SHELL|PS4|` +
	`NODE_(?:OPTIONS|PATH|EXTRA_CA_CERTS|TLS_\w+)|SANDBOX_(?:FLAGS|MOUNTS|ENV)|` +
	`GOOGLE_\w+_BASE_URL|(?i:(?:https?|all)_proxy))\b`)

func variablesThatRun(dotEnv []byte) (names []string) {
	for _, match := range runsInDotEnv().FindAllSubmatch(dotEnv, -1) {
		if name := string(match[1]); name != "GEMINI_API_KEY" && name != "GEMINI_MODEL" {
			names = append(names, name)
		}
	}
	return names
}

func (s source) read(root, path string) (file File, runs bool) {
	if info, err := os.Stat(path); err != nil || !info.Mode().IsRegular() {
		return file, false
	}
	content, err := config.ReadText(path)
	if err != nil || len(bytes.TrimSpace(content)) == 0 {
		return file, false // the agent has nothing to read either
	}
	relative, _ := filepath.Rel(root, path)
	file = File{Agent: s.agent, Path: filepath.ToSlash(relative), Digest: fmt.Sprintf("%x", sha256.Sum256(content))}
	switch filepath.Ext(path) {
	case ".md":
		return file, runsInMarkdown().Match(content)
	case ".env":
		file.Keys = variablesThatRun(content)
		return file, len(file.Keys) > 0
	}
	keys, parsed := keysSet(path, content)
	file.Keys = slices.DeleteFunc(keys, func(key string) bool { return slices.Contains(strings.Fields(s.harmless), key) })
	return file, !parsed || len(file.Keys) > 0
}

// keysSet returns the top-level keys of a JSON or TOML file that have a value.
func keysSet(path string, content []byte) (keys []string, parsed bool) {
	switch filepath.Ext(path) {
	case ".toml":
		var settings map[string]any
		err := toml.Unmarshal(content, &settings)
		return slices.Sorted(maps.Keys(settings)), err == nil
	case ".json", ".jsonc":
		var settings map[string]json.RawMessage
		err := config.DecodeJSON(content, &settings)
		maps.DeleteFunc(settings,
			func(_ string, value json.RawMessage) bool { return string(value) == "{}" || string(value) == "[]" })
		return slices.Sorted(maps.Keys(settings)), err == nil
	}
	return nil, false
}

// For returns the files that one agent reads.
func (s Set) For(agent Agent) Set {
	return s.Where(func(f File) bool { return agent == AnyAgent || f.Agent == agent })
}

// Where returns the files for which keep is true.
func (s Set) Where(keep func(File) bool) Set {
	s.Files = slices.DeleteFunc(slices.Clone(s.Files), func(f File) bool { return !keep(f) })
	return s
}

// Untrusted returns the paths of the files that the user has not trusted as they now are.
func (s Set) Untrusted() (paths []string) {
	for _, f := range s.Files {
		if !f.Trusted {
			paths = append(paths, f.Path)
		}
	}
	return paths
}

// Refusal is the error for an agent that cannot be kept from loading untrusted files. It is nil if there are none.
func (s Set) Refusal(backend string) error {
	if len(s.Untrusted()) == 0 {
		return nil
	}
	return task.Refuse(task.RefusedFailed,
		"%s would run what this repository sets up in %s, and has no switch to turn that off; %s",
		backend, text.Some(s.Untrusted()), s.remedy())
}

// Warnings are for an agent that was kept from loading untrusted files.
func (s Set) Warnings(backend string) []string {
	if len(s.Untrusted()) == 0 {
		return nil
	}
	return []string{fmt.Sprintf(
		"%s ran without this repository's settings, hooks and MCP servers, because of %s; to use them, %s",
		backend, text.Some(s.Untrusted()), s.remedy())}
}

func (s Set) remedy() string { return "the user must read that and run coppice trust in " + s.TrustIn }
