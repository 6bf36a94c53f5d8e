package store

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
)

// Probe makes the state folder, and returns an error unless each part of it that all tasks share can be written.
func (s *Store) Probe() error {
	if err := s.Init(); err != nil {
		return err
	}
	for _, dir := range append(s.sharedFolders(), s.Config.Home, s.path("worktrees"), s.path("tmp")) {
		if missing(dir) {
			continue
		}
		probe := filepath.Join(dir, "probe-"+strconv.Itoa(os.Getpid()))
		err := os.WriteFile(probe, []byte("\n"), 0o600)
		if _ = os.Remove(probe); err != nil {
			return fmt.Errorf("cannot write %s: %w", dir, errors.Unwrap(err))
		}
	}
	return nil
}
