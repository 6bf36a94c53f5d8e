package worktree

import (
	"iter"
	"maps"
	"slices"
	"strings"
)

// ancestors yields the folders that lead to path, outermost first.
func ancestors(path string) iter.Seq[string] {
	return func(yield func(string) bool) {
		for i := range len(path) - 1 {
			if path[i] == '/' && !yield(path[:i]) {
				return
			}
		}
	}
}

// A pathSet holds files and folders, without a final slash.
type pathSet map[string]bool

func newPathSet(paths []string) pathSet {
	set := make(pathSet, len(paths))
	for _, path := range paths {
		set[strings.TrimSuffix(path, "/")] = true
	}
	return set
}

// covers reports whether path, or a folder that leads to it, is in the set.
func (s pathSet) covers(path string) bool {
	_, covered := s.covering(path)
	return covered
}

func (s pathSet) covering(path string) (member string, found bool) {
	for parent := range ancestors(path) {
		if s[parent] {
			return parent, true
		}
	}
	path = strings.TrimSuffix(path, "/")
	return path, s[path]
}

func sortedUnion(lists ...[]string) []string {
	all := slices.Concat(lists...)
	slices.Sort(all)
	return slices.Compact(all)
}

// Overlap returns the paths in which two lists meet: the same in both, or a file in
// one where the other has a folder.
func Overlap(a, b []string) (overlap []string) {
	for _, pair := range [][2][]string{{a, b}, {b, a}} {
		other := newPathSet(pair[1])
		overlap = append(overlap, slices.DeleteFunc(slices.Clone(pair[0]), func(path string) bool { return !other.covers(path) })...)
	}
	return sortedUnion(overlap)
}

// outermost returns the paths that lie in no other, without a final slash.
func outermost(paths []string) (outer []string) {
	set := newPathSet(paths)
	for _, path := range slices.Sorted(maps.Keys(set)) {
		if member, _ := set.covering(path); member == path {
			outer = append(outer, path)
		}
	}
	return outer
}
