package worktree

import "slices"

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
