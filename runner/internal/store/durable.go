package store

import (
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"os"
	"path/filepath"
)

// replaceFile leaves the old content or the new, even across a power cut.
func replaceFile(path string, data []byte) error {
	draft, err := os.CreateTemp(filepath.Dir(path), ".draft")
	if err != nil {
		return err
	}
	_, err = draft.Write(data)
	if err = errors.Join(err, draft.Sync(), draft.Close()); err == nil {
		err = os.Rename(draft.Name(), path)
	}
	if err != nil {
		_ = os.Remove(draft.Name())
		return err
	}
	syncDir(filepath.Dir(path))
	return nil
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
