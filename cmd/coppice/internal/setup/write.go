package setup

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"github.com/moby/sys/atomicwriter"

	"github.com/coppice/coppice/runner/textfile"
)

// Write changes the client's config in one step, and keeps the old one beside it.
func (r *Registration) Write() error {
	if err := r.write(); err != nil {
		return fmt.Errorf("%s is left as it is: %w; run without --write, and add that by hand", r.File, err)
	}
	r.Written = true
	return nil
}

func (r *Registration) write() error {
	file, mode, err := writable(r.File)
	if err != nil {
		return err
	}
	old, err := os.ReadFile(file)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	if err := textfile.CheckUTF8(old); err != nil {
		return err
	}
	body := bytes.TrimPrefix(old, []byte("\ufeff"))
	changed, err := r.addTo(bytes.ReplaceAll(body, []byte("\r\n"), []byte("\n")))
	if err != nil {
		return err
	}
	if bytes.Contains(body, []byte("\r\n")) {
		changed = bytes.ReplaceAll(changed, []byte("\n"), []byte("\r\n"))
	}
	if bytes.Equal(changed, body) {
		return nil
	}
	if err := os.MkdirAll(filepath.Dir(file), 0o700); err != nil {
		return err
	}
	if r.Backup, err = backUp(file, old, mode); err != nil {
		return err
	}
	byteOrderMark := old[:len(old)-len(body)]
	return atomicwriter.WriteFile(file, slices.Concat(byteOrderMark, changed), mode)
}

// writable follows links. It refuses a read-only file, which a rename would replace all the same.
func writable(path string) (file string, mode fs.FileMode, err error) {
	if _, err := os.Lstat(path); errors.Is(err, fs.ErrNotExist) {
		return path, 0o600, nil
	}
	info, err := os.Stat(path)
	if err != nil {
		return "", 0, err
	}
	if info.Mode()&0o200 == 0 {
		return "", 0, errors.New("it is read-only")
	}
	file, err = filepath.EvalSymlinks(path)
	return file, info.Mode().Perm(), err
}

// backUp never replaces an earlier backup.
func backUp(file string, content []byte, mode fs.FileMode) (name string, err error) {
	if len(content) == 0 {
		return "", nil
	}
	for name, n := file+".before-coppice", 2; ; name, n = fmt.Sprint(file, ".before-coppice-", n), n+1 {
		if _, err := os.Lstat(name); err != nil {
			return name, os.WriteFile(name, content, mode)
		}
	}
}
