package submit

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/coppice/coppice/runner/internal/config"
	"github.com/coppice/coppice/runner/internal/secret"
	"github.com/coppice/coppice/runner/task"
	"github.com/coppice/coppice/runner/text"
	"github.com/coppice/coppice/runner/textfile"
)

// maxPrompt bounds the prompt with all that is added to it. A back end may take less.
const maxPrompt = 1_000_000

// prompt is the caller's prompt, followed by what the other arguments add.
func (s *submission) prompt(ctx context.Context) (string, error) {
	prompt := s.relocate("prompt", s.req.Prompt)
	if orders := s.turn.Settings.Instructions; orders != "" {
		s.orders.Standing = "\n\nStanding instructions:\n" + s.relocate("instructions", orders)
		prompt += s.orders.Standing
	}
	if len(s.req.Acceptance) > 0 {
		criteria := s.relocate("acceptance", strings.Join(s.req.Acceptance, "\n- "))
		prompt += "\n\nThe work is done when all of these hold:\n- " + criteria
	}
	for _, name := range s.req.ContextFiles {
		file, err := s.contextFile(ctx, name, maxPrompt-len(prompt))
		if err != nil {
			return "", err
		}
		prompt += "\n\n" + file
	}
	if len(prompt) > maxPrompt {
		return "", task.Invalid("prompt", "with its context it is %d bytes; the limit is %d", len(prompt), maxPrompt)
	}
	return prompt, nil
}

func (s *submission) contextFile(ctx context.Context, name string, room int) (string, error) {
	source, err := s.config.Locate("context_files", s.task.Cwd, s.inCheckout(name))
	if err != nil {
		return "", err
	}
	if filepath.IsAbs(name) {
		s.relocate("context_files", source)
	}
	read := func() ([]byte, bool) {
		content, err := s.readTasksVersion(ctx, source, room)
		return content, err == nil
	}
	if why := cmp.Or(secret.ByFile(name, read), secret.ByFile(source, read)); why != "" {
		return s.withhold(name, why), nil
	}
	content, err := s.readTasksVersion(ctx, source, room)
	if errors.Is(err, fs.ErrNotExist) {
		return "", task.Invalid("context_files", "%q does not exist", name)
	}
	if err != nil {
		return "", task.Invalid("context_files", "%q: %w", name, err)
	}
	switch content, err = textfile.Decode(content); {
	case err != nil:
		return "", task.Invalid("context_files", "%q: %w", name, err)
	case secret.ByContent(content) != "":
		return s.withhold(name, secret.ByContent(content)), nil
	}
	return fmt.Sprintf("<file path=%q>\n%s\n</file>", s.inWorktree(source), bytes.TrimSuffix(content, []byte("\n"))), nil
}

func (s *submission) withhold(name, why string) string {
	s.warn("context_files: %s was withheld: %s", text.Line(name, 200), why)
	s.turn.RecipeOutput.Withheld = append(s.turn.RecipeOutput.Withheld, task.Omitted{Path: task.Path(name), Reason: why})
	s.turn.RecipeOutput.WithheldCount++
	return fmt.Sprintf("The file %q was withheld, since it may hold credentials. Do not open it.", name)
}

// readTasksVersion prefers the task's own version of a file of the checkout: the
// one in its named base, or the one that its last turn left.
func (s *submission) readTasksVersion(ctx context.Context, path string, room int) ([]byte, error) {
	if wt := s.task.Worktree; wt != nil && (wt.BaseNamed || len(s.earlier) > 0) {
		if relative, inside := config.Within(s.task.Repo.Root, path); inside {
			content, err := s.task.Repo.Read(ctx, cmp.Or(wt.Work.Tree, wt.Origin.Tree), filepath.ToSlash(relative))
			if !errors.Is(err, fs.ErrNotExist) {
				return content, err
			}
		}
	}
	switch info, err := os.Stat(path); {
	case err != nil:
		return nil, err
	case !info.Mode().IsRegular():
		return nil, errors.New("it is not a file")
	case info.Size() > int64(room):
		return nil, fmt.Errorf("it takes the prompt past its limit of %d bytes; name it in the prompt instead", maxPrompt)
	}
	return os.ReadFile(path)
}
