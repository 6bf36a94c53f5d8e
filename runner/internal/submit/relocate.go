package submit

import (
	"cmp"
	"path/filepath"

	"github.com/coppice/coppice/runner/internal/config"
	"github.com/coppice/coppice/runner/internal/owncode"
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
	if s.task.Worktree == nil || s.task.Repo.Root == "" {
		return words
	}
	return s.move().Text(words)
}

// relocateCommand is relocate for a shell's command line, in which each path must stay one word.
func (s *submission) relocateCommand(line string) (string, error) {
	if s.relocate("the command", line) == line {
		return line, nil
	}
	return s.move().Command(line, s.move().Mentions(line))
}

func (s *submission) move() owncode.Move {
	m := owncode.Move{From: []string{s.task.Repo.Root}, To: s.task.Worktree.Path, State: s.config.Home}
	if s.source != nil {
		m.From = append(m.From, s.source.Worktree.Path)
	}
	if typed := s.typedRoot(); typed != "" {
		m.From = append(m.From, typed)
	}
	return m
}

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
