package publish

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"strings"

	"github.com/coppice/coppice/runner/task"
	"github.com/coppice/coppice/runner/text"
)

func (c *call) title() string {
	if others := len(c.tasks) - 1; others > 0 {
		return fmt.Sprintf("%s, and %d more", c.tasks[0].Subject(), others)
	}
	return c.tasks[0].Subject()
}

// body says what was asked, what changed and what was checked, above the repository's template. It has none of the
// agent's own words.
func (c *call) body(ctx context.Context) (string, error) {
	var asked []string
	for _, t := range c.tasks {
		for line := range strings.Lines(t.CommitMessage()) {
			if title := strings.TrimSpace(strings.TrimPrefix(line, "- ")); title != "" {
				asked = append(asked, "- "+markup().ReplaceAllString(task.Printable(title), `\$0`))
			}
		}
	}
	changed, err := c.changedFiles(ctx)
	if err != nil {
		return "", err
	}
	parts := []string{text.Head(strings.Join(asked, "\n"), 8000), "Changed:\n\n" + text.Fenced(changed)}
	if checks := c.pub.Pushed.Checks; len(checks) > 0 {
		parts = append(parts, "These checks passed before the push:\n\n"+text.Fenced(strings.Join(checks, "\n")))
	}
	template, err := c.template(ctx)
	return strings.TrimSpace(strings.Join(append(parts, template), "\n\n")), err
}

var markup = text.Pattern("[\\\\`*_\\[\\]<>|~@&!]")

func (c *call) changedFiles(ctx context.Context) (string, error) {
	const most = 50
	from, err := c.onTarget(ctx, c.pub.Tip)
	if err != nil {
		return "", err
	}
	changes, err := c.repo.Diff(ctx, from.Tree, c.pub.Tip.Tree, nil)
	var lines []string
	for _, change := range changes[:min(len(changes), most)] {
		lines = append(lines, fmt.Sprintf("%s  +%d -%d", text.Line(task.Path(change.Path).String(), 200), change.Added, change.Deleted))
	}
	if len(changes) > most {
		lines = append(lines, fmt.Sprintf("and %d more", len(changes)-most))
	}
	return strings.Join(lines, "\n"), err
}

// template reads the target's, as the forge would.
func (c *call) template(ctx context.Context) (string, error) {
	for _, path := range c.forge.Templates() {
		content, err := c.repo.Read(ctx, c.target.Tree, path)
		if !errors.Is(err, fs.ErrNotExist) {
			return text.Head(task.Printable(strings.TrimPrefix(string(content), "\uFEFF")), 20_000), err
		}
	}
	return "", nil
}
