package owncode

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"mvdan.cc/sh/v3/syntax"

	"github.com/coppice/coppice/runner/text"
)

// needsQuotes finds a character that a shell, make or the like may not take as part of a word.
var needsQuotes = text.Pattern(`[^\pL\pN_./+@-]`)

// Quote returns text as one word of a shell's.
func Quote(text string) string { return "'" + inSingleQuotes.Replace(text) + "'" }

var (
	inSingleQuotes = strings.NewReplacer("'", `'\''`)
	inDoubleQuotes = strings.NewReplacer(`\`, `\\`, `"`, `\"`, "$", `\$`, "`", "\\`")
)

// Command puts the worktree's path in place of some Mentions in a shell's command line, so that each stays one word.
// A plain argument is quoted. No quoting holds where the text is read a second time, as after sh -c or in a
// variable, so there the worktree goes by another name, which needs none.
func (m Move) Command(line string, spans [][]int) (_ string, err error) {
	if len(spans) == 0 || !needsQuotes().MatchString(m.To) {
		return replace(line, spans, func(int) string { return m.To }), nil
	}
	quoted := m.quotedArguments(line)
	var alias string
	if slices.ContainsFunc(spans, func(span []int) bool { return quoted[span[0]] == "" }) {
		if alias, err = m.alias(); err != nil {
			return "", fmt.Errorf("the worktree's path needs quotes, and no plainer name could be made for it: %w", err)
		}
	}
	return replace(line, spans, func(start int) string { return cmp.Or(quoted[start], alias) }), nil
}

// rereading lists the commands that join their arguments, or keep them, to be split later.
var rereading = []string{"eval", "set", "ssh", "su", "trap", "watch", "parallel", "-c"}

// quotedArguments returns the worktree's path, quoted to suit, for each offset at which a plain argument begins.
func (m Move) quotedArguments(line string) map[int]string {
	quoted := map[int]string{}
	file, err := syntax.NewParser().Parse(strings.NewReader(line), "")
	if err != nil {
		return quoted
	}
	note := func(word *syntax.Word) {
		start := int(word.Pos().Offset())
		if strings.ContainsAny(line[start:word.End().Offset()], " \t\n") {
			return
		}
		switch line[start] {
		case '\'':
			quoted[start+1] = inSingleQuotes.Replace(m.To)
		case '"':
			quoted[start+1] = inDoubleQuotes.Replace(m.To)
		default:
			quoted[start] = Quote(m.To)
		}
	}
	syntax.Walk(file, func(node syntax.Node) bool {
		switch node := node.(type) {
		case *syntax.Word:
			return false
		case *syntax.BinaryCmd:
			return node.Op == syntax.AndStmt || node.Op == syntax.OrStmt
		case *syntax.Redirect:
			if node.Hdoc == nil && node.Op != syntax.WordHdoc {
				note(node.Word)
			}
		case *syntax.CallExpr:
			for _, word := range node.Args {
				if slices.Contains(rereading, word.Lit()) {
					break
				}
				note(word)
			}
		}
		return true
	})
	return quoted
}

// alias returns a path to the worktree that needs no quotes. It leads through a link in the temporary folder.
func (m Move) alias() (string, error) {
	dir := filepath.Join(os.TempDir(), fmt.Sprint("coppice-", os.Getuid()))
	if needsQuotes().MatchString(dir) {
		return "", fmt.Errorf("%s needs them too", dir)
	}
	_ = os.Mkdir(dir, 0o700)
	// Only a folder's owner can use one with this mode.
	if info, err := os.Lstat(dir); err != nil || !info.IsDir() || info.Mode().Perm() != 0o700 {
		return "", fmt.Errorf("%s is not a private folder", dir)
	}
	parent := filepath.Dir(m.To)
	link := filepath.Join(dir, digest(parent))
	err := os.Symlink(parent, link)
	if target, _ := os.Readlink(link); target != parent {
		return "", err
	}
	return filepath.Join(link, filepath.Base(m.To)), nil
}

// Check is Command for a check, which may use tools of the checkout's: only what the worktree has too is replaced.
func (m Move) Check(line string) (string, error) {
	return m.Command(line, slices.DeleteFunc(m.Mentions(line), func(span []int) bool {
		path := restOfPath().FindString(line[span[1]:])
		return !exists(m.To+path) && isTool(line[span[0]:span[1]], path)
	}))
}

var restOfPath = text.Pattern(`^(/[\pL\pN_.+@-]+)*`)
