//go:build unix

package queue

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"
)

// issue calls flock itself because the lock must pass to a child process, and
// must be held before the entry can be seen.
func (q Queue) issue(e Entry) (_ *Ticket, err error) {
	t := &Ticket{Entry: e}
	defer func() {
		if err != nil {
			t.Close()
			_ = os.Remove(q.bell(e))
		}
	}()
	draft := filepath.Join(q.Dir, "draft")
	_ = os.Remove(draft)
	if t.lock, err = os.OpenFile(draft, os.O_RDWR|os.O_CREATE|os.O_EXCL, 0o600); err != nil {
		return nil, err
	}
	if err := syscall.Flock(int(t.lock.Fd()), syscall.LOCK_EX|syscall.LOCK_NB); err != nil {
		return nil, &fs.PathError{Op: "lock", Path: draft, Err: err}
	}
	if err := os.Rename(draft, q.file(e)); err != nil {
		return nil, err
	}
	if err := syscall.Mkfifo(q.bell(e), 0o600); err != nil {
		return nil, &fs.PathError{Op: "mkfifo", Path: q.bell(e), Err: err}
	}
	// Open for writing too, so that reading waits and never meets an end.
	t.bell, err = os.OpenFile(q.bell(e), os.O_RDWR, 0)
	return t, err
}

// Inherit takes up the nth ticket, from 0, whose Files the parent process passed on.
func Inherit(e Entry, n int) *Ticket {
	first := 3 + 2*n
	// An agent that inherited the lock would keep a dead supervisor looking alive.
	syscall.CloseOnExec(first)
	syscall.CloseOnExec(first + 1)
	return &Ticket{Entry: e, lock: os.NewFile(uintptr(first), "lock"), bell: os.NewFile(uintptr(first+1), "bell")}
}

// Alive reports whether a process holds e's ticket. In doubt it says yes.
func (q Queue) Alive(e Entry) bool {
	f, err := os.Open(q.file(e))
	if err != nil {
		return !errors.Is(err, fs.ErrNotExist)
	}
	defer f.Close()
	return syscall.Flock(int(f.Fd()), syscall.LOCK_SH|syscall.LOCK_NB) != nil
}

// Ring sends a signal to e's supervisor, if there is one.
func (q Queue) Ring(e Entry, signal Signal) {
	if fd, err := syscall.Open(q.bell(e), syscall.O_WRONLY|syscall.O_NONBLOCK|syscall.O_CLOEXEC, 0); err == nil {
		_, _ = syscall.Write(fd, []byte{byte(signal)})
		_ = syscall.Close(fd)
	}
}
