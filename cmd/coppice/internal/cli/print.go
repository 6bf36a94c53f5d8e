package cli

import (
	"context"
	"fmt"
	"os"
	"strings"

	"github.com/charmbracelet/x/ansi"
	"golang.org/x/term"

	"github.com/coppice/coppice/cmd/coppice/internal/words"
	"github.com/coppice/coppice/mcp"
	"github.com/coppice/coppice/runner/task"
	"github.com/coppice/coppice/runner/text"
)

// printJSON escapes the C1 controls too, which encoding/json leaves for a terminal
// to obey.
func printJSON(reply any) { fmt.Println(safeJSON(reply)) }

func safeJSON(reply any) string {
	var safe strings.Builder
	for _, r := range string(text.JSON(reply)) {
		if r >= 0x7f && r <= 0x9f {
			fmt.Fprintf(&safe, `\u%04x`, r)
		} else {
			safe.WriteRune(r)
		}
	}
	return safe.String()
}

// say prints a line. Nothing that an agent wrote can drive the terminal through it.
func say(format string, args ...any) {
	fmt.Println(task.Printable(fmt.Sprintf(format, args...)))
}

// remark is say for stderr, with a label. It skips empty lines.
func remark(label string, lines ...string) {
	for _, line := range lines {
		if line != "" {
			fmt.Fprintln(os.Stderr, label+":", task.Printable(line))
		}
	}
}

// show prints a reply as JSON, or else through forPeople.
func (a *app) show(reply any, forPeople func()) {
	a.busy.hide()
	if a.json {
		printJSON(mcp.Present(reply))
	} else {
		forPeople()
	}
}

// sayCancelling tells the user what a Ctrl-C does, until stop is called.
func (a *app) sayCancelling(ctx context.Context, what string) (stop func() bool) {
	return context.AfterFunc(ctx, func() {
		a.busy.hide()
		remark("coppice", "cancelling the "+what+"; its work is kept")
	})
}

// follow returns what prints a live transcript, or nil where stdout is for JSON.
func (a *app) follow() (follow func(string), finish func()) {
	if a.json {
		return nil, func() {}
	}
	last := "\n"
	follow = func(output string) {
		last = output
		a.busy.print(os.Stdout, task.Printable(output))
	}
	return follow, func() {
		a.busy.hide()
		if !strings.HasSuffix(last, "\n") {
			fmt.Println()
			last = "\n"
		}
	}
}

// printTable aligns columns under a header on a terminal, and separates them with
// tabs otherwise.
func (a *app) printTable(header []string, rows [][]string) {
	if !a.terminal {
		for _, row := range rows {
			say("%s", strings.Join(row, "\t"))
		}
		return
	}
	rows = append([][]string{header}, rows...)
	widths := make([]int, len(header))
	for _, row := range rows {
		for i, cell := range row {
			widths[i] = max(widths[i], ansi.StringWidth(cell))
		}
	}
	for _, row := range rows {
		line := ""
		for i, cell := range row {
			line += cell + strings.Repeat(" ", widths[i]+2-ansi.StringWidth(cell))
		}
		line = strings.TrimRight(line, " ")
		if width, _, _ := term.GetSize(int(os.Stdout.Fd())); header[len(header)-1] == "PROMPT" && width > 0 {
			line = ansi.Truncate(line, width, "…")
		}
		say("%s", line)
	}
}

func printRefusal(code task.Code, problem *task.Problem) {
	remark("refused ("+string(code)+")", words.Problem(problem))
}

func warn(warnings []string) { remark("warning", warnings...) }
