package store

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"iter"
	"os"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/coppice/coppice/runner/internal/state"
)

// The index lets a call find tasks without reading every record.

// A Listed is a task's latest line in the index.
type Listed struct {
	ID string
	// Order rises with each submission.
	Order   int64
	project string
}

// Index notes that a task was given a turn. The caller holds the admission lock.
func (s *Store) Index(t *state.Task) error {
	return appendLine(s.path("index"), Listed{t.ID, time.Now().UnixNano(), digest(t.Project())}.line())
}

func (l Listed) line() []byte { return fmt.Appendf(nil, "%d %s %s", l.Order, l.ID, l.project) }

// List yields the tasks of the given projects, or of all, by their latest turn, newest first.
// A task that it yields may have been deleted since.
func (s *Store) List(projects ...string) (iter.Seq[Listed], error) {
	data, err := os.ReadFile(s.path("index"))
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	var wanted []string
	for _, project := range projects {
		wanted = append(wanted, digest(project))
	}
	return func(yield func(Listed) bool) {
		seen := map[string]bool{}
		for rest := data; len(rest) > 0; {
			start := bytes.LastIndexByte(rest, '\n')
			fields := strings.Fields(string(rest[start+1:]))
			rest = rest[:max(start, 0)]
			if len(fields) != 3 || seen[fields[1]] || len(wanted) > 0 && !slices.Contains(wanted, fields[2]) {
				continue
			}
			seen[fields[1]] = true
			order, _ := strconv.ParseInt(fields[0], 10, 64)
			if !yield(Listed{fields[1], order, fields[2]}) {
				return
			}
		}
	}, nil
}

// CompactIndex drops the lines of deleted tasks.
func (s *Store) CompactIndex(ctx context.Context) error {
	unlock, err := s.LockAdmission(ctx)
	if err != nil {
		return err
	}
	defer unlock()
	all, err := s.List()
	if err != nil {
		return err
	}
	var lines [][]byte
	for listed := range all {
		if _, err := s.LastSaved(listed.ID); !errors.Is(err, fs.ErrNotExist) {
			lines = append(lines, listed.line())
		}
	}
	slices.Reverse(lines)
	return replaceFile(s.path("index"), bytes.Join(lines, []byte("\n")))
}
