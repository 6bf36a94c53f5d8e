package store

import (
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/moby/sys/atomicwriter"
)

// replaceFile leaves the old content or the new, even across a power cut.
func replaceFile(path string, data []byte) error {
	defer syncDir(filepath.Dir(path))
	return atomicwriter.WriteFile(path, data, 0o600)
}

// createFile leaves a file that exists as it is.
func createFile(path string, data []byte) error {
	f, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if errors.Is(err, fs.ErrExist) {
		return nil
	}
	if err != nil {
		return err
	}
	_, err = f.Write(data)
	return errors.Join(err, f.Close())
}

// syncDir is a best effort: some file systems cannot sync a folder.
func syncDir(path string) {
	if dir, err := os.Open(path); err == nil {
		_, _ = dir.Sync(), dir.Close()
	}
}

// appendLine starts with a newline, to end what a full disk left of the last line.
func appendLine(path string, line []byte) error {
	f, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
	if err != nil {
		return err
	}
	_, err = f.Write(append([]byte("\n"), line...))
	return errors.Join(err, f.Sync(), f.Close())
}

func digest(key string) string {
	sum := sha256.Sum256([]byte(key))
	return hex.EncodeToString(sum[:12])
}

// writeByte is a best effort, for a file whose time or length is all that is read.
func writeByte(path string, flag int) {
	if f, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|flag, 0o600); err == nil {
		_, _ = f.WriteString("\n")
		_ = f.Close()
	}
}

// length is 0 for a file that is not there.
func length(path string) int64 {
	if info, err := os.Stat(path); err == nil {
		return info.Size()
	}
	return 0
}

// missing reports whether nothing is at path. What cannot be looked at is not missing.
func missing(path string) bool {
	_, err := os.Lstat(path)
	return errors.Is(err, fs.ErrNotExist)
}
