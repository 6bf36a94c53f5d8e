package checkline

import (
	"path"
	"slices"
	"strings"

	"mvdan.cc/sh/v3/syntax"
)

// guards rewrites a check where errexit and pipefail alone would give the wrong answer:
//
//	a && b; c, ! a; c      errexit passes over the failure
//	echo "$(a)", a & wait  the shell drops a's status
//	! a | grep x           pipefail turns a's failure into a success
//	a | head, yes | a      pipefail counts a writer that the reader has cut short
type guards struct{ added, hasPipe bool }

// helpers are the functions that the guards call. A subshell fails the whole check by a signal to the main shell.
const helpers = `trap 'exit 1' USR1; coppice_jobs=; ` +
	`coppice_status() { return "$1"; }; ` +
	`coppice_fail() { case $- in *e*) [ "$1" -le "$2" ] || ` +
	`{ echo "a command of the check failed with status $1" >&2; kill -USR1 $$; };; esac; return "$1"; }; ` +
	`coppice_wait() { set -- $coppice_jobs; coppice_jobs=; for coppice_job; do ` +
	`wait "$coppice_job" || { set -- $?; [ "$1" = 143 ] || return "$1"; }; done; }; `

// A place says what the shell does with a command's status.
type place struct {
	// tested is set where the check acts on a failure itself, as after if or before ||.
	tested bool
	// asked is set where a success leads on to something that a failure skips, as after if or before &&.
	asked bool
	// dropped is set where the status never reaches the main shell.
	dropped bool
}

// list guards statements that run one after another.
func (g *guards) list(stmts []*syntax.Stmt, at place) (guarded []*syntax.Stmt) {
	for i, s := range stmts {
		plain := isPlain(s)
		g.statement(s, at)
		switch guarded = append(guarded, s); {
		case s.Background:
			guarded = append(guarded, g.parse(`coppice_jobs="$coppice_jobs $!"`))
		case at.tested, plain:
		case at.dropped:
			if s.Negated || escapesErrexit(s) {
				guarded = append(guarded, g.parse(`coppice_fail $? 1`))
			}
		case i < len(stmts)-1 || s.Negated || escapesErrexit(s):
			// Before version 4.1, bash passes over a failed subshell or [[ too.
			guarded = append(guarded, g.parse(`coppice_status $?`))
		}
	}
	return guarded
}

// escapesErrexit reports whether s is a list that can fail without ending the shell.
func escapesErrexit(s *syntax.Stmt) bool {
	list, ok := s.Cmd.(*syntax.BinaryCmd)
	return ok && (list.Op == syntax.AndStmt || list.Op == syntax.OrStmt && !isPlain(list.Y))
}

func isPlain(s *syntax.Stmt) bool {
	_, simple := s.Cmd.(*syntax.CallExpr)
	return simple && !s.Negated
}

func (g *guards) statement(s *syntax.Stmt, at place) {
	for _, redirect := range s.Redirs {
		g.substitutions(redirect, at)
	}
	own := at
	if s.Negated {
		own.tested, own.asked = true, true
	}
	condition := place{tested: true, asked: true}
	switch c := s.Cmd.(type) {
	case nil:
	case *syntax.BinaryCmd:
		if isPipe(s) {
			g.pipeline(stages(s), own)
			return
		}
		and := c.Op == syntax.AndStmt
		g.statement(c.X, place{tested: own.tested || !and, asked: and, dropped: at.dropped})
		g.statement(c.Y, own)
	case *syntax.Block:
		c.Stmts = g.list(c.Stmts, own)
	case *syntax.Subshell:
		c.Stmts = g.list(c.Stmts, own)
	case *syntax.IfClause:
		for ; c != nil; c = c.Else {
			c.Cond, c.Then = g.list(c.Cond, condition), g.list(c.Then, own)
		}
	case *syntax.WhileClause:
		c.Cond, c.Do = g.list(c.Cond, place{tested: true}), g.list(c.Do, own)
	case *syntax.ForClause:
		g.substitutions(c.Loop, at)
		c.Do = g.list(c.Do, own)
	case *syntax.CaseClause:
		g.substitutions(c.Word, at)
		for _, item := range c.Items {
			item.Stmts = g.list(item.Stmts, own)
		}
	case *syntax.FuncDecl:
		g.statement(c.Body, place{})
	case *syntax.TimeClause:
		if c.Stmt != nil {
			g.statement(c.Stmt, own)
		}
	case *syntax.CallExpr:
		g.call(s, c, own)
	case *syntax.TestClause:
		g.substitutions(c, place{})
	default:
		g.substitutions(c, at)
	}
}

func (g *guards) call(s *syntax.Stmt, c *syntax.CallExpr, at place) {
	name := nameOf(s)
	// What test is asked about is its operand, and not whether the command that gave it failed.
	g.substitutions(c, place{tested: at.tested && name != "test" && name != "["})
	switch {
	case name == "wait" && len(c.Args) == 1:
		c.Args = g.parse("coppice_wait").Cmd.(*syntax.CallExpr).Args
	case !at.dropped || at.tested || s.Background || name == "":
	case slices.Contains(searches, name) || slices.Contains(questions, name):
		g.follow(s, syntax.OrStmt, "coppice_fail $? 1")
	default:
		g.follow(s, syntax.OrStmt, "coppice_fail $? 0")
	}
}

// For these programs, status 1 is an answer and no failure.
var (
	searches  = []string{"grep", "egrep", "fgrep", "rg"}
	questions = []string{"test", "[", "diff", "cmp", "which", "command", "type", "pgrep", "read"}
)

// substitutions guards the commands inside a node's words.
func (g *guards) substitutions(node syntax.Node, at place) {
	inner := place{tested: at.tested, dropped: true}
	syntax.Walk(node, func(node syntax.Node) bool {
		switch node := node.(type) {
		case *syntax.CmdSubst:
			node.Stmts = g.list(node.Stmts, inner)
		case *syntax.ProcSubst:
			node.Stmts = g.list(node.Stmts, inner)
		default:
			return true
		}
		return false
	})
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

// stopsEarly lists the programs, besides searches, that may exit before their input ends.
var stopsEarly = []string{"head", "sed", "awk"}

func (g *guards) pipeline(stages []*syntax.Stmt, at place) {
	g.hasPipe = true
	last := len(stages) - 1
	// A search that was asked about must not answer no because its input failed.
	searched := at.asked && at.tested && slices.Contains(searches, nameOf(stages[last]))
	endless := isEndless(stages[0])
	for i, s := range stages {
		name := nameOf(s)
		switch {
		case i == 0 && endless:
			g.follow(s, syntax.OrStmt, "[ $? = 141 ]")
		case i < last && searched:
			g.statement(s, place{dropped: true})
			g.follow(s, syntax.OrStmt, "coppice_fail $? 1 || true")
		default:
			g.statement(s, place{tested: at.tested, dropped: at.dropped})
		}
		// A writer that is cut short has no verdict, so it is read to its end.
		if i > 0 && !endless && (slices.Contains(stopsEarly, name) || slices.Contains(searches, name)) {
			g.follow(s, syntax.AndStmt, "cat >/dev/null")
		}
	}
}

// isEndless spots a command that writes until its reader has gone.
func isEndless(s *syntax.Stmt) (endless bool) {
	name := nameOf(s)
	syntax.Walk(s, func(node syntax.Node) bool {
		if word, ok := node.(*syntax.Word); ok {
			device := slices.Contains([]string{"/dev/zero", "/dev/random", "/dev/urandom"}, word.Lit())
			follows := word.Lit() == "--follow" || strings.EqualFold(word.Lit(), "-f")
			isLog := name == "tail" || name == "journalctl" || name == "docker" || name == "kubectl"
			endless = endless || device && (name == "cat" || name == "tr") || follows && isLog
		}
		return true
	})
	return endless || name == "yes"
}

// nameOf returns the program of a simple command, or "". One that is not literal text is ".".
func nameOf(s *syntax.Stmt) string {
	if c, ok := s.Cmd.(*syntax.CallExpr); ok && len(c.Args) > 0 {
		return path.Base(c.Args[0].Lit())
	}
	return ""
}

// follow turns s into { s || next; }, or the same with &&.
func (g *guards) follow(s *syntax.Stmt, op syntax.BinCmdOperator, next string) {
	first := &syntax.Stmt{Cmd: s.Cmd, Redirs: s.Redirs}
	then := &syntax.Stmt{Cmd: &syntax.Block{Stmts: []*syntax.Stmt{g.parse(next)}}}
	both := &syntax.Stmt{Cmd: &syntax.BinaryCmd{Op: op, X: first, Y: then}}
	s.Cmd, s.Redirs = &syntax.Block{Stmts: []*syntax.Stmt{both}}, nil
}

// parse returns one of the guards' own statements.
func (g *guards) parse(statement string) *syntax.Stmt {
	g.added = true
	file, _ := syntax.NewParser().Parse(strings.NewReader(statement), "")
	return file.Stmts[0]
}
