// Package pathset compares lists of paths in a repository, where a folder stands for all that is below it.
// It imports nothing else of Coppice.
package pathset

import (
	"iter"
	"maps"
	"slices"
	"strings"
)

// Ancestors yields the folders that lead to path, outermost first.
func Ancestors(path string) iter.Seq[string] {
	return func(yield func(string) bool) {
		for i := range len(path) - 1 {
			if path[i] == '/' && !yield(path[:i]) {
				return
			}
		}
	}
}

// A Set holds files and folders, without a final slash.
type Set map[string]bool

// New returns the set of paths.
func New(paths []string) Set {
	set := make(Set, len(paths))
	for _, path := range paths {
		set[strings.TrimSuffix(path, "/")] = true
	}
	return set
}

// Folders returns the set of the folders that lead to any of the paths.
func Folders(paths []string) Set {
	folders := Set{}
	for _, path := range paths {
		for parent := range Ancestors(path) {
			folders[parent] = true
		}
	}
	return folders
}

// Covers reports whether path, or a folder that leads to it, is in the set.
func (s Set) Covers(path string) bool {
	_, covered := s.Covering(path)
	return covered
}

// Covering is Covers, and also returns the outermost member that covers path.
func (s Set) Covering(path string) (member string, found bool) {
	for parent := range Ancestors(path) {
		if s[parent] {
			return parent, true
		}
	}
	path = strings.TrimSuffix(path, "/")
	return path, s[path]
}

// Union returns the paths of all lists, sorted and without repeats.
func Union(lists ...[]string) []string {
	all := slices.Concat(lists...)
	slices.Sort(all)
	return slices.Compact(all)
}

// CoveredBy returns those of paths that are among others, or lie in one of them.
func CoveredBy(paths, others []string) []string {
	set := New(others)
	return slices.DeleteFunc(slices.Clone(paths), func(path string) bool { return !set.Covers(path) })
}

// Outermost returns the paths that lie in no other, without a final slash.
func Outermost(paths []string) (outer []string) {
	set := New(paths)
	for _, path := range slices.Sorted(maps.Keys(set)) {
		if member, _ := set.Covering(path); member == path {
			outer = append(outer, path)
		}
	}
	return outer
}
