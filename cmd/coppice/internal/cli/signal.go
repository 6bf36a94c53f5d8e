package cli

import (
	"context"
	"os/signal"
	"syscall"
)

// untilStopped ends ctx when the terminal closes or the process is asked to end, so that a
// merge can stop its check. Under nohup, the terminal does not count.
func untilStopped(ctx context.Context) (context.Context, context.CancelFunc) {
	if signal.Ignored(syscall.SIGHUP) {
		return signal.NotifyContext(ctx, syscall.SIGTERM)
	}
	return signal.NotifyContext(ctx, syscall.SIGTERM, syscall.SIGHUP)
}
