package policy

import (
	"io/fs"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/coppice/coppice/runner/internal/config"
	"github.com/coppice/coppice/runner/text"
)

// MayRun reports whether the agent may run a shell line in dir, which is relative to Dir.
// Every command of the line must be allowed.
func (p Policy) MayRun(line, dir string) bool {
	if p.RunsAnything() || len(p.Grants) > 0 && p.granted(p.CommandGrant(line, dir)) {
		return true
	}
	if !p.inOwnFolders(dir) {
		return false
	}
	isLine := func(check string) bool { return strings.TrimSpace(check) == strings.TrimSpace(line) }
	if slices.ContainsFunc(p.Checks, isLine) {
		return true
	}
	calls, plain := parse(line)
	return plain && len(p.refused(calls, dir)) == 0
}

// OnlyReads reports whether a shell line has nothing but the built-in commands that read.
func (p Policy) OnlyReads(line string) bool {
	return Policy{Dir: p.Dir, Root: p.Root, AddDirs: p.AddDirs, ReadOnly: true}.MayRun(line, "")
}

// refused returns the calls that the policy does not allow.
func (p Policy) refused(calls []call, dir string) (refused []call) {
	// A cd may fail or be in a subshell, so a path must be safe from every folder that the line has entered.
	dirs, prefixes := []string{p.locate(dir)}, p.prefixes()
	for _, whole := range calls {
		c := whole.withoutTimeout()
		allowed := slices.ContainsFunc(prefixes, whole.startsWith) || slices.ContainsFunc(prefixes, c.startsWith) ||
			slices.ContainsFunc(p.BuiltIns(), func(b BuiltIn) bool { return p.permits(b, c, dirs) })
		if !allowed {
			refused = append(refused, c)
		}
		if arguments, isCd := c.after("cd"); isCd && len(arguments) == 1 {
			dirs = afterCd(dirs, arguments[0].known)
		}
	}
	return refused
}

func afterCd(dirs []string, target string) []string {
	const most = 64
	for _, dir := range dirs {
		dirs = append(dirs, join(dir, target))
	}
	slices.Sort(dirs)
	if dirs = slices.Compact(dirs); len(dirs) > most {
		return []string{string(filepath.Separator)} // no relative path is safe from there
	}
	return dirs
}

func join(dir, path string) string {
	if filepath.IsAbs(path) {
		return path
	}
	return filepath.Join(dir, path)
}

func (c call) withoutTimeout() call {
	if len(c) > 2 && c[0].is("timeout") && c[1].matches(`\d+[smh]?`) {
		return c[2:]
	}
	return c
}

func (w word) matches(pattern string) bool {
	return w.literal && pattern != "" && regexp.MustCompile(`^(?:`+pattern+`)$`).MatchString(w.known)
}

// permits reports whether a call is one of b's commands, within b's limits.
func (p Policy) permits(b BuiltIn, c call, dirs []string) bool {
	return slices.ContainsFunc(b.Names, func(name string) bool {
		arguments, matches := c.after(name)
		switch {
		case !matches:
			return false
		case b.Enters:
			return len(arguments) == 1 && p.mayEnter(arguments[0], dirs)
		case name == "cp" && p.copiesOverLink(arguments, dirs):
			return false
		case b.First != "" && (len(arguments) == 0 || !arguments[0].matches(b.First)):
			return false
		}
		return !slices.ContainsFunc(arguments, func(w word) bool {
			if b.Only != "" {
				return !w.matches(b.Only) && (!b.Paths || !p.mayChange(name, w, dirs))
			}
			return w.mayBe(b.Unsafe)
		})
	})
}

var flagName = text.Pattern(`^-[\w-]*`)

// mayBe reports whether a word is one of the flags, or could become one in a shell.
func (w word) mayBe(flags []string) bool {
	name := flagName().FindString(w.known)
	switch {
	case len(flags) == 0:
		return false
	case w.expands, !w.literal && w.known == name:
		return true
	}
	return slices.ContainsFunc(flags, func(flag string) bool {
		inCluster := IsLetterFlag(flag) && !strings.HasPrefix(name, "--") && strings.Contains(name, flag[1:])
		return inCluster || strings.HasPrefix(name, flag)
	})
}

func (w word) isPlainPath() bool {
	return w.literal && w.known != "" && !strings.HasPrefix(w.known, "-")
}

func (p Policy) mayEnter(w word, dirs []string) bool {
	return w.isPlainPath() &&
		!slices.ContainsFunc(dirs, func(dir string) bool { return !p.inOwnFolders(join(dir, w.known)) })
}

// copiesOverLink reports whether cp, given a folder to copy into, would write through a link
// there that leads out of Root.
func (p Policy) copiesOverLink(arguments call, dirs []string) (found bool) {
	paths := slices.DeleteFunc(slices.Clone(arguments), func(w word) bool { return !w.isPlainPath() })
	for _, dir := range dirs {
		for _, source := range paths[:max(0, len(paths)-1)] {
			target := filepath.Join(join(dir, paths[len(paths)-1].known), filepath.Base(source.known))
			_ = filepath.WalkDir(target, func(path string, _ fs.DirEntry, err error) error {
				_, inside := config.Within(p.Root, p.locate(path))
				found = found || err == nil && !inside
				return nil
			})
		}
	}
	return found
}

// mayChange reports whether a file command may take a word as its path. It refuses "..", because the
// agent's shell may still be in another folder after an earlier cd.
func (p Policy) mayChange(command string, w word, dirs []string) bool {
	if !w.isPlainPath() || slices.Contains(strings.Split(w.known, "/"), "..") {
		return false
	}
	if command == "mkdir" {
		p.Scope = nil // a scope names files, and an empty folder is no change
	}
	return !slices.ContainsFunc(dirs, func(dir string) bool {
		path := join(dir, w.known)
		relative, inside := config.Within(p.Root, p.locate(path))
		return !inside || relative == "." || !p.MayWrite(path)
	})
}

// Unwrap returns the script of a line such as "/bin/bash -lc 'script'", and any other line as it is.
func (p Policy) Unwrap(line string) string {
	calls, plain := parse(line)
	if !plain || len(calls) != 1 || len(calls[0]) != 3 {
		return line
	}
	shell, flag, script := calls[0][0], calls[0][1], calls[0][2]
	// A shell in one of the task's folders could be any program.
	if shell.matches(`/.*/(?:ba|z|da)?sh`) && !p.inOwnFolders(shell.known) && flag.matches(`-l?c`) && script.literal {
		return script.known
	}
	return line
}
