// Package queue is the line of unfinished turns that all processes share.
//
// Each turn is a file in one folder, named by its place in the line. Its
// supervisor holds a lock on that file, which is the proof that it is alive, and
// listens on a named pipe beside it. A third file marks a turn that has its slot, so
// there is no count to keep and nothing to repair after a crash.
package queue

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// MaxWaiting is how many turns may wait behind those that run.
const MaxWaiting = 512

// A Queue is the folder of entries.
type Queue struct{ Dir string }

const bellSuffix, runningSuffix, heldSuffix = ".bell", ".running", ".held"

func (q Queue) file(e Entry) string { return filepath.Join(q.Dir, e.name()) }
func (q Queue) bell(e Entry) string { return q.file(e) + bellSuffix }

// Entries returns the line, first to last.
func (q Queue) Entries() ([]Entry, error) {
	line, _, err := q.read()
	return line, err
}

// read returns with the line the suffix of each entry's mark, if it has one.
func (q Queue) read() (line []Entry, marks map[Entry]string, err error) {
	files, err := os.ReadDir(q.Dir)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, nil, err
	}
	marks = map[Entry]string{}
	for _, file := range files {
		name, suffix, _ := strings.Cut(file.Name(), ".")
		if e, ok := parseEntry(name); ok && suffix == "" {
			line = append(line, e)
		} else if ok && "."+suffix != bellSuffix {
			marks[e] = "." + suffix
		}
	}
	slices.SortFunc(line, func(a, b Entry) int { return cmp.Compare(a.Place, b.Place) })
	return line, marks, nil
}

// Admitted returns the entries that run or may begin to.
func (q Queue) Admitted(parallel int) ([]Entry, error) {
	line, marks, err := q.read()
	return admitted(line, marks, parallel), err
}

// Join puts e at the end of the line, to run once those before it have left. Callers of
// Join and Begin must take turns.
func (q Queue) Join(e Entry, parallel int, before ...Entry) (*Ticket, error) {
	line, marks, err := q.read()
	if err != nil {
		return nil, err
	}
	e.Place = 1
	if len(line) > 0 {
		e.Place = line[len(line)-1].Place + 1
	}
	e.follow(before)
	if len(line)-parallel >= MaxWaiting && !slices.Contains(admitted(append(line, e), marks, parallel), e) {
		return nil, fmt.Errorf("the queue is full: %d tasks are waiting, which is the limit; wait for some or cancel them", MaxWaiting)
	}
	return q.issue(e)
}

// Begin gives e its slot, if it may have one.
func (q Queue) Begin(e Entry, parallel int) (begun bool, err error) {
	may, err := q.Admitted(parallel)
	if !slices.Contains(may, e) {
		return false, err
	}
	return true, os.WriteFile(q.file(e)+runningSuffix, nil, 0o600)
}

// Has reports whether e is in the line.
func (q Queue) Has(e Entry) bool {
	_, err := os.Lstat(q.file(e))
	return err == nil
}

// Leave takes e out of the line and wakes those who may now run.
func (q Queue) Leave(e Entry, parallel int) error {
	for _, file := range []string{q.bell(e), q.file(e) + runningSuffix, q.file(e) + heldSuffix, q.file(e)} {
		if err := os.Remove(file); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
	}
	return q.wake(parallel)
}

// Hold lets others pass an entry that has not begun, until it is released.
func (q Queue) Hold(e Entry, parallel int) (release func(), err error) {
	mark := q.file(e) + heldSuffix
	return func() { _ = os.Remove(mark) }, cmp.Or(os.WriteFile(mark, nil, 0o600), q.wake(parallel))
}

func (q Queue) wake(parallel int) error {
	may, err := q.Admitted(parallel)
	for _, next := range may {
		q.Ring(next, Moved)
	}
	return err
}

// A Signal is a message for a supervisor.
type Signal byte

// The signals. They are bytes on a pipe, so they need no disk space, no inotify
// instance and no process id.
const (
	Moved       Signal = 'm'
	Cancel      Signal = 'c'
	Acknowledge Signal = 'a'
)

// A Ticket is the holding of an entry. The turn is alive for as long as some
// process keeps the ticket's files open.
type Ticket struct {
	Entry
	lock, bell *os.File
}

// Files returns what a child process must inherit to hold the ticket.
func (t *Ticket) Files() []*os.File { return []*os.File{t.lock, t.bell} }

// Close lets go of this process's hold.
func (t *Ticket) Close() { _, _ = t.lock.Close(), t.bell.Close() }

// Next waits for a signal.
func (t *Ticket) Next() (Signal, error) {
	var signal [1]byte
	_, err := t.bell.Read(signal[:])
	return Signal(signal[0]), err
}
