package main

import (
	"errors"
	"os"
	"os/exec"
	"os/signal"
	"syscall"
	"time"
)

// endWhenSignalled ends the run as agy does at SIGINT and SIGTERM. The conversation is kept.
func endWhenSignalled(conversation string) {
	signals := make(chan os.Signal, 1)
	signal.Notify(signals, os.Interrupt, syscall.SIGTERM)
	go func() {
		<-signals
		finish(result{Conversation: conversation, Status: "ERROR", Error: "interrupted", FinishedReason: "interrupted"}, 1)
	}()
}

// awaitModel lets the time of a model's request pass after a command that a signal ended. Otherwise the next
// order could run before this process has had the same signal.
func awaitModel(commandErr error) {
	if exit, ok := errors.AsType[*exec.ExitError](commandErr); ok && !exit.Exited() {
		time.Sleep(time.Second)
	}
}
