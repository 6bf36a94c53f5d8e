// Package owncode makes a worktree run its own code. It finds what would lead a program there to the user's
// checkout or to another task's (variables, links, virtual environments, build folders and file times), and
// leads it to the worktree. It runs no program, and may import config and text.
package owncode

import (
	"bytes"
	"crypto/sha256"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/coppice/coppice/runner/internal/config"
	"github.com/coppice/coppice/runner/text"
)

// A Move says which folders a worktree stands in for.
type Move struct {
	// From lists the user's checkouts.
	From []string
	// To is the worktree.
	To string
	// Siblings begins the path of each other task's worktree. If it is set, To stands in for those too.
	Siblings string
	// State is Coppice's state folder, which may lie in a checkout and is no part of it.
	State string
}

// inOther returns an absolute path from the root of the other checkout that it leads into, if there is one.
func (m Move) inOther(path string) (relative string, found bool) {
	if !filepath.IsAbs(path) {
		return "", false
	}
	if relative, found = m.cutRoot(filepath.Clean(path)); found {
		return relative, true
	}
	return m.cutRoot(config.Resolve(path))
}

func (m Move) cutRoot(path string) (relative string, found bool) {
	if within(m.To, path) {
		return "", false
	}
	if rest, inSibling := strings.CutPrefix(path, m.Siblings); inSibling && m.Siblings != "" {
		_, rest, _ = strings.Cut(rest, string(filepath.Separator))
		return filepath.Clean(rest), true
	}
	for _, root := range m.From {
		rest, inside := config.Within(root, path)
		isState := within(m.State, path) && !within(m.State, root)
		if inside && !isState && (!found || len(rest) < len(relative)) { // one checkout may lie in another
			relative, found = rest, true
		}
	}
	return relative, found
}

// Mentions returns the start and end of each place where text has the path of one of the other checkouts.
func (m Move) Mentions(text string) (spans [][]int) {
	// The state folder and the worktree are matched too, since they may lie below a checkout.
	roots := []string{regexp.QuoteMeta(m.To), regexp.QuoteMeta(m.State)}
	if m.Siblings != "" {
		roots = append(roots, regexp.QuoteMeta(m.Siblings)+`[\w-]+`)
	}
	for _, root := range m.From {
		roots = append(roots, regexp.QuoteMeta(root))
	}
	pattern, err := regexp.Compile(strings.Join(roots, "|"))
	if err != nil {
		return nil // a path that is not UTF-8
	}
	pattern.Longest()
	return slices.DeleteFunc(pattern.FindAllStringIndex(text, -1), func(span []int) bool {
		before, root, after := text[max(0, span[0]-utf8.UTFMax):span[0]], text[span[0]:span[1]], text[span[1]:]
		return root == m.To || !slices.Contains(m.From, root) && root == m.State ||
			endsInName().MatchString(before) || continuesName().MatchString(after)
	})
}

// These tell the checkout /src/app from /old/src/app and /src/app-2.
var (
	endsInName    = text.Pattern(`[\pL\pN_.-]$`)
	continuesName = text.Pattern(`^\.?[\pL\pN_-]`)
)

// Text returns words with the worktree's path in place of the other checkouts'.
func (m Move) Text(words string) string {
	return replace(words, m.Mentions(words), func(int) string { return m.To })
}

// replace puts in place of each span what with returns for its start.
func replace(text string, spans [][]int, with func(start int) string) string {
	var out strings.Builder
	copied := 0
	for _, span := range spans {
		out.WriteString(text[copied:span[0]] + with(span[0]))
		copied = span[1]
	}
	return out.String() + text[copied:]
}

func within(dir, path string) bool {
	_, inside := config.Within(dir, path)
	return inside
}

func exists(path string) bool {
	_, err := os.Lstat(path)
	return err == nil
}

func digest(text string) string { return fmt.Sprintf("%x", sha256.Sum256([]byte(text)))[:12] }

// readSmall returns a regular file's text, or "" if it is large, binary or cannot be read.
func readSmall(file string) string {
	if info, err := os.Stat(file); err != nil || !info.Mode().IsRegular() || info.Size() > 1<<20 {
		return ""
	}
	content, err := os.ReadFile(file)
	if err != nil || bytes.IndexByte(content, 0) >= 0 {
		return ""
	}
	return string(content)
}
