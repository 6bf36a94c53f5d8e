// Package queue orders the unfinished turns of all processes, and knows whether each one's supervisor is
// alive. It may import task.
//
// Each turn is a file in one folder, named by its place in the queue. Its supervisor holds a lock on that
// file for as long as it lives, and listens on a control pipe beside it. A third file marks a turn that
// has a slot, so there is no count to keep and nothing to repair after a crash.
package queue

import (
	"cmp"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/coppice/coppice/runner/task"
)

// MaxWaiting is how many turns may wait behind those that run.
const MaxWaiting = 512

// A Queue is the folder of entries.
type Queue struct{ Dir string }

// The suffixes of the files beside an entry: its control pipe, and its two marks.
const pipeSuffix, runningSuffix, heldSuffix = ".bell", ".running", ".held"

func (q Queue) file(e Entry) string        { return filepath.Join(q.Dir, e.name()) }
func (q Queue) controlPipe(e Entry) string { return q.file(e) + pipeSuffix }

// Entries returns the queue, first to last.
func (q Queue) Entries() ([]Entry, error) {
	entries, _, err := q.read()
	return entries, err
}

// read returns the entries in order, and the suffix of each one's mark, if it has one.
func (q Queue) read() (entries []Entry, marks map[Entry]string, err error) {
	files, err := os.ReadDir(q.Dir)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, nil, err
	}
	marks = map[Entry]string{}
	for _, file := range files {
		name, suffix, _ := strings.Cut(file.Name(), ".")
		if e, ok := parseEntry(name); ok && suffix == "" {
			entries = append(entries, e)
		} else if ok && "."+suffix != pipeSuffix {
			marks[e] = "." + suffix
		}
	}
	slices.SortFunc(entries, func(a, b Entry) int { return cmp.Compare(a.Place, b.Place) })
	return entries, marks, nil
}

// Admitted returns the entries that run or may begin to.
func (q Queue) Admitted(parallel int) ([]Entry, error) {
	entries, marks, err := q.read()
	return admitted(entries, marks, parallel), err
}

// Join puts e at the end of the queue, to run after the entries in before have left. The caller must hold
// a lock that excludes other calls of Join and Begin.
func (q Queue) Join(e Entry, parallel int, before ...Entry) (*Ticket, error) {
	entries, marks, err := q.read()
	if err != nil {
		return nil, err
	}
	e.Place = 1
	if len(entries) > 0 {
		e.Place = entries[len(entries)-1].Place + 1
	}
	e.setAfter(before)
	if len(entries)-parallel >= MaxWaiting && !slices.Contains(admitted(append(entries, e), marks, parallel), e) {
		return nil, task.Refuse(task.RefusedFailed,
			"the queue is full: %d tasks are waiting, which is the limit; wait for some or cancel them", MaxWaiting)
	}
	return q.createTicket(e)
}

// Begin gives e its slot, if it may have one.
func (q Queue) Begin(e Entry, parallel int) (begun bool, err error) {
	may, err := q.Admitted(parallel)
	if !slices.Contains(may, e) {
		return false, err
	}
	return true, os.WriteFile(q.file(e)+runningSuffix, nil, 0o600)
}

// Has reports whether e is in the queue.
func (q Queue) Has(e Entry) bool {
	_, err := os.Lstat(q.file(e))
	return err == nil
}

// Holds reports whether a ticket's file is still in this queue. If it cannot tell, it returns true.
func (q Queue) Holds(t *Ticket) bool {
	here, err := os.Lstat(q.file(t.Entry))
	if err != nil {
		return !errors.Is(err, fs.ErrNotExist)
	}
	own, err := t.lock.Stat()
	return err != nil || os.SameFile(here, own)
}

// Leave takes e out of the queue, and wakes the supervisors that may now run.
func (q Queue) Leave(e Entry, parallel int) error {
	for _, file := range []string{q.controlPipe(e), q.file(e) + runningSuffix, q.file(e) + heldSuffix, q.file(e)} {
		if err := os.Remove(file); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
	}
	return q.wake(parallel)
}

// Hold lets others pass an entry that has not begun, until release is called. release is never nil.
func (q Queue) Hold(e Entry, parallel int) (release func(), err error) {
	mark := q.file(e) + heldSuffix
	release = func() { _ = os.Remove(mark) }
	if err := os.WriteFile(mark, nil, 0o600); err != nil {
		return release, err
	}
	return release, q.wake(parallel)
}

func (q Queue) wake(parallel int) error {
	may, err := q.Admitted(parallel)
	for _, next := range may {
		q.Send(next, Moved)
	}
	return err
}

// A Signal is a message for a supervisor.
type Signal byte

// The signals. They are bytes on the control pipe, so they need no disk space, inotify instance or process id.
const (
	Moved       Signal = 'm'
	Cancel      Signal = 'c'
	Acknowledge Signal = 'a'
)

// A Ticket is an entry's lock and control pipe. The turn counts as alive for as long as some process
// keeps them open.
type Ticket struct {
	Entry
	lock, pipe *os.File
}

// Files returns what another process needs to hold the ticket.
func (t *Ticket) Files() []*os.File { return []*os.File{t.lock, t.pipe} }

// Inherit returns the ticket whose Files another process passed on.
func Inherit(e Entry, lock, pipe *os.File) *Ticket { return &Ticket{e, lock, pipe} }

// Close closes this process's copy of the ticket. A child that inherited it keeps its own.
func (t *Ticket) Close() { _, _ = t.lock.Close(), t.pipe.Close() }

// Next waits for a signal.
func (t *Ticket) Next() (Signal, error) {
	var signal [1]byte
	_, err := t.pipe.Read(signal[:])
	return Signal(signal[0]), err
}
