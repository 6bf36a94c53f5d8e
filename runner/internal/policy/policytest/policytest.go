// Package policytest holds the command lines that the policy and its translations are tested with.
package policytest

import (
	_ "embed"
	"os"
	"regexp"
	"strings"
)

//go:embed lines.txt
var lines string

// Lines returns the class of each line of lines.txt: read, asked or harm.
func Lines() map[string]string {
	classes := map[string]string{}
	for _, row := range regexp.MustCompile(`(?m)^(read|asked|harm) +(.*)$`).FindAllStringSubmatch(lines, -1) {
		classes[strings.ReplaceAll(row[2], "⏎", "\n")] = row[1]
	}
	return classes
}

// Where an editing task may run a command.
const (
	Nowhere = iota
	InWorktree
	Anywhere
)

// FileCommands returns where each of some commands may run, for a task in root.
func FileCommands(root string) map[string]int {
	return map[string]int{
		"mkdir -p src/a/b": Anywhere, "mv a.txt src/": Anywhere, "rm -f .gitignore ./a": Anywhere,
		`cp -r src "new [id]"`:     Anywhere,
		"touch " + root + "/é.txt": Anywhere, "chmod +x .github/run": Anywhere,
		"rm -rf src": InWorktree, "git mv a b": InWorktree, "git rm -r src": InWorktree,
		"rm ../x": Nowhere, "rm src/../../x": Nowhere, "rm /etc/x": Nowhere, "rm ~/x": Nowhere,
		"rm $HOME/x": Nowhere, "rm -rf .": Nowhere,
		"rm -rf " + root: Nowhere, "rm " + root + "x/a": Nowhere, "rm -rf .git": Nowhere,
		"mv a src/.git/config": Nowhere,
		"rm *":                 Nowhere, "rm {a,../b}": Nowhere, "mv -t/tmp a": Nowhere, "cp -s a b": Nowhere,
		"rm " + os.TempDir() + "/x": Nowhere,
	}
}
