package owncode

import (
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/moby/sys/atomicwriter"

	"github.com/coppice/coppice/runner/internal/config"
	"github.com/coppice/coppice/runner/text"
	"github.com/coppice/coppice/worktree/mkdir"
)

// An Environment is what the programs in a worktree are given, so that they run its code.
type Environment struct {
	// Variables holds NAME=value for each one that differs from this process's.
	Variables []string
	// Writable lists the folders that stand in for shared ones.
	Writable []string
}

func (e *Environment) set(name, value string) { e.Variables = append(e.Variables, name+"="+value) }

func (e *Environment) get(name string) string {
	for _, entry := range slices.Backward(e.Variables) {
		if value, found := strings.CutPrefix(entry, name+"="); found {
			return value
		}
	}
	return os.Getenv(name)
}

func (e *Environment) prepend(name, dir string) {
	e.set(name, joinList(append([]string{dir}, filepath.SplitList(e.get(name))...)))
}

func joinList(list []string) string { return strings.Join(list, string(filepath.ListSeparator)) }

// Environment makes the worktree's environment from this process's. dir is where the program will run. What it must
// make goes in scratch, which is this worktree's alone.
func (m Move) Environment(dir, scratch string) (e Environment, err error) {
	for _, entry := range os.Environ() {
		name, value, _ := strings.Cut(entry, "=")
		if !strings.Contains(value, "/") || staysAsItIs().MatchString(name) {
			continue
		}
		if moved := m.variable(name, value); moved != value {
			e.set(name, moved)
		}
	}
	if err := m.separateBuilds(&e, dir, scratch); err != nil {
		return e, err
	}
	if err := m.redirectPrograms(&e, scratch); err != nil {
		return e, err
	}
	return e, m.redirectPython(&e, dir, scratch)
}

var (
	// staysAsItIs matches the variables that say where the user, Coppice, git and the agents keep their own things.
	staysAsItIs = text.Pattern(`^(HOME|TMPDIR|SHELL|(OLD)?PWD|_|(BASH_)?ENV|ZDOTDIR|GOPATH|` +
		`(XDG|COPPICE|AGY|GIT|SSH|DIRENV|CLAUDE|CODEX|GEMINI|OPENCODE)_\w*)$`)
	// searchPath matches the variables that list where to look for code.
	searchPath = text.Pattern(`(PATH|LIB|_LIBS|_DIRS)$`)
)

func (m Move) variable(name, value string) string {
	var list []string
	for _, path := range filepath.SplitList(value) {
		relative, found := m.inOther(path)
		own := filepath.Join(m.To, relative)
		switch {
		case !found:
			list = append(list, path)
		case m.holdsHome(path):
			// Most of a home folder is not the repository's.
			if searchPath().MatchString(name) && exists(own) {
				list = append(list, own)
			}
			list = append(list, path)
		case exists(own):
			list = append(list, own)
		case name == "PATH" && isTool(strings.TrimSuffix(config.Resolve(path), relative), relative):
			list = append(list, own, path) // setup may yet install the worktree's own
		case searchPath().MatchString(name) && !isToolchain(relative) && !isFile(path):
			list = append(list, own)
		default:
			list = append(list, path) // a key or the like, which git ignores
		}
	}
	return joinList(list)
}

// holdsHome reports whether the checkout that a path is in has the user's home folder too.
func (m Move) holdsHome(path string) bool {
	home := config.Resolve(config.ExpandHome("~"))
	return slices.ContainsFunc(m.From, func(root string) bool { return within(root, home) && within(root, path) })
}

func isFile(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.Mode().IsRegular() && filepath.Ext(path) != ".jar"
}

// toolchains are the folders in which tools install other people's programs for a project.
var toolchains = strings.Fields(".asdf .conda .devbox .devenv .direnv .flox .hermit .mise .nvm .pixi .tools")

func isToolchain(relative string) bool {
	return slices.ContainsFunc(strings.Split(filepath.ToSlash(relative), "/"),
		func(name string) bool { return slices.Contains(toolchains, name) })
}

// isTool reports whether a path of a checkout is in a toolchain or a virtual environment, and so is not built from
// the checkout's code.
func isTool(root, relative string) bool {
	for dir := filepath.Join(root, relative); within(root, dir) && dir != filepath.Clean(root); dir = filepath.Dir(dir) {
		if isVenv(dir) || exists(filepath.Join(dir, "conda-meta")) {
			return true
		}
	}
	return isToolchain(relative)
}

// redirectPrograms hides each program on PATH that is a link into another checkout, as npm link makes, behind the
// worktree's.
func (m Move) redirectPrograms(e *Environment, scratch string) error {
	shims, made := filepath.Join(scratch, "programs"), false
	seen := map[string]bool{"coppice": true, "git": true}
	for _, dir := range filepath.SplitList(e.get("PATH")) {
		if systemFolder().MatchString(dir) || within(m.To, dir) {
			continue
		}
		entries, _ := os.ReadDir(dir)
		for _, entry := range entries {
			hidden := seen[entry.Name()]
			if seen[entry.Name()] = true; hidden || entry.Type() != fs.ModeSymlink {
				continue
			}
			target := config.Resolve(filepath.Join(dir, entry.Name()))
			relative, found := m.cutRoot(target)
			if !found || m.holdsHome(target) || strings.Contains(relative, "node_modules/") ||
				isTool(strings.TrimSuffix(target, relative), relative) {
				continue
			}
			script := "#!/bin/sh\nexec " + Quote(filepath.Join(m.To, relative)) + " \"$@\"\n"
			if err := writeIfChanged(filepath.Join(shims, entry.Name()), script); err != nil {
				return err
			}
			made = true
		}
	}
	if made {
		e.prepend("PATH", shims)
	}
	return nil
}

var systemFolder = text.Pattern(`^(/usr)?/s?bin/?$|^/nix/|^/mnt/[a-z]/|^[^/]|^$`)

func writeIfChanged(file, content string) error {
	if readSmall(file) == content {
		return nil
	}
	if err := mkdir.All(filepath.Dir(file), 0o700); err != nil {
		return err
	}
	return atomicwriter.WriteFile(file, []byte(content), 0o700)
}
