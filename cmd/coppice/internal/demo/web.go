package demo

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"strconv"
	"syscall"
	"time"
)

// Web is the demo in a browser.
type Web struct {
	// Port is the one to listen on; 0 is any that is free.
	Port int
	// Stdout gets the address, and Stderr all else.
	Stdout, Stderr io.Writer
	// Open, if set, is given an address that works once.
	Open func(address string)
}

// Run starts a fleet in a scratch repository, and serves it until ctx ends. Then it stops and deletes it all.
func (w Web) Run(ctx context.Context) error {
	s, err := newScratch(w.Stderr)
	if err != nil {
		return err
	}
	s.say("Starting tasks in a scratch repository. Their agent is a script, not a model, so it needs no account.")
	if err = startFleet(ctx, s); err == nil {
		s.say("Press Ctrl-C to stop them and delete %s.", s.dir)
		err = w.serve(ctx, s)
	}
	cleanupErr := s.stopAndDelete(context.WithoutCancel(ctx))
	if ctx.Err() != nil {
		return cleanupErr // being stopped is how the demo ends
	}
	return errors.Join(err, cleanupErr)
}

// serve runs coppice web. That opens no browser, since it has the scratch home and no display.
func (w Web) serve(ctx context.Context, s *scratch) error {
	web := s.command(ctx, s.program, "web", "--json", "--no-open", "--port", strconv.Itoa(w.Port))
	web.Cancel = func() error { return web.Process.Signal(syscall.SIGTERM) }
	web.WaitDelay, web.Stderr = 5*time.Second, w.Stderr
	stdout, err := web.StdoutPipe()
	if err != nil {
		return err
	}
	if err := web.Start(); err != nil {
		return err
	}
	var served struct {
		URL       string `json:"url"`
		SingleUse string `json:"single_use_url"`
	}
	if json.NewDecoder(stdout).Decode(&served) == nil {
		if _, _ = fmt.Fprintln(w.Stdout, served.URL); w.Open != nil {
			w.Open(served.SingleUse)
		}
	}
	_, _ = io.Copy(io.Discard, stdout)
	if err := web.Wait(); err != nil {
		return fmt.Errorf("coppice web: %w", err)
	}
	return nil
}
