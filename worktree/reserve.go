package worktree

import (
	"crypto/rand"
	"errors"
	"io"
	"os"
	"path/filepath"
	"syscall"
)

// Even removing a worktree takes a little space: its files are snapshotted first, and its record is rewritten. The
// reserve is a file in the state folder that holds that space, to be given up when the disk is full.

// minReserve is room for a task's record and a few folders.
const minReserve = 256 << 10

func reserveFile(stateDir string) string { return filepath.Join(stateDir, "reserve") }

// Reserve sets aside the space for removing a worktree whose index has the given size, if the disk has it.
func Reserve(stateDir string, indexSize int64) {
	size := minReserve + 3*indexSize // a snapshot copies the index, has git rewrite it, and saves it
	if info, err := os.Stat(reserveFile(stateDir)); err == nil && info.Size() >= size {
		return
	}
	if file, err := fill(stateDir, size+indexSize); err == nil { // with some to spare, for an index that grows
		_ = os.Rename(file, reserveFile(stateDir))
	}
}

// ReleaseReserve frees the reserve. The next worktree makes it again.
func ReleaseReserve(stateDir string) { _ = os.Remove(reserveFile(stateDir)) }

// DiskIsFull reports whether the state folder lacks the space for removing a worktree.
func DiskIsFull(stateDir string) bool {
	file, err := fill(stateDir, max(minReserve, SizeOf(reserveFile(stateDir), -1)))
	if err == nil {
		_ = os.Remove(file)
	}
	return errors.Is(err, syscall.ENOSPC) || errors.Is(err, syscall.EDQUOT)
}

// fill makes a scratch file of random bytes, which no file system can compress.
func fill(stateDir string, size int64) (name string, err error) {
	file, err := os.CreateTemp(filepath.Join(stateDir, "tmp"), "")
	if err != nil {
		return "", err
	}
	_, err = io.CopyN(file, rand.Reader, size)
	if err = errors.Join(err, file.Close()); err != nil {
		_ = os.Remove(file.Name())
	}
	return file.Name(), err
}
