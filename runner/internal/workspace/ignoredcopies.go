package workspace

import (
	"bytes"
	"cmp"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/coppice/coppice/runner/internal/config"
	"github.com/coppice/coppice/runner/text"
	"github.com/coppice/coppice/worktree/mkdir"
)

// No snapshot holds an ignored file such as .env, and a turn in place can overwrite the user's only copy. So those
// outside ignored folders are copied before the turn, and the copies of those that changed stay with the task.

// The limits on the copies, which keep a checkout full of object files from slowing each turn.
const (
	maxIgnoredCopies    = 200
	maxIgnoredCopyBytes = 1 << 20
)

func (w Workspace) ignoredCopiesDir() string {
	return w.store.File(w.Task().ID, fmt.Sprint("before-turn-", len(w.Task().Turns)))
}

// copyIgnored copies the small files among the ignored paths of the user's checkout, those of a rare type
// first: a build leaves many files of one type, and can make them again.
func (w Workspace) copyIgnored(ignored []string) error {
	// In a state folder inside the checkout, the copies could enter a snapshot.
	if _, inside := config.Within(w.repo.Root, w.store.Config.Home); inside || w.Task().Turn().ReadOnly {
		return nil
	}
	files := slices.DeleteFunc(slices.Clone(ignored), func(path string) bool { return strings.HasSuffix(path, "/") })
	ofType := map[string]int{}
	for _, path := range files {
		ofType[filepath.Ext(path)]++
	}
	slices.SortStableFunc(files, func(a, b string) int { return cmp.Compare(ofType[filepath.Ext(a)], ofType[filepath.Ext(b)]) })
	copied := 0
	for _, path := range files {
		content, found := w.readSmallFile(path)
		if !found || w.isStateFile(path) {
			continue
		}
		if copied++; copied > maxIgnoredCopies {
			break
		}
		file := filepath.Join(w.ignoredCopiesDir(), path)
		if err := mkdir.All(filepath.Dir(file), 0o700); err != nil {
			return err
		}
		if err := os.WriteFile(file, content, 0o600); err != nil {
			return err
		}
	}
	return nil
}

// readSmallFile reads a file of the user's checkout, if it is a regular one within the limit.
func (w Workspace) readSmallFile(path string) (content []byte, found bool) {
	if info, err := w.repo.Lstat(path); err != nil || !info.Mode().IsRegular() || info.Size() > maxIgnoredCopyBytes {
		return nil, false
	}
	content, err := os.ReadFile(w.repo.Abs(path))
	return content, err == nil
}

// keepChangedCopies deletes the copies of the files that are still the same, and says where the others are.
func (w Workspace) keepChangedCopies() {
	dir := w.ignoredCopiesDir()
	var folders, changed []string
	_ = filepath.WalkDir(dir, func(file string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			folders = append(folders, file)
			return err
		}
		path := filepath.ToSlash(file[len(dir)+1:])
		saved, err := os.ReadFile(file)
		if now, found := w.readSmallFile(path); err == nil && found && bytes.Equal(now, saved) {
			_ = os.Remove(file)
		} else {
			changed = append(changed, path)
		}
		return nil
	})
	for _, folder := range slices.Backward(folders) {
		_ = os.Remove(folder) // only an empty one goes
	}
	if len(changed) > 0 {
		w.Warn(fmt.Sprintf("these ignored files changed during the turn, and their earlier versions are in %s: %s",
			dir, text.Some(changed)))
	}
}
