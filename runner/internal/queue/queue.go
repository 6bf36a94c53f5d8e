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
	"maps"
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

// File returns the path of an entry.
func (q Queue) File(e Entry) string { return q.Dir + string(filepath.Separator) + e.name() }

func (q Queue) controlPipe(e Entry) string { return q.File(e) + pipeSuffix }

// Entries returns the queue, first to last.
func (q Queue) Entries() ([]Entry, error) {
	entries, _, err := q.read()
	return entries, err
}

// read returns the entries in order, and the suffix of each one's mark, if it has one.
func (q Queue) read() (entries []Entry, marks map[Entry]string, err error) {
	names, err := q.names()
	if err != nil {
		return nil, nil, err
	}
	entries, marks = make([]Entry, 0, len(names)/2), map[Entry]string{}
	for _, name := range names {
		suffix := filepath.Ext(name)
		if suffix == pipeSuffix {
			continue
		}
		if e, ok := parseEntry(strings.TrimSuffix(name, suffix)); ok && suffix == "" {
			entries = append(entries, e)
		} else if ok && marks[e] != runningSuffix {
			marks[e] = suffix
		}
	}
	slices.SortFunc(entries, func(a, b Entry) int { return cmp.Compare(a.Place, b.Place) })
	maps.DeleteFunc(marks, func(e Entry, mark string) bool { return mark == heldSuffix && q.released(e, entries) })
	return entries, marks, nil
}

func (q Queue) names() ([]string, error) {
	dir, err := os.Open(q.Dir)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	defer dir.Close()
	return dir.Readdirnames(0)
}

// released reports whether the task that e is held for has left the queue. A mark that names none
// holds until it is removed.
func (q Queue) released(e Entry, entries []Entry) bool {
	awaited, _ := os.ReadFile(q.File(e) + heldSuffix)
	return len(awaited) > 0 && !slices.ContainsFunc(entries, func(other Entry) bool { return other.Task == string(awaited) })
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
	return true, q.Seize(e)
}

// Seize gives e a slot, even if none is free.
func (q Queue) Seize(e Entry) error { return os.WriteFile(q.File(e)+runningSuffix, nil, 0o600) }

// Has reports whether e is in the queue.
func (q Queue) Has(e Entry) bool {
	_, err := os.Lstat(q.File(e))
	return err == nil
}

// Waiting reports whether e's supervisor is alive and has no slot yet.
func (q Queue) Waiting(e Entry) bool {
	_, err := os.Lstat(q.File(e) + runningSuffix)
	return errors.Is(err, fs.ErrNotExist) && q.Alive(e)
}

// Label returns what SetLabel gave e's ticket, or "".
func (q Queue) Label(e Entry) string {
	label, _ := os.ReadFile(q.File(e))
	return string(label)
}

// Holds reports whether a ticket's file is still in this queue. If it cannot tell, it returns true.
func (q Queue) Holds(t *Ticket) bool {
	here, err := os.Lstat(q.File(t.Entry))
	if err != nil {
		return !errors.Is(err, fs.ErrNotExist)
	}
	own, err := t.lock.Stat()
	return err != nil || os.SameFile(here, own)
}

// Leave takes e out of the queue, and wakes the supervisors that may now run.
func (q Queue) Leave(e Entry, parallel int) error {
	for _, file := range []string{q.controlPipe(e), q.File(e) + runningSuffix, q.File(e) + heldSuffix, q.File(e)} {
		if err := os.Remove(file); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
	}
	_, err := q.Wake(parallel)
	return err
}

// Hold frees any slot that an entry has, and lets others pass it for as long as the awaited task is in the queue.
// With none awaited, that is until Release.
func (q Queue) Hold(e Entry, awaited string, parallel int) error {
	if err := os.WriteFile(q.File(e)+heldSuffix, []byte(awaited), 0o600); err != nil {
		return err
	}
	if err := os.Remove(q.File(e) + runningSuffix); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	_, err := q.Wake(parallel)
	return err
}

// Release lets an entry that was held take the next slot that its place gives it.
func (q Queue) Release(e Entry) error { return os.Remove(q.File(e) + heldSuffix) }

// Wake signals the supervisors that may begin and have not. It returns the whole queue.
func (q Queue) Wake(parallel int) ([]Entry, error) {
	entries, marks, err := q.read()
	for _, e := range admitted(entries, marks, parallel) {
		if marks[e] != runningSuffix {
			q.Send(e, Moved)
		}
	}
	return entries, err
}

// A Signal is a message for a supervisor.
type Signal byte

// The signals. They are bytes on the control pipe, so they need no disk space, inotify instance or process id.
const (
	Moved       Signal = 'm'
	Cancel      Signal = 'c'
	Acknowledge Signal = 'a'
	Message     Signal = 'n'
	Answer      Signal = 'r'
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

// SetLabel leaves a short text in the entry's file, if the disk has room.
func (t *Ticket) SetLabel(label string) { _, _ = t.lock.WriteString(label) }

// Close closes this process's copy of the ticket. A child that inherited it keeps its own.
func (t *Ticket) Close() { _, _ = t.lock.Close(), t.pipe.Close() }

// Next waits for a signal.
func (t *Ticket) Next() (Signal, error) {
	var signal [1]byte
	_, err := t.pipe.Read(signal[:])
	return Signal(signal[0]), err
}
