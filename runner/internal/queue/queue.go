// Package queue is the line of unfinished turns that all processes share.
//
// Each turn is a file in one folder, named by its place in the line. Its
// supervisor holds a lock on that file, which is the proof that it is alive, and
// listens on a named pipe beside it. The first turns in the line run, so there is
// no count to keep and nothing to repair after a crash.
package queue

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
)

// MaxWaiting is how many turns may wait behind those that run.
const MaxWaiting = 512

// A Queue is the folder of entries.
type Queue struct{ Dir string }

// An Entry is one unfinished turn.
type Entry struct {
	Place int    `json:"place"`
	Task  string `json:"task"`
	Turn  int    `json:"turn"`
	// Parent is the task whose agent asked for this one, if any.
	Parent string `json:"parent,omitempty"`
	// Of the entries in one Lane, which has no hyphen, at most Width run at once.
	Lane  string `json:"lane,omitempty"`
	Width int    `json:"width,omitempty"`
}

func (q Queue) file(e Entry) string {
	name := fmt.Sprintf("%d-%s-%d-%s", e.Place, e.Task, e.Turn, e.Parent)
	if e.Lane != "" {
		name += fmt.Sprintf("-%s-%d", e.Lane, e.Width)
	}
	return filepath.Join(q.Dir, name)
}

const bellSuffix = ".bell"

func (q Queue) bell(e Entry) string { return q.file(e) + bellSuffix }

// Entries returns the line, first to last.
func (q Queue) Entries() ([]Entry, error) {
	files, err := os.ReadDir(q.Dir)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	var line []Entry
	for _, file := range files {
		parts := append(strings.Split(file.Name(), "-"), "", "")
		if len(parts) < 6 || strings.HasSuffix(file.Name(), bellSuffix) {
			continue
		}
		place, placeErr := strconv.Atoi(parts[0])
		turn, turnErr := strconv.Atoi(parts[2])
		width, _ := strconv.Atoi(parts[5])
		if placeErr == nil && turnErr == nil {
			line = append(line, Entry{Place: place, Task: parts[1], Turn: turn, Parent: parts[3], Lane: parts[4], Width: width})
		}
	}
	slices.SortFunc(line, func(a, b Entry) int { return cmp.Compare(a.Place, b.Place) })
	return line, nil
}

// Admitted returns the entries that may run: the first parallel ones whose lanes have
// room, and each task's oldest child. The child borrows the slot of its parent, which may
// be waiting for it; without that, nested tasks could fill the line and deadlock.
func Admitted(line []Entry, parallel int) []Entry {
	var admitted []Entry
	lends, abreast := map[string]bool{}, map[string]int{}
	for _, e := range line {
		fits := parallel > 0 && (e.Width == 0 || abreast[e.Lane] < e.Width)
		if fits {
			parallel--
			abreast[e.Lane]++
		}
		if fits || lends[e.Parent] {
			admitted = append(admitted, e)
			lends[e.Task] = true
		}
		lends[e.Parent] = false
	}
	return admitted
}

// Join puts e at the end of the line and reports whether it may run at once.
// Callers must take turns.
func (q Queue) Join(e Entry, parallel int) (ticket *Ticket, admitted bool, err error) {
	line, err := q.Entries()
	if err != nil {
		return nil, false, err
	}
	e.Place = 1
	if len(line) > 0 {
		e.Place = line[len(line)-1].Place + 1
	}
	admitted = slices.Contains(Admitted(append(line, e), parallel), e)
	if !admitted && len(line)-parallel >= MaxWaiting {
		return nil, false, fmt.Errorf("the queue is full: %d tasks are waiting, which is the limit; wait for some or cancel them", MaxWaiting)
	}
	ticket, err = q.issue(e)
	return ticket, admitted, err
}

// Leave takes e out of the line and wakes those who may now run.
func (q Queue) Leave(e Entry, parallel int) error {
	for _, file := range []string{q.bell(e), q.file(e)} {
		if err := os.Remove(file); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
	}
	line, err := q.Entries()
	for _, next := range Admitted(line, parallel) {
		q.Ring(next, Moved)
	}
	return err
}

// A Signal is a message for a supervisor.
type Signal byte

// The signals. They are bytes on a pipe, so they need no disk space, no inotify
// instance and no process id.
const (
	Moved  Signal = 'm'
	Cancel Signal = 'c'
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
