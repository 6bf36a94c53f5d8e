package policy

import (
	"regexp"
	"slices"
	"strings"
)

// A BuiltIn is a group of commands that need no permission, with the limits on their
// arguments. With no limit set, any argument is safe.
type BuiltIn struct {
	// Names are the leading words of each command.
	Names []string
	// Unsafe are the flags that write or run a program. "-x" is a letter, alone or in a cluster.
	// A longer one stands for every flag that starts with it, since programs take abbreviations.
	Unsafe []string
	// First is a pattern that the first argument must match.
	First string
	// Only is a pattern that every argument must match, unless it is one of the paths.
	Only string
	// Paths says that the other arguments must be plain paths in the task's own folder.
	Paths bool
	// Enters says that the one argument is a folder of the task's to go into.
	Enters bool
}

// AnyFlag in Unsafe refuses all flags.
const AnyFlag = "-"

// readCommands are for every task. awk, xargs, tee, env, printf, test and the like are left
// out, because their arguments can be programs, files to write or variables to set.
var readCommands = []BuiltIn{
	{Names: []string{
		"ls", "cat", "head", "tail", "grep", "wc", "nl", "cut", "tr", "cmp", "comm", "jq", "stat", "du",
		"pwd", "echo", "true", "which", "basename", "dirname", "realpath", "readlink",
	}},
	{Names: []string{"cd"}, Enters: true},
	{Names: []string{"find"}, Unsafe: []string{"-delete", "-exec", "-ok", "-fls", "-fprint"}},
	{Names: []string{"rg"}, Unsafe: []string{"-z", "--pre", "--ho", "--se"}},
	{Names: []string{"sort"}, Unsafe: []string{"-o", "-T", "--o", "--co", "--t"}},
	{Names: []string{"tree"}, Unsafe: []string{"-o", "-R"}},
	{Names: []string{"diff"}, Unsafe: []string{"-l", "--pa"}},
	{Names: []string{"sed -n"}, First: `(?:\d+|\d+,\d+)p`, Unsafe: []string{AnyFlag}},
	// uniq would write to a second file, so it gets no file at all.
	{Names: []string{"uniq"}, Only: `-[cdui]+`},
	{
		Names: []string{
			"git status", "git log", "git show", "git diff", "git blame", "git grep", "git ls-files", "git ls-tree",
			"git rev-parse", "git rev-list", "git cat-file", "git describe", "git shortlog", "git merge-base",
			"git show-ref", "git check-ignore", "git stash list", "git stash show", "git worktree list",
		},
		Unsafe: []string{"-O", "--op", "--ou", "--ext-", "--textc", "--filt", "--show-sig", "--hel"},
	},
	// Given a name, each of these would create or change something.
	{Names: []string{"git branch"}, Only: `-[arv]+|--(?:all|remotes|list|show-current)`},
	{Names: []string{"git tag"}, Only: `-l|--list`},
	{Names: []string{"git remote"}, Only: `-v`},
}

// fileCommands are for editing tasks.
var fileCommands = []BuiltIn{
	{Names: []string{"mkdir"}, Only: `-[pv]+`, Paths: true},
	{Names: []string{"cp"}, Only: `-[afnprRv]+`, Paths: true},
	{Names: []string{"mv", "rm", "rmdir", "touch", "chmod +x"}, Only: `-[fv]+`, Paths: true},
}

// worktreeCommands are for editing tasks in a worktree. In the user's checkout they could
// delete ignored files, which no snapshot holds, or change the user's index.
var worktreeCommands = []BuiltIn{
	{Names: []string{"rm -r", "rm -rf", "rm -fr", "git mv", "git rm"}, Only: `-[frv]+`, Paths: true},
}

// noPager may stand between git and its subcommand.
const noPager = "--no-pager"

// NamePattern matches any of the names. It has no repeated group, which some agents refuse.
func (b BuiltIn) NamePattern() string {
	var names []string
	for _, name := range b.Names {
		names = append(names, strings.Replace(regexp.QuoteMeta(name), "git ", "git (?:"+noPager+" |)", 1))
	}
	return "(?:" + strings.Join(names, "|") + ")"
}

// IsLetterFlag reports whether an entry of Unsafe is a letter.
func IsLetterFlag(flag string) bool { return len(flag) == len("-x") }

func namesOf(builtIns []BuiltIn) (names []string) {
	for _, b := range builtIns {
		names = append(names, b.Names...)
	}
	return names
}

// isBuiltInProgram reports whether a call starts with the name of some built-in command.
func (c call) isBuiltInProgram() bool {
	return slices.ContainsFunc(namesOf(slices.Concat(readCommands, fileCommands)), c.hasName)
}
