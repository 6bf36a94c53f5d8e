package worktree

import (
	"iter"
	"maps"
	"slices"
	"strconv"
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
func Overlap(a, b []string) []string { return sortedUnion(coveredBy(a, b), coveredBy(b, a)) }

// coveredBy returns those of paths that are among others, or lie in one of them.
func coveredBy(paths, others []string) []string {
	set := newPathSet(others)
	return slices.DeleteFunc(slices.Clone(paths), func(path string) bool { return !set.covers(path) })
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

func below(dir string, paths []string) []string {
	joined := make([]string, len(paths))
	for i, path := range paths {
		joined[i] = dir + "/" + path
	}
	return joined
}

// A rawPath survives JSON even where it is not UTF-8.
type rawPath struct{ path string }

func (p rawPath) MarshalText() ([]byte, error) {
	quoted := strconv.Quote(p.path)
	return []byte(quoted[1 : len(quoted)-1]), nil
}

func (p *rawPath) UnmarshalText(text []byte) (err error) {
	p.path, err = strconv.Unquote(`"` + string(text) + `"`)
	return err
}

func toRaw(paths []string) (raw []rawPath) {
	for _, path := range paths {
		raw = append(raw, rawPath{path})
	}
	return raw
}

func fromRaw(raw []rawPath) (paths []string) {
	for _, p := range raw {
		paths = append(paths, p.path)
	}
	return paths
}
