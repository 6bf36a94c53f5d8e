//go:build unix

package queue

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"
)

// createTicket calls flock directly, because another process must take over the lock. It locks the file
// under another name, so that nobody sees the entry unlocked and takes it for dead.
func (q Queue) createTicket(e Entry) (_ *Ticket, err error) {
	t := &Ticket{Entry: e}
	defer func() {
		if err != nil {
			t.Close()
			_ = os.Remove(q.controlPipe(e))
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
	if err := os.Rename(draft, q.File(e)); err != nil {
		return nil, err
	}
	if err := syscall.Mkfifo(q.controlPipe(e), 0o600); err != nil {
		return nil, &fs.PathError{Op: "mkfifo", Path: q.controlPipe(e), Err: err}
	}
	// Opened for writing too, a read blocks until a signal comes and never returns EOF.
	t.pipe, err = os.OpenFile(q.controlPipe(e), os.O_RDWR, 0)
	return t, err
}

// Alive reports whether a process holds e's ticket. If it cannot tell, it returns true.
func (q Queue) Alive(e Entry) bool {
	fd, err := syscall.Open(q.File(e), syscall.O_RDONLY|syscall.O_CLOEXEC, 0) // os.Open makes five more system calls
	if err != nil {
		return !errors.Is(err, fs.ErrNotExist)
	}
	defer func() { _ = syscall.Close(fd) }()
	return syscall.Flock(fd, syscall.LOCK_SH|syscall.LOCK_NB) != nil
}

// Send sends a signal to e's supervisor, if there is one.
func (q Queue) Send(e Entry, signal Signal) {
	if fd, err := syscall.Open(q.controlPipe(e), syscall.O_WRONLY|syscall.O_NONBLOCK|syscall.O_CLOEXEC, 0); err == nil {
		_, _ = syscall.Write(fd, []byte{byte(signal)})
		_ = syscall.Close(fd)
	}
}
