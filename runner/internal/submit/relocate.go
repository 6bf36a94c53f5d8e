package submit

import (
	"cmp"
	"path/filepath"
	"regexp"
	"strings"
	"unicode/utf8"

	"github.com/coppice/coppice/runner/internal/config"
	"github.com/coppice/coppice/runner/text"
)

// relocate is inWorktree with a warning that names the argument.
func (s *submission) relocate(argument, words string) string {
	moved := s.inWorktree(words)
	if moved != words {
		s.warn("%s names the checkout by its absolute path, which was rewritten to the worktree's", argument)
	}
	return moved
}

// inWorktree replaces the checkout's path with the worktree's. An agent that was
// given the former would edit the user's files.
func (s *submission) inWorktree(words string) string {
	wt := s.task.Worktree
	if wt == nil || s.task.Repo.Root == "" {
		return words
	}
	// The worktree's own path is matched too, since it may lie below the checkout.
	roots := []string{regexp.QuoteMeta(wt.Path), regexp.QuoteMeta(s.task.Repo.Root)}
	if typed := s.typedRoot(); typed != "" {
		roots = append(roots, regexp.QuoteMeta(typed))
	}
	pattern := regexp.MustCompile(strings.Join(roots, "|"))
	pattern.Longest()
	var out strings.Builder
	copied := 0
	for _, match := range pattern.FindAllStringIndex(words, -1) {
		before, after := words[max(0, match[0]-utf8.UTFMax):match[0]], words[match[1]:]
		if !endsInName().MatchString(before) && !continuesName().MatchString(after) {
			out.WriteString(words[copied:match[0]] + wt.Path)
			copied = match[1]
		}
	}
	return out.String() + words[copied:]
}

// These tell the checkout /src/app from /old/src/app and /src/app-2.
var (
	endsInName    = text.Pattern(`[\pL\pN_.-]$`)
	continuesName = text.Pattern(`^\.?[\pL\pN_-]`)
)

// typedRoot returns the checkout's path as the caller spells it, through symlinks.
func (s *submission) typedRoot() string {
	dir, _ := filepath.Abs(config.ExpandHome(cmp.Or(s.req.Cwd, s.config.Cwd)))
	for ; dir != filepath.Dir(dir); dir = filepath.Dir(dir) {
		if config.Resolve(dir) == s.task.Repo.Root {
			return dir
		}
	}
	return ""
}

// inCheckout maps a path in the task's worktree to the same one in the checkout.
func (s *submission) inCheckout(path string) string {
	if wt := s.task.Worktree; wt != nil {
		if relative, inside := config.Within(wt.Path, path); inside {
			return filepath.Join(cmp.Or(s.task.Repo.Root, s.task.Cwd), relative)
		}
	}
	return path
}
