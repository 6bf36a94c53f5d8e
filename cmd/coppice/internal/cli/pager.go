package cli

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"strings"

	"github.com/coppice/coppice/runner"
	"github.com/coppice/coppice/runner/task"
)

// colour makes a patch safe for a terminal, and colours it as git does.
func colour(patch string) string {
	var out strings.Builder
	plain, inHunk := os.Getenv("NO_COLOR") != "", false
	for line := range strings.Lines(patch) {
		// Each line is cleaned alone, so that no file can forge a line of the patch.
		line = strings.ReplaceAll(strings.ReplaceAll(strings.TrimSuffix(line, "\n"), "\r", "^M"), "\x1b", "^[")
		inHunk = strings.HasPrefix(line, "@@") || inHunk && !strings.HasPrefix(line, "diff ")
		code := "1"
		if inHunk {
			code = map[string]string{"+": "32", "-": "31", "@": "36"}[line[:min(1, len(line))]]
		}
		if line = task.Printable(line); !plain && code != "" {
			line = "\x1b[" + code + "m" + line + "\x1b[m"
		}
		out.WriteString(line + "\n")
	}
	return out.String()
}

// page shows text in the pager that git would use, or prints it if that fails.
func page(ctx context.Context, text string) {
	if text == "" {
		return
	}
	pager, err := runner.Pager(ctx)
	if err == nil {
		// Ctrl-C is the pager's to handle.
		cmd := exec.CommandContext(context.WithoutCancel(ctx), "sh", "-c", pager)
		cmd.Stdin, cmd.Stdout, cmd.Stderr = strings.NewReader(text), os.Stdout, os.Stderr
		cmd.Env = append([]string{"LESS=FRX", "LV=-c"}, os.Environ()...)
		const notFound = 127
		if _ = cmd.Run(); cmd.ProcessState != nil && cmd.ProcessState.ExitCode() != notFound {
			return
		}
	}
	fmt.Print(text)
}
