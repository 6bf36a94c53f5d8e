package checkline

import (
	"encoding/json"
	"io/fs"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/coppice/coppice/runner/text"
	"github.com/coppice/coppice/runner/textfile"
)

// recipeFiles has, for each program that runs recipes by name, the files that may define them.
var recipeFiles = map[string][]string{
	"make": {"Makefile", "makefile", "GNUmakefile"}, "gmake": {"Makefile", "makefile", "GNUmakefile"},
	"npm": {"package.json"}, "pnpm": {"package.json"}, "yarn": {"package.json"}, "bun": {"package.json"},
	"just": {"justfile", "Justfile", ".justfile"}, "task": {"Taskfile.yml", "Taskfile.yaml"},
	"rake": {"Rakefile"}, "tox": {"tox.ini"}, "nox": {"noxfile.py"}, "composer": {"composer.json"},
}

var (
	separator = text.Pattern("[;&|()`\n]")
	// word also finds a quoted name that has spaces.
	word        = text.Pattern(`["'][\w./-]+( [\w./]+)+\.\w+["']|[^\s"',@]+`)
	interpreter = text.Pattern(`^(\.|source|(ba|da|z|k)?sh|python[\d.]*|node|tsx|deno|bun|ruby|perl|php|pwsh|bats|run)$`)
	// prefix is a word that a command may follow.
	prefix = text.Pattern(`^(\w+=.*|-.*|\d+[smh]?|[!{]|if|then|else|do|env|exec|time|timeout|nice|xargs)$`)
	// rootVariable stands for the repository's root in a check.
	rootVariable = text.Pattern(`^\$\{?COPPICE_WORKTREE\}?/`)
)

// Scripts returns the files that say what a check does: the scripts that it runs, the Makefile or the like, and the
// scripts which that runs. The check runs in dir, a folder of repo, which may be nil. Some of the paths may name no file.
func Scripts(repo fs.FS, dir, line string) []string {
	scripts, recipes := named(dir, line)
	for _, file := range recipes {
		if scripts = append(scripts, file); repo != nil {
			content, _ := fs.ReadFile(repo, file)
			content, _ = textfile.DecodeUnchecked(content)
			if path.Base(file) == "package.json" {
				content = []byte(packageScripts(content, line))
			}
			inner, _ := named(path.Dir(file), string(content))
			scripts = append(scripts, inner...)
		}
	}
	slices.Sort(scripts)
	return slices.Compact(scripts)
}

// npmAliases has the words for which npm runs scripts of another name.
var npmAliases = strings.NewReplacer(
	" t ", " test ", " tst ", " test ", " it ", " test install prepare ", " cit ", " test install prepare ",
	" ci ", " install prepare ", " i ", " install prepare ", " install ", " install prepare ", "npm:", "")

// packageScripts returns the lines of the scripts in a package.json that a command names, and of those that they name.
// If it names none, as through a variable, any of them may run.
func packageScripts(manifest []byte, command string) string {
	var parsed struct{ Scripts map[string]string }
	_ = json.Unmarshal(manifest, &parsed) // npm runs none of a faulty file
	lines := []string{command}
	for i := 0; i < len(lines); i++ {
		words := npmAliases.Replace(separator().ReplaceAllString(lines[i], " ") + " ")
		for _, called := range word().FindAllString(words, -1) {
			for name, line := range parsed.Scripts {
				// Runners such as run-s take a pattern.
				if matches, _ := path.Match(called, name); matches || name == "pre"+called || name == "post"+called {
					lines = append(lines, line)
					delete(parsed.Scripts, name)
				}
			}
		}
	}
	if len(lines) == 1 {
		lines = slices.AppendSeq(lines, maps.Values(parsed.Scripts))
	}
	return strings.Join(lines[1:], "\n")
}

// named goes by words and not by a shell's grammar, so that it also reads sh -c and a Makefile.
func named(dir, commands string) (scripts, recipes []string) {
	// A cd may have been in a subshell, so each folder that one led to counts.
	dirs := []string{dir}
	locate := func(name string) (files []string) {
		if root := rootVariable().FindString(name); root != "" {
			return []string{path.Clean(name[len(root):])}
		}
		for _, dir := range dirs {
			files = append(files, path.Join(dir, name))
		}
		return files
	}
	for _, command := range separator().Split(commands, -1) {
		words := word().FindAllString(command, -1)
		starts := true
		for i, w := range words {
			w = strings.Trim(w, `"'`)
			switch program := path.Base(w); {
			case prefix().MatchString(w):
				continue
			case starts && w == "cd" && i+1 < len(words):
				const mostFolders = 16
				dirs = append(dirs, path.Join(dirs[len(dirs)-1], words[i+1]))
				dirs = dirs[:min(len(dirs), mostFolders)]
			case starts && recipeFiles[program] != nil:
				for _, file := range recipesOf(program, words[i+1:]) {
					recipes = append(recipes, locate(file)...)
				}
			case starts && !interpreter().MatchString(w):
				scripts = append(scripts, locate(w)...)
			}
			starts = interpreter().MatchString(path.Base(w))
		}
	}
	return scripts, recipes
}

// recipesOf returns the files that a program such as make may read, given its arguments.
func recipesOf(program string, arguments []string) (files []string) {
	dir, names := "", recipeFiles[program]
	for i := 1; i < len(arguments); i++ {
		switch arguments[i-1] {
		case "-C", "--directory", "--prefix", "--dir", "--cwd":
			dir = arguments[i]
		case "-f", "--file":
			names = arguments[i : i+1]
		}
	}
	for _, name := range names {
		files = append(files, path.Join(dir, name))
	}
	return files
}
