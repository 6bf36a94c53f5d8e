package demo

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"time"

	"github.com/coppice/coppice/runner/task"
)

// stopAndDelete cancels every task and merge, waits for them, and deletes the scratch folder.
func (s *scratch) stopAndDelete(ctx context.Context) error {
	ctx, stop := context.WithTimeout(ctx, 30*time.Second)
	defer stop()
	s.closeServer()
	// A second Ctrl-C can kill a cancel, and a supervisor that is exiting can still write a file.
	if s.client != nil { // without a server, nothing was started
		if err := retry(ctx, func() error { return s.cancelAll(ctx) }); err != nil {
			return fmt.Errorf("stop the tasks in %s: %w", s.dir, err)
		}
	}
	return retry(ctx, func() error { return os.RemoveAll(s.dir) })
}

// cancelAll cancels what runs. It returns nil only if it found nothing to cancel.
func (s *scratch) cancelAll(ctx context.Context) error {
	out, err := s.command(ctx, s.program, "list", "--all", "--limit", "0", "--json").Output()
	if err != nil {
		return fmt.Errorf("coppice list: %w", err)
	}
	var list task.List
	if err := json.Unmarshal(out, &list); err != nil {
		return fmt.Errorf("coppice list: %w", err)
	}
	var busy []string
	for _, t := range list.Tasks {
		if !t.Status.Finished() || t.Job.Running() {
			busy = append(busy, t.TaskID)
		}
	}
	if len(busy) == 0 {
		return nil
	}
	err = s.command(ctx, s.program, append([]string{"cancel"}, busy...)...).Run()
	return errors.Join(fmt.Errorf("%v had not ended", busy), err)
}

// retry calls try until it succeeds or ctx ends, and returns its last error.
func retry(ctx context.Context, try func() error) error {
	for {
		err := try()
		if err == nil {
			return nil
		}
		select {
		case <-ctx.Done():
			return err
		case <-time.After(50 * time.Millisecond):
		}
	}
}
