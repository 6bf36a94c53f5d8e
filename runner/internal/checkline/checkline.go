// Package checkline reads the command line of a check: it makes a shell fail it when any of its commands fails, and
// finds the scripts that it runs. It imports only text.
package checkline

import (
	"os/exec"
	"strings"

	"mvdan.cc/sh/v3/syntax"
)

// Argv returns the program that runs a check. That is bash, or else sh.
func Argv(line string) []string {
	if bash, err := exec.LookPath("bash"); err == nil {
		// With --posix, command substitutions inherit errexit, in bash 3.2 too. With -p, bash takes no start-up
		// file, option or function from the environment.
		return []string{bash, "--posix", "--norc", "-p", "-c", "--", script(line), "sh"}
	}
	return []string{"sh", "-c", "--", script(line)}
}

// needPipefail keeps a pipe from passing unjudged in a shell such as dash.
const needPipefail = `(set -o pipefail) 2>/dev/null || ` +
	`{ echo 'a check with a pipe needs a shell that has pipefail; install bash' >&2; exit 2; }; set -o pipefail; `

// script returns a check's line with the shell options and the guards that it needs.
func script(line string) string {
	file, err := syntax.NewParser().Parse(strings.NewReader(line), "")
	if err != nil { // the shell reports it, or else knows better
		return needPipefail + "set -e; " + line
	}
	var g guards
	file.Stmts = g.list(file.Stmts, place{})
	options := "set -e; "
	if g.hasPipe {
		options = needPipefail + options
	}
	var guarded strings.Builder
	if !g.added || syntax.NewPrinter().Print(&guarded, file) != nil {
		return options + line
	}
	return options + helpers + guarded.String()
}
