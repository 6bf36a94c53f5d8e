package snapshot

import (
	"errors"
	"io/fs"
	"os"
	"path"
	"slices"
	"strings"

	"github.com/coppice/coppice/worktree/internal/disk"
	"github.com/coppice/coppice/worktree/internal/pathset"
)

func isUnreadable(file string) bool {
	info, err := os.Lstat(file)
	if err != nil || !info.Mode().IsRegular() {
		return errors.Is(err, fs.ErrPermission)
	}
	opened, err := os.Open(file)
	if err != nil {
		return errors.Is(err, fs.ErrPermission)
	}
	_ = opened.Close()
	return false
}

// unreadableIn returns the path that a line of git's warnings says it could not read, if the line is of that kind.
func unreadableIn(warning string) (path string, found bool) {
	if _, rest, isFolder := strings.Cut(warning, "could not open directory '"); isFolder {
		return rest[:max(0, strings.LastIndex(rest, "'"))], true
	}
	// "unable to access" is about a file of settings, such as one in another user's home.
	path, found = strings.CutSuffix(warning, ": Permission denied")
	return path, found && !strings.Contains(warning, "unable to access '")
}

// dropUnreadable returns the files that git will be able to store, and notes the others in found.
func (b *Baseline) dropUnreadable(found *status, files []string) []string {
	return slices.DeleteFunc(files, func(file string) bool {
		if _, err := b.repo.Lstat(file); disk.IsGone(err) || !isUnreadable(b.repo.Abs(file)) {
			return false
		}
		found.unreadable = append(found.unreadable, file)
		found.readErrors = append(found.readErrors, file+": Permission denied")
		return true
	})
}

// newlyUnreadable leaves out the paths that were just as unreadable at the baseline.
func (b *Baseline) newlyUnreadable(paths []string) []string {
	return slices.DeleteFunc(pathset.Outermost(paths), func(name string) bool {
		for name != "." && name != "/" && !disk.Exists(b.repo.Abs(name)) {
			name = path.Dir(name)
		}
		return b.undisturbed(name)
	})
}
