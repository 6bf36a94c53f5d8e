package policy

import (
	"slices"
	"strings"

	"mvdan.cc/sh/v3/syntax"

	"github.com/coppice/coppice/runner/text"
)

// A call is one simple command: its assignments, its program and its arguments.
type call []word

// A word is as much as is known of an argument before a shell has expanded it.
type word struct {
	source string
	// known is the word without its quotes, up to the first wildcard or expansion.
	known string
	// literal says that known is the whole word.
	literal bool
	// expands says that it has a variable or a substitution, which can become any words.
	expands bool
}

func (c call) String() string {
	sources := make([]string, len(c))
	for i, w := range c {
		sources[i] = w.source
	}
	return strings.Join(sources, " ")
}

// after returns the arguments that follow a built-in command's name, if the call has that name.
func (c call) after(name string) (arguments call, matches bool) {
	if len(c) > 2 && c[0].is("git") && c[1].is(noPager) {
		c = slices.Concat(c[:1], c[2:])
	}
	leading := strings.Fields(name)
	if len(c) < len(leading) || !slices.EqualFunc(c[:len(leading)], leading, word.is) {
		return nil, false
	}
	return c[len(leading):], true
}

func (c call) hasName(name string) bool {
	_, matches := c.after(name)
	return matches
}

func (c call) startsWith(prefix call) bool {
	return len(c) >= len(prefix) && slices.EqualFunc(c[:len(prefix)], prefix, func(a, b word) bool {
		return a.source == b.source || b.literal && a.is(b.known)
	})
}

func (w word) is(text string) bool { return w.literal && w.known == text }

// parse returns every command that a line would run, those in substitutions too. plain is
// false if the line does more than run them: if it redirects into a file, sets a variable,
// has a loop or a background job, or cannot be parsed.
func parse(line string) (calls []call, plain bool) {
	if isAmbiguous(line) {
		return nil, false
	}
	file, err := syntax.NewParser(syntax.Variant(syntax.LangBash)).Parse(strings.NewReader(line), "")
	if err != nil {
		return nil, false
	}
	plain = true
	syntax.Walk(file, func(node syntax.Node) bool {
		plain = plain && isPlain(line, node)
		if expr, ok := node.(*syntax.CallExpr); ok && len(expr.Args) > 0 {
			calls = append(calls, newCall(line, expr))
		}
		return true
	})
	return calls, plain && len(calls) > 0
}

// isAmbiguous reports whether a shell might read a line in another way than the parser does.
// They differ on control characters, and on a backslash that continues a line inside a word,
// a comment or a here-document.
func isAmbiguous(line string) bool {
	if strings.ContainsFunc(line, func(r rune) bool { return r < ' ' && r != '\n' && r != '\t' }) {
		return true
	}
	continuations := strings.Count(line, "\\\n")
	betweenWords := strings.Count(line, " \\\n")
	return continuations > betweenWords ||
		continuations > 0 && (strings.Contains(line, "#") || strings.Contains(line, "<<"))
}

var plainVariable = text.Pattern(`^\$(?:\w+|\?|\{\w+\})$`)

// isPlain lists the syntax that does nothing but run and join commands. Arithmetic, arrays
// and most forms of ${…} are left out, because they can run what a variable holds.
func isPlain(line string, node syntax.Node) bool {
	switch n := node.(type) {
	case nil, *syntax.File, *syntax.BinaryCmd, *syntax.Subshell, *syntax.Block,
		*syntax.Word, *syntax.Lit, *syntax.SglQuoted, *syntax.DblQuoted, *syntax.Assign:
		return true
	case *syntax.Stmt:
		return n.Cmd != nil && !n.Background
	case *syntax.CallExpr:
		return len(n.Args) > 0
	case *syntax.CmdSubst:
		return !n.Backquotes && !n.TempFile && !n.ReplyVar
	case *syntax.ParamExp:
		return plainVariable().MatchString(sourceOf(line, n))
	case *syntax.Redirect:
		return writesNoFile(line, n)
	}
	return false
}

func writesNoFile(line string, r *syntax.Redirect) bool {
	if r.N != nil && r.N.Value != "1" && r.N.Value != "2" {
		return false
	}
	target := newWord(line, r.Word)
	switch r.Op {
	case syntax.Hdoc, syntax.DashHdoc, syntax.WordHdoc:
		return true
	case syntax.RdrIn:
		// Reading /dev/tcp/… opens a connection.
		return target.is("/dev/null") || target.literal && !strings.HasPrefix(target.known, "/dev/")
	case syntax.DplOut:
		return target.is("1") || target.is("2")
	}
	return target.is("/dev/null")
}

func sourceOf(line string, node syntax.Node) string {
	return line[min(int(node.Pos().Offset()), len(line)):min(int(node.End().Offset()), len(line))]
}

func newCall(line string, expr *syntax.CallExpr) (c call) {
	for _, assignment := range expr.Assigns {
		c = append(c, word{source: sourceOf(line, assignment)})
	}
	for _, argument := range expr.Args {
		c = append(c, newWord(line, argument))
	}
	return c
}

func newWord(line string, parsed *syntax.Word) word {
	w := word{source: sourceOf(line, parsed), literal: true}
	for _, part := range parsed.Parts {
		w.add(part, false)
	}
	if strings.HasPrefix(w.source, "~") {
		w.literal = false
	}
	return w
}

var (
	escape         = text.Pattern(`(?s)\\(.)`)
	escapeInQuotes = text.Pattern("\\\\([\\\\\"$`])")
	untilAWildcard = text.Pattern(`(?s)^(?:\\.?|[^\\*?[{])*`)
)

func (w *word) add(part syntax.WordPart, quoted bool) {
	known, whole := "", false
	switch p := part.(type) {
	case *syntax.Lit:
		if quoted {
			known, whole = escapeInQuotes().ReplaceAllString(p.Value, "$1"), true
		} else {
			start := untilAWildcard().FindString(p.Value)
			known, whole = escape().ReplaceAllString(start, "$1"), start == p.Value
		}
	case *syntax.SglQuoted:
		if !p.Dollar {
			known, whole = p.Value, true
		}
	case *syntax.DblQuoted:
		for _, inner := range p.Parts {
			w.add(inner, true)
		}
		whole = true
	default:
		w.expands = true
	}
	if w.literal {
		w.known += known
	}
	w.literal = w.literal && whole
}
