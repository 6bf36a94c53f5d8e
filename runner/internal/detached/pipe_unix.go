//go:build unix

package detached

import (
	"errors"
	"io/fs"
	"os"
	"syscall"
)

// makePipe opens a new named pipe for writing too, so that a read blocks until a byte comes.
func makePipe(path string) (*os.File, error) {
	if err := syscall.Mkfifo(path, 0o600); err != nil {
		return nil, &fs.PathError{Op: "mkfifo", Path: path, Err: err}
	}
	return os.OpenFile(path, os.O_RDWR, 0)
}

func openToWrite(pipe string) (fd int, err error) {
	return syscall.Open(pipe, syscall.O_WRONLY|syscall.O_NONBLOCK|syscall.O_CLOEXEC, 0)
}

// hasReader reports whether a process holds a pipe open. If it cannot tell, it returns true.
func hasReader(pipe string) bool {
	fd, err := openToWrite(pipe)
	if err == nil {
		_ = syscall.Close(fd)
	}
	return !errors.Is(err, syscall.ENXIO) && !errors.Is(err, fs.ErrNotExist)
}

func writeToPipe(pipe string) {
	if fd, err := openToWrite(pipe); err == nil {
		_, _ = syscall.Write(fd, []byte{0})
		_ = syscall.Close(fd)
	}
}
