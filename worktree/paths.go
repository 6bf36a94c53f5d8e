package worktree

import (
	"slices"
	"strings"

	"github.com/coppice/coppice/worktree/internal/pathset"
)

// PathsOf returns the path of each change.
func PathsOf(changes []Change) []string {
	paths := make([]string, len(changes))
	for i, c := range changes {
		paths[i] = c.Path
	}
	return paths
}

// Among reports whether a sorted list has path.
func Among(sorted []string, path string) bool {
	_, found := slices.BinarySearch(sorted, path)
	return found
}

// Intersect returns those of paths that sorted has.
func Intersect(paths, sorted []string) []string {
	return slices.DeleteFunc(slices.Clone(paths), func(path string) bool { return !Among(sorted, path) })
}

// Overlap returns the paths in which two lists meet: the same in both, or a file in
// one where the other has a folder.
func Overlap(a, b []string) []string {
	return pathset.Union(pathset.CoveredBy(a, b), pathset.CoveredBy(b, a))
}

// Holding returns the outermost of the paths that are among others, or have one of them inside.
func Holding(paths, others []string) []string {
	set, holders := pathset.New(paths), pathset.Set{}
	for _, other := range others {
		if holder, found := set.Covering(other); found {
			holders[holder] = true
		}
	}
	return slices.DeleteFunc(slices.Clone(paths), func(path string) bool { return !holders[strings.TrimSuffix(path, "/")] })
}

// ApartFrom returns the paths that neither are among others, nor lie in one of them, nor have one inside.
func ApartFrom(paths, others []string) []string {
	return slices.DeleteFunc(slices.Clone(paths), meets(others))
}

// inTheWay returns the paths that ApartFrom leaves out. git cannot have refs of those names beside others, as it
// cannot have both a and a/b.
func inTheWay(paths, others []string) []string {
	meetsOthers := meets(others)
	return slices.DeleteFunc(slices.Clone(paths), func(path string) bool { return !meetsOthers(path) })
}

// meets returns a test of whether a path is among others, lies in one of them or has one inside.
func meets(others []string) func(path string) bool {
	set, parents := pathset.New(others), pathset.Folders(others)
	return func(path string) bool { return set.Covers(path) || parents[strings.TrimSuffix(path, "/")] }
}
