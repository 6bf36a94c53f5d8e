package cli

import (
	"context"
	"errors"
	"io"
	"os"
	"os/exec"
	"syscall"

	"github.com/coppice/coppice/runner"
)

// page shows what write writes in the pager that git would use, or prints it if that fails.
func page(ctx context.Context, write func(context.Context, io.Writer) error) error {
	pager, err := runner.Pager(ctx)
	if err != nil {
		return write(ctx, os.Stdout)
	}
	paging := context.WithoutCancel(ctx) // Ctrl-C is the pager's to handle
	cmd := exec.CommandContext(paging, "sh", "-c", pager)
	cmd.Stdout, cmd.Stderr = os.Stdout, os.Stderr
	cmd.Env = append([]string{"LESS=FRX", "LV=-c"}, os.Environ()...)
	input, err := cmd.StdinPipe()
	if err != nil || cmd.Start() != nil {
		return write(ctx, os.Stdout)
	}
	err = write(paging, input)
	_ = input.Close()
	const notFound = 127
	if _ = cmd.Wait(); cmd.ProcessState.ExitCode() == notFound {
		return write(ctx, os.Stdout)
	}
	if errors.Is(err, syscall.EPIPE) { // the reader has seen enough
		return nil
	}
	return err
}
