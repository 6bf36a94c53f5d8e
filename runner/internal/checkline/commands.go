package checkline

import (
	"path"
	"slices"
	"strings"

	"mvdan.cc/sh/v3/syntax"
)

// nameOf returns the program of a simple command, or "". One that is not literal text is ".".
func nameOf(s *syntax.Stmt) string {
	c, ok := s.Cmd.(*syntax.CallExpr)
	if !ok || len(c.Args) == 0 {
		return ""
	}
	name := c.Args[0].Lit()
	if name == "" || path.IsAbs(name) { // a project's scripts/test is not the shell's test
		return path.Base(name)
	}
	return name
}

func runs(s *syntax.Stmt, programs ...string) bool { return slices.Contains(programs, nameOf(s)) }

var (
	searches = []string{"grep", "egrep", "fgrep", "rg"}
	// stopsEarly lists the programs that may exit before their input ends.
	stopsEarly = append([]string{"head", "sed", "awk"}, searches...)
	// neverHeld lists the programs whose output does not tell an answer from a failure, as with grep -c.
	neverHeld = append([]string{"diff", "cmp", "which", "type", "false", "echo", "test", "["}, searches...)
)

// isCleanup reports whether a call of trap sets a command for the shell's exit.
func isCleanup(c *syntax.CallExpr) bool {
	onExit := func(signal *syntax.Word) bool { return signal.Lit() == "0" || strings.EqualFold(signal.Lit(), "EXIT") }
	return len(c.Args) > 2 && !strings.HasPrefix(c.Args[1].Lit(), "-") && slices.ContainsFunc(c.Args[2:], onExit)
}

// givesUp reports whether s ends in a failure on purpose, as exit 1 does.
func givesUp(s *syntax.Stmt) bool {
	switch c := s.Cmd.(type) {
	case *syntax.Block:
		return len(c.Stmts) > 0 && !s.Negated && givesUp(c.Stmts[len(c.Stmts)-1])
	case *syntax.CallExpr:
		withStatus := len(c.Args) == 2 && strings.Trim(c.Args[1].Lit(), "0") != ""
		return !s.Negated && (runs(s, "false") || runs(s, "exit", "return") && withStatus)
	}
	return false
}

// isEndless spots a command that writes until its reader has gone.
func isEndless(s *syntax.Stmt) (endless bool) {
	isLog := runs(s, "tail", "journalctl", "docker", "kubectl")
	syntax.Walk(s, func(node syntax.Node) bool {
		if word, ok := node.(*syntax.Word); ok {
			device := slices.Contains([]string{"/dev/zero", "/dev/random", "/dev/urandom"}, word.Lit())
			follows := word.Lit() == "--follow" || strings.EqualFold(word.Lit(), "-f")
			endless = endless || device && !runs(s, "head", "dd") || follows && isLog
		}
		return true
	})
	return endless || runs(s, "yes")
}

func isPipe(s *syntax.Stmt) bool {
	c, ok := s.Cmd.(*syntax.BinaryCmd)
	return ok && (c.Op == syntax.Pipe || c.Op == syntax.PipeAll)
}

func stages(s *syntax.Stmt) []*syntax.Stmt {
	if !isPipe(s) {
		return []*syntax.Stmt{s}
	}
	c := s.Cmd.(*syntax.BinaryCmd)
	return append(stages(c.X), stages(c.Y)...)
}
