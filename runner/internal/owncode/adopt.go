package owncode

import (
	"cmp"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/moby/sys/atomicwriter"

	"github.com/coppice/coppice/runner/text"
)

// Adopted says what Adopt found.
type Adopted struct {
	// Built is the time of the newest file that a build tool might take for its output.
	Built time.Time
	// Dropped lists the build folders that were deleted, since they would build another checkout's files.
	Dropped []string
}

// Adopt leads to the worktree all that names another checkout in files and folders that were just brought from one.
func (m Move) Adopt(paths []string) (a Adopted, err error) {
	for _, path := range paths {
		top := filepath.Join(m.To, path)
		err := filepath.WalkDir(top, func(file string, entry fs.DirEntry, err error) error {
			if err != nil {
				return nil //nolint:nilerr // what cannot be read cannot be run
			}
			return m.adopt(&a, file, entry)
		})
		if err != nil {
			return a, err
		}
	}
	return a, nil
}

var (
	// These match from the worktree's root.
	installed     = text.Pattern(`(^|/)(node_modules|site-packages)/|(^|/)\.env[^/]*$`)
	listsPaths    = text.Pattern(`/site-packages/[^/]+\.(pth|egg-link)$|(^|/)pyvenv\.cfg$`)
	quotesPaths   = text.Pattern(`/site-packages/(_[^/]*editable[^/]*\.py|[^/]+/direct_url\.json)$|node_modules/\.bin/[^/]+$`)
	namesModules  = text.Pattern(`(^|/)go\.work$`)
	buildSettings = []string{"CMakeCache.txt", "config.status", "meson-info/meson-info.json"}
)

func (m Move) adopt(a *Adopted, file string, entry fs.DirEntry) error {
	path := filepath.ToSlash(file[len(m.To)+1:])
	switch dir := filepath.Dir(file); {
	case entry.Type() == fs.ModeSymlink:
		_, err := m.Relink(path)
		return err
	case entry.IsDir() && !installed().MatchString(path) && m.buildsElsewhere(file):
		a.Dropped = append(a.Dropped, path)
		return cmp.Or(os.RemoveAll(file), fs.SkipDir)
	case !entry.Type().IsRegular():
		return nil
	case listsPaths().MatchString(path):
		return rewrite(file, m.pathList)
	case namesModules().MatchString(path):
		return rewrite(file, m.Text)
	case quotesPaths().MatchString(path), filepath.Base(dir) == "bin" && isVenv(filepath.Dir(dir)):
		return rewrite(file, m.script)
	case installed().MatchString(path):
		return nil
	}
	if info, err := entry.Info(); err == nil && info.ModTime().After(a.Built) {
		a.Built = info.ModTime()
	}
	return nil
}

// pathList is Text for a .pth file, whose lines are paths or Python.
func (m Move) pathList(content string) string {
	if strings.HasPrefix(content, "import ") {
		return m.script(content)
	}
	return m.Text(content)
}

func (m Move) buildsElsewhere(dir string) bool {
	return slices.ContainsFunc(buildSettings, func(name string) bool {
		settings := readSmall(filepath.Join(dir, name))
		return settings != "" && len(m.Mentions(settings)) > 0
	})
}

// rewrite replaces a file, since it may be read-only or have other names.
func rewrite(file string, change func(string) string) error {
	content := readSmall(file)
	changed := change(content)
	if changed == content {
		return nil
	}
	info, err := os.Stat(file)
	if err != nil {
		return err
	}
	return atomicwriter.WriteFile(file, []byte(changed), info.Mode().Perm())
}

// Relink leads a link of the worktree's to the worktree, if it has an absolute path into another checkout.
func (m Move) Relink(path string) (changed bool, err error) {
	link := filepath.Join(m.To, path)
	target, _ := os.Readlink(link)
	relative, found := m.inOther(target)
	own := filepath.Join(m.To, relative)
	if !found || !exists(own) && (m.holdsHome(target) || isTool(strings.TrimSuffix(target, relative), relative)) {
		return false, nil
	}
	if target, err = filepath.Rel(filepath.Dir(link), own); err != nil {
		return false, err
	}
	if err := os.Remove(link); err != nil {
		return false, err
	}
	return true, os.Symlink(target, link)
}
