package checkline

import (
	"slices"
	"strings"

	"mvdan.cc/sh/v3/syntax"

	"github.com/coppice/coppice/runner/text"
)

// guards follows each command whose failure the check does not handle with a call that names the command and ends the
// check. Errexit alone is not enough: it is off before && and ||, and misses a, in echo "$(a)" and in a & wait.
type guards struct {
	line      string
	functions map[string]bool
	// loadsCode is set if the line runs shell code that has no guards, by eval or from a file.
	loadsCode bool
	hasPipe   bool
}

func newGuards(line string, file *syntax.File) *guards {
	g := &guards{line: line, functions: map[string]bool{}}
	syntax.Walk(file, func(node syntax.Node) bool {
		switch node := node.(type) {
		case *syntax.FuncDecl:
			g.functions[node.Name.Value] = true
		case *syntax.Stmt:
			g.loadsCode = g.loadsCode || runs(node, ".", "source", "eval", "builtin")
		}
		return true
	})
	return g
}

// A place says what the check does with a statement's status.
type place struct {
	// handled is set where the check acts on the final status itself, as before ||.
	handled bool
	// excused is set where any command may fail, as after if or before || true.
	excused bool
	// asked is set where a success leads on to something that a failure skips, as after if or !.
	asked bool
	// answers is set where a command may say no by failing silently, as in $( ).
	answers bool
	// parent is the statement that decides whether this one runs, if there is one.
	parent string
}

var condition = place{handled: true, excused: true, asked: true}

// unhandled returns the place of a statement whose status is lost to the one that runs next.
func (at place) unhandled() place {
	at.handled = at.excused
	return at
}

// list guards statements that run one after another.
func (g *guards) list(stmts []*syntax.Stmt, at place) (guarded []*syntax.Stmt) {
	for i, s := range stmts {
		switch guarded = append(guarded, s); {
		case s.Background: // wait gets its status
			guarded = append(guarded, parse("coppice_started $? "+g.quote(s)))
			g.statement(s, place{handled: true, excused: at.excused})
		case i < len(stmts)-1:
			g.statement(s, at.unhandled())
		default:
			g.statement(s, at)
		}
	}
	return guarded
}

// statement guards s and all that is in it.
func (g *guards) statement(s *syntax.Stmt, at place) {
	source := g.quote(s)
	for _, redirect := range s.Redirs {
		g.substitutions(redirect, place{excused: at.excused})
	}
	inner := at
	if s.Negated {
		inner = condition
	}
	if canFail := g.command(s, at, inner, source); canFail && !at.handled {
		g.judge(s, at, source)
	}
}

// command guards what is in s, which stands at the place inner, and reports whether s needs a guard of its own.
func (g *guards) command(s *syntax.Stmt, at, inner place, source string) (canFail bool) {
	// A group or a loop fails only through the commands in it, unless it has a redirection.
	canFail = s.Negated || len(s.Redirs) > 0
	switch c := s.Cmd.(type) {
	case nil: // $(<file) works only as it is
		canFail = !at.answers
	case *syntax.BinaryCmd:
		if isPipe(s) {
			g.pipeline(stages(s), inner)
			canFail = true
		} else {
			inner.parent = source
			g.andOr(c, inner)
		}
	case *syntax.Block:
		c.Stmts = g.list(c.Stmts, inner)
	case *syntax.Subshell:
		c.Stmts, canFail = g.list(c.Stmts, inner), true
	case *syntax.IfClause:
		for inner.parent = source; c != nil; c = c.Else {
			c.Cond, c.Then = g.list(c.Cond, condition), g.list(c.Then, inner)
		}
	case *syntax.WhileClause:
		c.Cond, c.Do = g.list(c.Cond, place{handled: true, excused: true}), g.list(c.Do, inner.unhandled())
	case *syntax.ForClause:
		g.substitutions(c.Loop, place{excused: inner.excused})
		c.Do = g.list(c.Do, inner.unhandled())
	case *syntax.CaseClause:
		g.substitutions(c.Word, place{excused: inner.excused})
		for _, item := range c.Items {
			item.Stmts = g.list(item.Stmts, inner)
		}
	case *syntax.FuncDecl:
		g.statement(c.Body, place{handled: true})
	case *syntax.TimeClause: // with an option it is a program, which cannot run a guard
		if c.Stmt != nil {
			inner.handled, canFail = true, true
			g.statement(c.Stmt, inner)
		}
	case *syntax.CallExpr:
		canFail = g.call(s, c, inner, source) || s.Negated
	case *syntax.TestClause:
		g.substitutions(c, place{})
		canFail = true
	default:
		g.substitutions(c, place{excused: inner.excused})
		canFail = true
	}
	return canFail
}

// judge ends the check if s fails.
func (g *guards) judge(s *syntax.Stmt, at place, source string) {
	fail := "coppice_fail $? " + source
	switch {
	case at.answers && !runs(s, "false"):
		follow(s, syntax.OrStmt, "coppice_answer $? "+source)
	case g.loadsCode: // || would turn errexit off in the loaded code
		trap := `[ -z "${BASH_VERSION-}" ] || trap ` + quote(fail) + " ERR"
		surround(s, "coppice_last=$?; "+trap+`; coppice_return "$coppice_last" && :`, fail)
	default:
		follow(s, syntax.OrStmt, fail)
	}
}

// andOr guards both sides of && or ||.
func (g *guards) andOr(c *syntax.BinaryCmd, at place) {
	left := at
	switch chain, _ := c.X.Cmd.(*syntax.BinaryCmd); {
	case c.Op == syntax.OrStmt:
		left.handled, left.excused, left.asked = true, at.excused || runs(c.Y, "true", ":", "echo"), false
	case !givesUp(c.Y):
		left.asked = at.handled
	case chain != nil && chain.Op == syntax.AndStmt: // in a && b && exit 1, only b is a question
		g.statement(chain.X, at)
		g.statement(chain.Y, condition)
		g.statement(c.Y, at)
		return
	default:
		left = condition
	}
	g.statement(c.X, left)
	g.statement(c.Y, at)
}

// call guards a simple command, and reports whether its status is still to be judged.
func (g *guards) call(s *syntax.Stmt, c *syntax.CallExpr, at place, source string) bool {
	// What test is asked about is its operand, and not whether the command that gave it failed.
	g.substitutions(c, place{excused: at.excused && !runs(s, "test", "["), handled: at.handled && len(c.Args) == 0})
	switch {
	case runs(s, "exit") && givesUp(s) && at.parent != "" && !at.handled:
		surround(s, "coppice_say "+c.Args[1].Lit()+" "+at.parent, ":")
		return false
	case runs(s, "exit", "return", "break", "continue", "exec"):
	case runs(s, "wait") && len(c.Args) == 1:
		c.Args = parse("coppice_wait").Cmd.(*syntax.CallExpr).Args
	case runs(s, "trap") && isCleanup(c):
		c.Args[1].Parts = slices.Insert(c.Args[1].Parts, 0,
			syntax.WordPart(&syntax.SglQuoted{Value: "coppice_cleanup $? && :; "}))
	case at.excused && g.functions[nameOf(s)]:
		negated := s.Negated
		s.Negated = false
		surround(s, "coppice_excuse $?", "coppice_resume $?")
		s.Negated = negated
	case at.answers && !at.handled && len(c.Args) > 0 && !runs(s, neverHeld...) && !isEndless(s):
		s.Redirs = append(parse(`: >"$coppice_held/out" 2>"$coppice_held/err"`).Redirs, s.Redirs...)
		surround(s, "coppice_hold $?", "coppice_release $? "+source)
		return false
	}
	return true
}

// substitutions guards the commands inside a node's words.
func (g *guards) substitutions(node syntax.Node, at place) {
	at.handled = at.handled || at.excused
	syntax.Walk(node, func(node syntax.Node) bool {
		switch node := node.(type) {
		case *syntax.CmdSubst:
			node.Stmts = g.answering(node.Stmts, at)
		case *syntax.ProcSubst:
			if node.Op == syntax.CmdIn {
				node.Stmts = g.answering(node.Stmts, at)
			} else {
				node.Stmts = g.list(node.Stmts, at)
			}
		default:
			return true
		}
		return false
	})
}

// answering guards statements whose output the check reads. Errexit is off there, or an answer would cut them short.
func (g *guards) answering(stmts []*syntax.Stmt, at place) []*syntax.Stmt {
	if len(stmts) == 0 || len(stmts) == 1 && stmts[0].Cmd == nil {
		return stmts
	}
	at.answers = true
	all := &syntax.Stmt{Cmd: &syntax.Block{Stmts: g.list(stmts, at)}}
	follow(all, syntax.AndStmt, ":")
	return []*syntax.Stmt{all}
}

// pipeline guards the stages of a pipe.
func (g *guards) pipeline(stages []*syntax.Stmt, at place) {
	g.hasPipe = true
	last := len(stages) - 1
	// A search that was asked about must not answer no because its input failed.
	searched := at.asked && runs(stages[last], searches...)
	endless := isEndless(stages[0])
	// Pipefail passes a stage's status on, but cannot say whether it was an answer.
	at.handled, at.asked = at.handled || !at.answers, false
	for i, s := range stages {
		drain := i > 0 && !endless && runs(s, stopsEarly...)
		switch {
		case i < last && endless:
			follow(s, syntax.OrStmt, "[ $? = 141 ]")
		case i < last && searched:
			g.statement(s, place{answers: true})
			follow(s, syntax.OrStmt, ":")
		default:
			g.statement(s, at)
		}
		// A writer that is cut short has no verdict, so it is read to its end.
		if drain {
			follow(s, syntax.AndStmt, "cat >/dev/null")
		}
	}
}

// quote returns the start of s, as the user wrote it, as one word of the shell.
func (g *guards) quote(s *syntax.Stmt) string {
	from, to := min(int(s.Pos().Offset()), len(g.line)), min(int(s.End().Offset()), len(g.line))
	return quote(text.Line(strings.ToValidUTF8(strings.TrimRight(g.line[from:max(from, to)], "; &"), "?"), 200))
}
