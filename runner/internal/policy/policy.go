// Package policy says what a task may read, write and run. A back end either asks it about one action at a
// time, or turns it into the agent's own rules. It may import audit, config and text, and no back end.
package policy

import (
	"slices"
	"strings"

	"github.com/coppice/coppice/runner/task"
)

// AnyCommand in AllowCommands allows every command line.
const AnyCommand = "*"

// A Policy is the permissions of one turn.
type Policy struct {
	// Dir is where the agent runs, and Root the top of that checkout. Outside git they are equal.
	Dir, Root string
	// Worktree says that Root is the task's own, not the user's checkout.
	Worktree bool
	AddDirs  []string
	ReadOnly bool
	// Scope is relative to Subdir, and Protect to Root.
	Subdir         string
	Scope, Protect []string
	// AllowCommands holds the leading words of commands that may run besides the built-in ones.
	AllowCommands []string
	// Checks are the command lines that the work must pass.
	Checks      []string
	AutoApprove bool
	// Grants are what answers have allowed.
	Grants []task.Grant `json:",omitempty"`
	// AsksToRun says that someone is asked about a command that is not allowed.
	AsksToRun bool `json:",omitempty"`
}

// CheckCommands refuses an entry for AllowCommands that is not a plain prefix.
func CheckCommands(entries []string) error {
	for _, entry := range entries {
		calls, _ := parse(entry)
		if entry != AnyCommand && (len(calls) == 0 || strings.ContainsAny(entry, "()*\n")) {
			return task.Invalid("allow_commands", `%q must be a plain prefix such as "go test", without ( ) or *`, entry)
		}
	}
	return nil
}

// RunsAnything reports whether every command line is allowed.
func (p Policy) RunsAnything() bool {
	return p.AutoApprove && !p.ReadOnly || slices.Contains(p.AllowCommands, AnyCommand)
}

// BuiltIns returns the commands that the task may run without permission.
func (p Policy) BuiltIns() []BuiltIn {
	switch {
	case p.ReadOnly:
		return readCommands
	case p.Worktree:
		return slices.Concat(readCommands, fileCommands, worktreeCommands)
	}
	return slices.Concat(readCommands, fileCommands)
}

// prefixes returns the commands of AllowCommands, Grants and Checks.
func (p Policy) prefixes() (prefixes []call) {
	entries := slices.Clone(p.AllowCommands)
	for _, g := range p.Grants {
		entries = append(entries, g.Prefixes...)
	}
	for _, entry := range entries {
		calls, _ := parse(entry)
		prefixes = append(prefixes, calls...)
	}
	for _, check := range p.Checks {
		calls, _ := parse(check)
		// As a prefix, a check's "rm -r build" would allow removing more, and its "sh" anything.
		prefixes = append(prefixes, slices.DeleteFunc(calls,
			func(c call) bool { return c.isBuiltInProgram() || c.isBareLauncher() })...)
	}
	return prefixes
}

// Prefixes returns the leading words that allow a command whatever follows them.
func (p Policy) Prefixes() []string {
	var texts []string
	for _, prefix := range p.prefixes() {
		if !slices.Contains(texts, prefix.String()) {
			texts = append(texts, prefix.String())
		}
	}
	return texts
}

// ExactLines returns the lines that are allowed only as they stand: the checks with their built-in commands,
// and the granted lines with all their commands.
func (p Policy) ExactLines() (lines []string) {
	for _, line := range p.Granted(task.RequestCommand) {
		lines = append(lines, line)
		calls, _ := parse(line)
		for _, c := range calls {
			lines = append(lines, c.String())
		}
	}
	for _, check := range p.Checks {
		lines = append(lines, strings.TrimSpace(check))
		calls, _ := parse(check)
		for _, c := range calls {
			if c.isBuiltInProgram() {
				lines = append(lines, c.String())
			}
		}
	}
	return slices.Compact(lines)
}

// Describe returns the policy as a dry run shows it.
func (p Policy) Describe() *task.Permissions {
	folders := append([]string{p.Root}, p.AddDirs...)
	described := &task.Permissions{Read: folders, Write: folders, Run: []string{AnyCommand}}
	if p.AutoApprove {
		described.Read, described.Write = []string{"/"}, []string{"/"}
	}
	if p.ReadOnly {
		described.Write = []string{}
	}
	if !p.RunsAnything() {
		described.Run = slices.Concat(namesOf(p.BuiltIns()), p.Prefixes())
	}
	return described
}

// Advice tells a model which commands it may run.
func (p Policy) Advice() string {
	if p.RunsAnything() {
		return ""
	}
	lines := []string{"You may run these shell commands, without flags that write files or run programs: " +
		strings.Join(namesOf(readCommands), ", ") + "."}
	if changing := p.BuiltIns()[len(readCommands):]; len(changing) > 0 {
		lines = append(lines, "You may run these on plain paths in your folder, with no wildcard and no ..: "+
			strings.Join(namesOf(changing), ", ")+".")
	}
	if prefixes := p.Prefixes(); len(prefixes) > 0 {
		lines = append(lines, "You may also run commands that start with: "+strings.Join(prefixes, ", "))
	}
	others := "Any other command is refused: do without it, and say in your answer what you could not run."
	if p.AsksToRun {
		others = "If you need any other command, run it: the user is asked whether to allow it."
	}
	return strings.Join(append(lines, "Pipes and && are fine. Quote patterns, and use no redirection into a file, "+
		"substitution, variable or loop. "+others), "\n")
}
