package cli

import (
	"context"
	"os"
	"os/signal"
	"syscall"
	"time"
)

// untilStopped ends ctx when the terminal closes or the process is asked to end, so that it
// can end in order. Under nohup, the terminal does not count.
func untilStopped(ctx context.Context) (context.Context, context.CancelFunc) {
	if signal.Ignored(syscall.SIGHUP) {
		return signal.NotifyContext(ctx, syscall.SIGTERM)
	}
	return signal.NotifyContext(ctx, syscall.SIGTERM, syscall.SIGHUP)
}

// untilInterrupted returns a context that Ctrl-C ends. Another Ctrl-C ends the process, but only after the first has
// had time to cancel tasks or finish a write: people press twice, and timeout sends two.
func untilInterrupted() context.Context {
	const patience = 2 * time.Second
	ctx, cancel := context.WithCancel(context.Background())
	interrupts := make(chan os.Signal, 2)
	signal.Notify(interrupts, os.Interrupt)
	go func() {
		<-interrupts
		cancel()
		time.Sleep(patience)
		<-interrupts
		remark("coppice", "ended without waiting; run coppice list, which shows what still runs and settles any merge")
		os.Exit(int(exitInterrupted))
	}()
	return ctx
}
