package cli

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"strings"

	"github.com/coppice/coppice/runner"
)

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
