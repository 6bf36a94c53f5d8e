package submit

import (
	"bytes"
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"unicode/utf8"

	"github.com/coppice/coppice/runner/internal/config"
	"github.com/coppice/coppice/runner/internal/workspace"
)

// maxPrompt bounds the prompt with all that is added to it. A back end may take less.
const maxPrompt = 1_000_000

// briefing is what a model is told before the caller's prompt.
func (s *submission) briefing() string {
	set, dir := s.turn.Settings, s.record.WorkDir()
	lines := []string{"You are working in " + dir + "."}
	if s.record.Worktree != nil {
		lines = append(lines, "It is in a git worktree of your own. Change nothing outside that worktree, and leave git stash alone: "+
			"the stash is shared with other checkouts. You need not commit; your changes are collected when you finish.")
	}
	switch {
	case s.turn.ReadOnly:
		lines = append(lines, "This task is read-only: change no file, and give your findings in your reply.")
	case len(set.EditScope) > 0:
		lines = append(lines, "Change only these paths, which are relative to that folder (! excludes): "+strings.Join(set.EditScope, ", "))
	}
	switch {
	case s.turn.AutoApproved:
	case len(set.AllowCommands) > 0:
		lines = append(lines, "You may run only shell commands that start with one of these, as any other may end your turn: "+strings.Join(set.AllowCommands, ", "))
	default:
		lines = append(lines, "Use your file tools, not the shell: a command that needs approval may end your turn.")
	}
	return strings.Join(lines, "\n")
}

// prompt is the caller's prompt, followed by what the other arguments add.
func (s *submission) prompt() (string, error) {
	parts := []string{s.relocate("prompt", s.req.Prompt)}
	if orders := s.turn.Settings.Instructions; orders != "" {
		parts = append(parts, "Standing instructions:\n"+s.relocate("instructions", orders))
	}
	if len(s.req.Acceptance) > 0 {
		parts = append(parts, "The work is done when all of these hold:\n- "+s.relocate("acceptance", strings.Join(s.req.Acceptance, "\n- ")))
	}
	prompt := strings.Join(parts, "\n\n")
	for _, name := range s.req.ContextFiles {
		file, err := s.contextFile(name, maxPrompt-len(prompt))
		if err != nil {
			return "", err
		}
		prompt += "\n\n" + file
	}
	if len(prompt) > maxPrompt {
		return "", fmt.Errorf("prompt: with its context it is %d bytes; the limit is %d", len(prompt), maxPrompt)
	}
	return prompt, nil
}

func (s *submission) contextFile(name string, room int) (string, error) {
	source, err := s.config.Locate("context_files", s.record.Cwd, s.inCheckout(name))
	if err != nil {
		return "", err
	}
	shown := s.inWorktree(source)
	if filepath.IsAbs(name) {
		s.relocate("context_files", source)
	}
	// A later turn gets the file as the agent left it, but no link that it planted.
	if shown != source && workspace.Of(s.store, s.record).Present() {
		if _, err := os.Stat(shown); err == nil && config.Resolve(shown) == shown {
			source = shown
		}
	}
	switch info, err := os.Stat(source); {
	case os.IsNotExist(err):
		return "", fmt.Errorf("context_files: %q does not exist", name)
	case err != nil:
		return "", fmt.Errorf("context_files: %w", err)
	case !info.Mode().IsRegular():
		return "", fmt.Errorf("context_files: %q is not a file", name)
	case info.Size() > int64(room):
		return "", fmt.Errorf("context_files: %q takes the prompt past its limit of %d bytes; name it in the prompt instead", name, maxPrompt)
	}
	content, err := config.ReadText(source)
	if err != nil {
		return "", fmt.Errorf("context_files: %w", err)
	}
	if !utf8.Valid(content) || bytes.IndexByte(content, 0) >= 0 {
		return "", fmt.Errorf("context_files: %q is not UTF-8 or UTF-16 text", name)
	}
	return fmt.Sprintf("<file path=%q>\n%s\n</file>", shown, bytes.TrimSuffix(content, []byte("\n"))), nil
}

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
	wt := s.record.Worktree
	if wt == nil || s.record.Repo.Root == "" {
		return words
	}
	// The worktree's own path is matched too, since it may lie below the checkout.
	roots := []string{regexp.QuoteMeta(wt.Path), regexp.QuoteMeta(s.record.Repo.Root)}
	if typed := s.typedRoot(); typed != "" {
		roots = append(roots, regexp.QuoteMeta(typed))
	}
	pattern := regexp.MustCompile(strings.Join(roots, "|"))
	pattern.Longest()
	var out strings.Builder
	copied := 0
	for _, match := range pattern.FindAllStringIndex(words, -1) {
		before, after := words[max(0, match[0]-utf8.UTFMax):match[0]], words[match[1]:]
		if !endsInName.MatchString(before) && !continuesName.MatchString(after) {
			out.WriteString(words[copied:match[0]] + wt.Path)
			copied = match[1]
		}
	}
	return out.String() + words[copied:]
}

// These tell the checkout /src/app from /old/src/app and /src/app-2.
var (
	endsInName    = regexp.MustCompile(`[\pL\pN_.-]$`)
	continuesName = regexp.MustCompile(`^\.?[\pL\pN_-]`)
)

// typedRoot returns the checkout's path as the caller spells it, through symlinks.
func (s *submission) typedRoot() string {
	dir, _ := filepath.Abs(config.ExpandHome(cmp.Or(s.req.Cwd, s.config.Cwd)))
	for ; dir != filepath.Dir(dir); dir = filepath.Dir(dir) {
		if config.Resolve(dir) == s.record.Repo.Root {
			return dir
		}
	}
	return ""
}
