package store

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"hash/crc32"
	"io/fs"
	"iter"
	"os"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/gofrs/flock"

	"github.com/coppice/coppice/runner/internal/state"
)

// The index lets a call find tasks without reading every record. Beside it is its checksum from when it
// last had every task. If the two differ, the tasks that it lacks are found from their records.

// A Listed is a task's latest line in the index.
type Listed struct {
	ID string
	// Order rises with each submission.
	Order   int64
	project string
}

func (s *Store) indexFile() string    { return s.path("index") }
func (s *Store) checksumFile() string { return s.path("index.sum") }

// Index notes that a task was given a turn. The caller holds the admission lock.
func (s *Store) Index(t *state.Task) error {
	data, whole := s.readIndex()
	line := Listed{t.ID, time.Now().UnixNano(), digest(t.Project())}.line()
	err := appendLine(s.indexFile(), line)
	if errors.Is(err, fs.ErrPermission) {
		err = replaceFile(s.indexFile(), slices.Concat(data, []byte("\n"), line))
	}
	if err == nil && whole {
		s.markWhole(slices.Concat(data, []byte("\n"), line))
	}
	return err
}

func (l Listed) line() []byte { return fmt.Appendf(nil, "%d %s %s", l.Order, l.ID, l.project) }

// readIndex takes an index that cannot be read for an empty one.
func (s *Store) readIndex() (data []byte, whole bool) {
	data, _ = os.ReadFile(s.indexFile())
	sum, _ := os.ReadFile(s.checksumFile())
	return data, bytes.Equal(sum, checksum(data))
}

// markWhole saves the checksum that says that the index has every task. If that fails, lists are only slower.
func (s *Store) markWhole(index []byte) { _ = os.WriteFile(s.checksumFile(), checksum(index), 0o600) }

func checksum(data []byte) []byte { return fmt.Appendf(nil, "%08x", crc32.ChecksumIEEE(data)) }

// List yields the tasks of the given projects, or of all, by their latest turn, newest first.
// A task that it yields may have been deleted since.
func (s *Store) List(projects ...string) (iter.Seq[Listed], error) {
	var wanted []string
	for _, project := range projects {
		wanted = append(wanted, digest(project))
	}
	data, whole := s.readIndex()
	if whole {
		return parseIndex(data, wanted), nil
	}
	// A reader waits for no lock, and needs no disk space: if it cannot save the index, the next one will.
	lock := flock.New(s.path("locks", admissionLock))
	defer func() { _ = lock.Close() }()
	locked, _ := lock.TryLock()
	all, err := s.indexOfRecords()
	if err != nil {
		return nil, err
	}
	if locked {
		_ = s.saveIndex(all)
	}
	return parseIndex(formatIndex(all), wanted), nil
}

// parseIndex passes over the lines that were cut short.
func parseIndex(data []byte, projects []string) iter.Seq[Listed] {
	return func(yield func(Listed) bool) {
		seen := map[string]bool{}
		for rest := data; len(rest) > 0; {
			start := bytes.LastIndexByte(rest, '\n')
			fields := strings.Fields(string(rest[start+1:]))
			rest = rest[:max(start, 0)]
			if len(fields) != 3 || len(fields[2]) != len(unknownProject) || seen[fields[1]] ||
				len(projects) > 0 && !slices.Contains(projects, fields[2]) {
				continue
			}
			seen[fields[1]] = true
			order, _ := strconv.ParseInt(fields[0], 10, 64)
			if !yield(Listed{fields[1], order, fields[2]}) {
				return
			}
		}
	}
}

func formatIndex(all []Listed) []byte {
	var lines [][]byte
	for _, listed := range all {
		lines = append(lines, listed.line())
	}
	return bytes.Join(lines, []byte("\n"))
}

// unknownProject is the project of a task that is in no index, and whose record cannot be read.
const unknownProject = "------------------------"

// indexOfRecords returns a line for each task, oldest first. It reads only the records that the index lacks.
func (s *Store) indexOfRecords() (all []Listed, err error) {
	ids, err := s.IDs()
	if err != nil {
		return nil, err
	}
	data, _ := s.readIndex()
	indexed := map[string]Listed{}
	for listed := range parseIndex(data, nil) {
		indexed[listed.ID] = listed
	}
	for _, id := range ids {
		if listed, ok := indexed[id]; ok && listed.project != unknownProject {
			all = append(all, listed)
		} else if t, err := s.Get(id); err == nil {
			all = append(all, Listed{id, t.Turn().Submitted.UnixNano(), digest(t.Project())})
		} else if !errors.Is(err, ErrNotFound) {
			all = append(all, Listed{id, int64(len(all)), unknownProject})
		}
	}
	slices.SortStableFunc(all, func(a, b Listed) int { return cmp.Compare(a.Order, b.Order) })
	return all, nil
}

// saveIndex needs the admission lock.
func (s *Store) saveIndex(all []Listed) error {
	data := formatIndex(all)
	if stored, _ := s.readIndex(); bytes.Equal(bytes.TrimSpace(stored), data) {
		data = stored
	} else if err := replaceFile(s.indexFile(), data); err != nil {
		return err
	}
	if slices.ContainsFunc(all, func(l Listed) bool { return l.project == unknownProject }) {
		return os.RemoveAll(s.checksumFile())
	}
	s.markWhole(data)
	return nil
}

// CompactIndex drops the lines of deleted tasks, and adds any that are missing.
func (s *Store) CompactIndex(ctx context.Context) error {
	unlock, err := s.LockAdmission(ctx)
	if err != nil {
		return err
	}
	defer unlock()
	all, err := s.indexOfRecords()
	if err != nil {
		return err
	}
	return s.saveIndex(all)
}
