// Package checkline reads the command line of a check: it makes a shell fail it when any of its commands fails, and
// finds the scripts that it runs. It imports only text and textfile.
package checkline

import (
	_ "embed"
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

//go:embed helpers.sh
var helpers string

const (
	// options also joins the two outputs, so that the name of a failed command follows what it printed.
	options = "exec 2>&1; command set -o pipefail 2>/dev/null; set -e\n"
	// needPipefail keeps a pipe from passing unjudged in a shell such as dash.
	needPipefail = `(set -o pipefail) 2>/dev/null || ` +
		`{ echo 'a check with a pipe needs a shell that has pipefail; install bash' >&2; exit 2; }; `
)

// script returns a check's line with the shell options and the guards that it needs.
func script(line string) string {
	file, err := syntax.NewParser().Parse(strings.NewReader(line), "")
	if err != nil { // the shell reports it, or else knows better
		return needPipefail + options + line
	}
	g := newGuards(line, file)
	file.Stmts = g.list(file.Stmts, place{})
	var guarded strings.Builder
	if err := syntax.NewPrinter().Print(&guarded, file); err != nil {
		return needPipefail + options + line
	}
	if g.hasPipe {
		return needPipefail + options + helpers + guarded.String()
	}
	return options + helpers + guarded.String()
}
