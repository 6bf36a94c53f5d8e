package opencode

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"mvdan.cc/sh/v3/syntax"

	"github.com/coppice/coppice/runner/internal/backend"
	"github.com/coppice/coppice/runner/internal/policy"
	"github.com/coppice/coppice/runner/text"
)

// OpenCode's own rules cannot enforce the policy: they miss the redirection in "ls | cat >file", and
// never see ">file" at all. So OpenCode is given this binary as its shell. The gate checks each line
// against the policy, and then execs bash.

// GateCommand is the first argument of this binary when it is OpenCode's shell.
const GateCommand = "_shell"

const policyVariable = "COPPICE_POLICY"

// gateRefusal is all that the gate prints for a line that it refuses.
const gateRefusal = "Coppice refused this command. " + backend.Refusal

// A gate is what decides on a line.
type gate struct {
	policy.Policy
	// Approved is the folder in which Approve notes lines, in a turn that asks.
	Approved string `json:",omitempty"`
}

func gateOf(r backend.Request) gate {
	g := gate{Policy: r.Policy}
	if r.Ask {
		g.Approved = filepath.Join(r.Scratch, "approved")
	}
	return g
}

func (g gate) approval(line string) string {
	return filepath.Join(g.Approved, fmt.Sprintf("%x", sha256.Sum256([]byte(line))))
}

func (g gate) admits(line, dir string) bool {
	return g.MayRun(line, dir) || g.Approved != "" && len(backend.Existing(g.approval(line))) > 0
}

// Approve lets through the gate a line that someone has allowed. OpenCode still asks about it each time.
func Approve(r backend.Request, line string) error {
	if !r.Ask {
		return nil
	}
	return backend.WriteAtomically(gateOf(r).approval(line), nil, 0o600)
}

// installGate returns the path to give OpenCode as its shell, and the variable that the gate needs.
func installGate(r backend.Request) (shell, variable string, err error) {
	self, err := os.Executable()
	if err != nil {
		return "", "", err
	}
	quoted, err := syntax.Quote(self, syntax.LangPOSIX)
	if err != nil {
		return "", "", err
	}
	script := fmt.Appendf(nil, "#!/bin/sh\nexec %s %s \"$@\"\n", quoted, GateCommand)
	// OpenCode tells the model the shell's name.
	shell = filepath.Join(r.Scratch, "bash")
	return shell, policyVariable + "=" + string(text.JSON(gateOf(r))), backend.WriteAtomically(shell, script, 0o700)
}

// Gate takes the arguments after GateCommand, and returns only if it fails.
func Gate(args []string) error {
	var g gate
	if err := json.Unmarshal([]byte(os.Getenv(policyVariable)), &g); err != nil {
		return fmt.Errorf("%s: %w", policyVariable, err)
	}
	dir, err := os.Getwd()
	if err != nil {
		return err
	}
	if len(args) != 2 || args[0] != "-c" || !g.admits(args[1], dir) {
		const notPermitted = 126 // as a shell exits
		fmt.Fprintln(os.Stderr, gateRefusal)
		os.Exit(notPermitted)
	}
	shell, err := exec.LookPath("bash")
	if err != nil {
		shell = "/bin/sh"
	}
	env := slices.DeleteFunc(os.Environ(),
		func(entry string) bool { return strings.HasPrefix(entry, policyVariable+"=") })
	return syscall.Exec(shell, []string{shell, "-c", "--", args[1]}, env)
}
