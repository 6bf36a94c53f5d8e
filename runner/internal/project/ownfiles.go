package project

import (
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/coppice/coppice/runner/internal/config"
)

// SettingsAmong returns those of paths that decide what ConfigName and IncludeName say: the two files, in any letter
// case, and each link and file in the checkout that they lead through.
func (p Project) SettingsAmong(paths []string) []string {
	settings := slices.Concat(p.leadsThrough(ConfigName), p.leadsThrough(IncludeName))
	return slices.DeleteFunc(slices.Clone(paths), func(path string) bool {
		return !slices.ContainsFunc(settings, func(setting string) bool { return overlap(path, setting) })
	})
}

// overlap reports whether two paths are the same in some letter case, or one lies in the other.
func overlap(a, b string) bool {
	for a != "" && b != "" {
		var first, second string
		first, a, _ = strings.Cut(a, "/")
		second, b, _ = strings.Cut(b, "/")
		if !strings.EqualFold(first, second) {
			return false
		}
	}
	return true
}

// leadsThrough returns a name at the checkout's root, the links that it leads through and the file that it ends at.
func (p Project) leadsThrough(name string) []string {
	paths, root := []string{name}, p.Checkout.Root
	if root == "" {
		return paths
	}
	const mostLinks = 40
	dir, rest := root, []string{name}
	for links := 0; len(rest) > 0 && links < mostLinks; {
		file := filepath.Join(dir, rest[0])
		rest = rest[1:]
		target, err := os.Readlink(file)
		if path, inside := config.Within(root, file); inside && file != root && (err == nil || len(rest) == 0) {
			paths = append(paths, filepath.ToSlash(path))
		}
		if err != nil {
			dir = file
			continue
		}
		if links++; filepath.IsAbs(target) {
			dir = string(filepath.Separator)
		}
		rest = append(strings.Split(filepath.ToSlash(target), "/"), rest...)
	}
	return paths
}
