package policy

import (
	"path"
	"slices"
	"strings"
)

// Missing returns the entries of allow_commands that would let a line run: a program and
// its subcommand for each command that is not allowed yet. It returns nil if the line is
// allowed already, or if no entry would help, as with a redirection into a file.
func (p Policy) Missing(line string) (entries []string) {
	calls, plain := parse(line)
	if !plain || p.MayRun(line, "") {
		return nil
	}
	for _, c := range p.refused(calls, "") {
		// Suggesting only the name of a built-in command would lift all its limits.
		if !slices.ContainsFunc(namesOf(p.BuiltIns()), c.hasName) {
			c = c.leadingWords()
		}
		if !slices.Contains(entries, c.String()) {
			entries = append(entries, c.String())
		}
	}
	if CheckCommands(entries) != nil {
		return nil
	}
	return entries
}

var (
	// launchers run what their arguments name, so one alone would allow nearly anything.
	launchers = strings.Fields(`sh bash zsh dash sudo xargs nice nohup timeout time eval exec command
		python python3 node deno ruby perl php java npx bunx uvx git`)
	// launchingWords are followed by the name of what is run.
	launchingWords = strings.Fields("run exec x tool -m")
)

func (w word) isSubcommand() bool { return w.matches(`[a-z][a-z0-9:-]*`) }

// isBareLauncher reports whether a call is a launcher that names nothing to run, as in "cat script | sh".
func (c call) isBareLauncher() bool {
	return slices.Contains(launchers, path.Base(c[0].known)) && !slices.ContainsFunc(c[1:], word.isPlainPath)
}

// leadingWords returns the program and its subcommand.
func (c call) leadingWords() call {
	program := slices.IndexFunc(c, func(w word) bool {
		return w.literal && !w.is("env") && !strings.Contains(w.known, "=")
	})
	if program < 0 || !c[program].isPlainPath() {
		return c
	}
	name := c[program].known
	takesNoSubcommand := name == "sed" || name == "chmod" || name != "git" && c[program:].isBuiltInProgram()
	isLauncher := slices.Contains(launchers, path.Base(name))
	end := program + 1
	for ; end < len(c) && !takesNoSubcommand; end++ {
		switch w := c[end]; {
		case slices.ContainsFunc(launchingWords, w.is):
			continue
		case w.isSubcommand(), isLauncher && w.isPlainPath():
			return c[:end+1]
		case isLauncher, strings.HasPrefix(w.known, "-") && slices.ContainsFunc(c[end:], word.isSubcommand):
			return c
		}
		break
	}
	return c[:end]
}
