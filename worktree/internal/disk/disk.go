// Package disk has the file operations that the worktree packages share. It imports nothing else of Coppice.
package disk

import (
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"syscall"

	"github.com/coppice/coppice/worktree/mkdir"
)

// Exists reports whether anything is at path, even a broken link.
func Exists(path string) bool {
	_, err := os.Lstat(path)
	return err == nil
}

// IsGone reports whether an error means that nothing is at a path, which is also so if a file has replaced its folder.
func IsGone(err error) bool { return errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ENOTDIR) }

// CopyFile makes a new file with the source's mode and modification time. git needs an index's time to know which
// entries may have changed within the second that it was written.
func CopyFile(source, target string) error {
	in, err := os.Open(source)
	if err != nil {
		return err
	}
	defer in.Close()
	info, err := in.Stat()
	if err != nil {
		return err
	}
	out, err := os.OpenFile(target, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return err
	}
	_, err = io.Copy(out, in)
	if err := errors.Join(err, out.Chmod(info.Mode().Perm()), out.Close()); err != nil {
		return err
	}
	return os.Chtimes(target, info.ModTime(), info.ModTime())
}

// Publish renames a file to target, once it is private and flushed to disk. It keeps its modification time.
func Publish(file, target string) error {
	f, err := os.OpenFile(file, os.O_WRONLY, 0)
	if err != nil {
		return err
	}
	if err := errors.Join(f.Chmod(0o600), f.Sync(), f.Close()); err != nil {
		return err
	}
	return os.Rename(file, target)
}

// A Stamp changes whenever its file does. An absent file has the zero Stamp.
type Stamp struct {
	Changed int64 `json:"changed"`
	Size    int64 `json:"size"`
	// Inode tells apart two files that were written in the same tick, and have swapped places with their folders.
	Inode uint64 `json:"inode,omitempty"`
}

// CopyEntry copies a file or a link, or makes a folder like the source.
func CopyEntry(source, target string) error {
	info, err := os.Lstat(source)
	switch {
	case err != nil:
		return err
	case info.IsDir():
		return os.Mkdir(target, info.Mode().Perm()|0o700)
	case info.Mode()&fs.ModeSymlink != 0:
		link, err := os.Readlink(source)
		if err != nil {
			return err
		}
		return os.Symlink(link, target)
	case info.Mode().IsRegular() && !cloneFile(source, target):
		return CopyFile(source, target)
	}
	return nil
}

// Scratch makes a new private folder, which the caller removes.
func Scratch(stateDir string) (string, error) {
	dir := filepath.Join(stateDir, "tmp")
	if err := mkdir.All(dir, 0o700); err != nil {
		return "", err
	}
	return os.MkdirTemp(dir, "")
}

// Digest returns a short hash that can be a file's name.
func Digest(text string) string {
	sum := sha256.Sum256([]byte(text))
	return hex.EncodeToString(sum[:8])
}

// DigestOfFiles returns a hash of the content of some small files. One that cannot be read counts as empty.
func DigestOfFiles(files []string) string {
	var all []string
	for _, file := range files {
		var content []byte
		if info, err := os.Stat(file); err == nil && info.Mode().IsRegular() {
			content, _ = os.ReadFile(file)
		}
		all = append(all, string(content))
	}
	return Digest(strings.Join(all, "\x00"))
}
