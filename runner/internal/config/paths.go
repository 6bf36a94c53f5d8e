package config

import (
	"cmp"
	"os"
	"path/filepath"
	"strings"

	"github.com/coppice/coppice/runner/task"
)

// ExpandHome expands a leading "~/", since a client's JSON config has no shell
// to do it.
func ExpandHome(path string) string {
	if home, err := os.UserHomeDir(); err == nil && (path == "~" || strings.HasPrefix(path, "~/")) {
		return home + path[1:]
	}
	return path
}

// IsRelative reports whether a path is neither absolute nor from the home folder.
func IsRelative(path string) bool { return !filepath.IsAbs(ExpandHome(path)) }

// Resolve follows the symlinks in an absolute path, as far as the path exists.
func Resolve(path string) string {
	if resolved, err := filepath.EvalSymlinks(path); err == nil {
		return resolved
	}
	path = filepath.Clean(path)
	if parent := filepath.Dir(path); parent != path {
		return filepath.Join(Resolve(parent), filepath.Base(path))
	}
	return path
}

// Within returns path relative to dir, if it is dir or lies below it.
func Within(dir, path string) (relative string, ok bool) {
	relative, err := filepath.Rel(dir, path)
	return relative, err == nil && filepath.IsLocal(relative)
}

// Locate resolves an argument's path against dir, and refuses one outside Root.
func (c Config) Locate(argument, dir, path string) (string, error) {
	full := ExpandHome(path)
	if !filepath.IsAbs(full) {
		full = dir + string(filepath.Separator) + full
	}
	full = Resolve(full)
	if !c.Permits(full) {
		return "", task.Invalid(argument, "%q is outside AGY_MCP_ROOT (%s)", path, c.Root)
	}
	return full, nil
}

// Permits reports whether a resolved path is inside Root, or there is no Root.
func (c Config) Permits(path string) bool {
	_, inside := Within(c.Root, path)
	return c.Root == "" || inside
}

// LocateDir is Locate for a folder that must exist.
func (c Config) LocateDir(argument, dir, path string) (string, error) {
	full, err := c.Locate(argument, dir, path)
	if err != nil {
		return "", err
	}
	switch info, err := os.Stat(full); {
	case os.IsNotExist(err):
		return "", task.Invalid(argument, "%q does not exist", path)
	case err != nil:
		return "", task.About(argument, err)
	case !info.IsDir():
		return "", task.Invalid(argument, "%q is not a folder", path)
	}
	return full, nil
}

// WorkDir resolves a cwd argument, which may be empty.
func (c Config) WorkDir(cwd string) (string, error) {
	dir := c.Cwd
	if dir == "" && !filepath.IsAbs(cwd) {
		var err error
		if dir, err = os.Getwd(); err != nil {
			return "", task.About("cwd", err)
		}
	}
	return c.LocateDir("cwd", dir, cmp.Or(cwd, dir))
}
