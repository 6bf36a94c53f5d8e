package propose

import (
	"cmp"
	"context"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"unicode"

	"github.com/coppice/coppice/runner/internal/config"
	"github.com/coppice/coppice/worktree"
)

// A repository is the files of a checkout, by their paths from its root.
type repository struct {
	checkout worktree.Repo
	// visible has the files that a task gets, and committed those that a merge's check gets. Both are sorted.
	visible, committed []string
	// cwd is the folder that the user asked from.
	cwd string
}

func readRepository(ctx context.Context, checkout worktree.Repo, dir string) (r repository, err error) {
	r = repository{checkout: checkout, cwd: "."}
	if relative, inside := config.Within(checkout.Root, config.Resolve(dir)); inside {
		r.cwd = filepath.ToSlash(relative)
	}
	if r.visible, err = checkout.Visible(ctx); err != nil {
		return r, err
	}
	if head, noCommit := checkout.Resolve(ctx, "HEAD"); noCommit == nil {
		point, err := checkout.PointAt(ctx, head)
		if err != nil {
			return r, err
		}
		if r.committed, err = checkout.List(ctx, point.Tree); err != nil {
			return r, err
		}
		slices.Sort(r.committed)
	}
	return r, nil
}

// has reports whether a task would get the file.
func (r repository) has(file string) bool { return worktree.Among(r.visible, file) && r.isOnDisk(file) }

func (r repository) isCommitted(file string) bool { return worktree.Among(r.committed, file) }

func (r repository) isOnDisk(file string) bool {
	info, err := os.Stat(r.checkout.Abs(file))
	return err == nil && info.Mode().IsRegular()
}

// isIgnoredFile reports whether the checkout has a file that a task would not get.
func (r repository) isIgnoredFile(file string) bool {
	return r.isOnDisk(file) && !worktree.Among(r.visible, file)
}

// ignores reports whether git would ignore a path. That of a folder ends in a slash.
func (r repository) ignores(ctx context.Context, name string) bool {
	ignored, _ := r.checkout.WouldIgnore(ctx, []string{name}) // git refuses a path behind a link
	return len(ignored) > 0
}

// read returns a file's text with no byte-order mark and with Unix line endings, or "" if it cannot.
func (r repository) read(file string) string {
	const most = 4 << 20
	if info, err := os.Stat(r.checkout.Abs(file)); err != nil || !info.Mode().IsRegular() || info.Size() > most {
		return ""
	}
	data, _ := config.ReadText(r.checkout.Abs(file))
	return string(data)
}

// firstOf returns the first of the files in dir that a task would get, or "".
func (r repository) firstOf(dir string, names ...string) string {
	for _, name := range names {
		if file := path.Join(dir, name); r.has(file) {
			return file
		}
	}
	return ""
}

// foldersWith returns every folder that has one of the files, the shallowest first.
func (r repository) foldersWith(names ...string) (dirs []string) {
	for _, file := range r.visible {
		if slices.Contains(names, path.Base(file)) && isPrintable(file) && r.isOnDisk(file) {
			dirs = append(dirs, path.Dir(file))
		}
	}
	slices.SortFunc(dirs, func(a, b string) int { return cmp.Or(depth(a)-depth(b), strings.Compare(a, b)) })
	return slices.Compact(dirs)
}

// notProjects are the folders that hold samples and other people's code.
var notProjects = []string{
	"node_modules", "vendor", "third_party", "third-party", "testdata", "test", "tests", "fixture", "fixtures",
	"example", "examples", "sample", "samples", "template", "templates",
}

// projectFolders is foldersWith, less the folders that are deep, hidden or in notProjects. It keeps those that the
// user is in.
func (r repository) projectFolders(names ...string) []string {
	const deepest = 3
	isAside := func(name string) bool {
		return name[0] == '.' || name[0] == '_' || slices.Contains(notProjects, strings.ToLower(name))
	}
	return slices.DeleteFunc(r.foldersWith(names...), func(dir string) bool {
		return !holds(dir, r.cwd) && (depth(dir) > deepest || slices.ContainsFunc(strings.Split(dir, "/"), isAside))
	})
}

// outermost leaves out the folders that lie in another of the list.
func outermost(dirs []string) []string {
	return slices.DeleteFunc(slices.Clone(dirs), func(dir string) bool { return isNested(dir, dirs) })
}

func isNested(dir string, others []string) bool {
	return slices.ContainsFunc(others, func(other string) bool { return other != dir && holds(other, dir) })
}

// holds reports whether name is dir or lies in it.
func holds(dir, name string) bool {
	_, inside := config.Within(dir, name)
	return inside
}

func depth(dir string) int {
	if dir == "." {
		return 0
	}
	return strings.Count(dir, "/") + 1
}

// isPrintable reports whether a name can go into a command line and a comment.
func isPrintable(name string) bool {
	return !strings.ContainsFunc(name, func(r rune) bool { return !unicode.IsPrint(r) || r == unicode.ReplacementChar })
}
