package agent

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/coppice/coppice/runner/task"
)

// A comment is a reviewer's. It has no path if it is on the whole work, or on lines that are gone.
type comment struct {
	path        string
	first, last int
	text        string
}

// parseComments reads the prompt with which Coppice sends review comments. It returns none for any other.
func parseComments(prompt string) (comments []comment) {
	_, list, _ := strings.Cut(prompt, task.BeforeComments)
	place := regexp.MustCompile(`^"([^"]+)"(?:, lines? (\d+)(?: to (\d+))?)?\.(?: The lines:)?\n`)
	for _, part := range regexp.MustCompile(`\n\nComment \d+ is on `).Split(list, -1)[1:] {
		c := comment{text: lastFencedBlock(part)}
		if match := place.FindStringSubmatch(part); match != nil {
			c.path = match[1]
			c.first, _ = strconv.Atoi(cmp.Or(match[2], "1"))
			c.last, _ = strconv.Atoi(cmp.Or(match[3], match[2], "1"))
		}
		comments = append(comments, c)
	}
	return comments
}

// lastFencedBlock returns, on one line, the content of the block that text ends with.
func lastFencedBlock(text string) string {
	end := max(0, strings.LastIndex(text, "\n"))
	fence := text[end:] + "\n"
	block := text[:end]
	if start := strings.LastIndex(block, fence); start >= 0 {
		block = block[start+len(fence):]
	}
	return strings.Join(strings.Fields(block), " ")
}

// address makes a change for each comment. It works from the bottom up, so that the line numbers hold.
func (t *turn) address(ctx context.Context, comments []comment) error {
	slices.SortStableFunc(comments, func(a, b comment) int { return b.first - a.first })
	var done []string
	for _, c := range comments {
		did, err := t.addressOne(ctx, c)
		if err != nil {
			return err
		}
		done = append(done, "- "+did+"\n")
	}
	slices.Reverse(done)
	return t.say(ctx, "I went through the review:\n\n"+strings.Join(done, "")+"\n"+disclaimer+
		" I remove a debug line that you point at, and only quote any other comment.")
}

func (t *turn) addressOne(ctx context.Context, c comment) (did string, err error) {
	syntax := commentSyntax(c.path)
	if _, err := os.Stat(c.path); err != nil || syntax == "" {
		path, err := t.appendNote(ctx, c.text)
		return fmt.Sprintf("Wrote a comment into `%s`.", path), err
	}
	content, err := t.read(ctx, c.path)
	if err != nil {
		return "", err
	}
	lines := strings.SplitAfter(content, "\n")
	first, end := min(c.first, len(lines))-1, min(c.last, len(lines))
	if i := slices.IndexFunc(lines[first:end], isDebugLine); i >= 0 {
		lines = slices.Delete(lines, first+i, first+i+1)
		did = fmt.Sprintf("Removed the debug line at `%s:%d`.", c.path, first+i+1)
	} else {
		indent := strings.TrimSuffix(lines[first], strings.TrimLeft(lines[first], " \t"))
		lines = slices.Insert(lines, first, indent+fmt.Sprintf(syntax, "Review: "+c.text)+"\n")
		did = fmt.Sprintf("Quoted your comment above `%s:%d`.", c.path, c.first)
	}
	return did, t.write(ctx, c.path, strings.Join(lines, ""))
}

func isDebugLine(line string) bool {
	return strings.HasPrefix(strings.TrimSpace(line), `console.log("DEBUG`)
}

// commentSyntax returns the format of a comment in a file, or "" if it can have none.
func commentSyntax(path string) string {
	switch filepath.Ext(path) {
	case ".js":
		return "// %s"
	case ".sh":
		return "# %s"
	case ".html", ".md":
		return "<!-- %s -->"
	}
	return ""
}
