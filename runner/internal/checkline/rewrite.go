package checkline

import (
	"strings"

	"mvdan.cc/sh/v3/syntax"
)

// follow turns s into { s || next; }, or the same with &&.
func follow(s *syntax.Stmt, op syntax.BinCmdOperator, next string) {
	replace(s, &syntax.Stmt{Cmd: &syntax.BinaryCmd{Op: op, X: bare(s), Y: parse(next)}})
}

// surround turns s into { before; s; after; }.
func surround(s *syntax.Stmt, before, after string) {
	replace(s, parse("{ "+before+"; }"), bare(s), parse(after))
}

// bare returns a copy of s that does not run in the background.
func bare(s *syntax.Stmt) *syntax.Stmt {
	return &syntax.Stmt{Cmd: s.Cmd, Redirs: s.Redirs, Negated: s.Negated}
}

func replace(s *syntax.Stmt, with ...*syntax.Stmt) {
	s.Cmd, s.Redirs, s.Negated = &syntax.Block{Stmts: with}, nil, false
}

// parse returns one of the guards' own statements.
func parse(statement string) *syntax.Stmt {
	file, _ := syntax.NewParser().Parse(strings.NewReader(statement), "")
	return file.Stmts[0]
}

func quote(s string) string { return "'" + strings.ReplaceAll(s, "'", `'\''`) + "'" }
