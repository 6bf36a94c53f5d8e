package owncode

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"

	"github.com/coppice/coppice/runner/internal/config"
	"github.com/coppice/coppice/runner/text"
)

// upward is a relative path that begins by going up, to the end of a word or string.
const upward = `(\.\./[^"'\s,)]+)`

var (
	goPaths     = text.Pattern(`(?m)^[ \t]*(?:use[ \t(]+|[^/\s].*=>[ \t]*)?"?` + upward)
	tomlPaths   = text.Pattern(`(?m)^[^#\n]*?(?:\bpath\s*=\s*["']|file:(?://)?(?:\$?\{[\w:]+\}/)?)` + upward)
	npmPaths    = text.Pattern(`"(?:file|link|portal):` + upward)
	pipPaths    = text.Pattern(`(?m)^(?:(?:-e|--editable)[ =]+)?(?:file:)?(\.\./[^\s\[]+)`)
	optionPaths = text.Pattern(`(?m)^[^#\n]*?\bpath:\s*["']?` + upward)
)

// manifests finds the dependencies by path in each kind of file.
var manifests = map[string]func() *regexp.Regexp{
	"go.mod": goPaths, "go.work": goPaths, "package.json": npmPaths,
	"Cargo.toml": tomlPaths, "pyproject.toml": tomlPaths, "Pipfile": tomlPaths,
	"requirements.txt": pipPaths, "requirements-dev.txt": pipPaths,
	"Gemfile": optionPaths, "mix.exs": optionPaths, "pubspec.yaml": optionPaths,
}

// A Dependency lies outside the repository, and is named by a relative path.
type Dependency struct {
	// NamedIn is the file that names it, and Path the first folder or file on the way down to it, such as ../lib.
	// Both are from the repository's root.
	NamedIn, Path string
}

// Dependencies lists those that a folder's manifests name.
func (m Move) Dependencies(folder Folder) (found []Dependency) {
	for _, name := range folder.Names {
		pattern, file := manifests[name], filepath.Join(folder.Path, name)
		if pattern == nil {
			continue
		}
		for _, match := range pattern().FindAllStringSubmatch(readSmall(filepath.Join(m.To, file)), -1) {
			found = append(found, Outside(file, match[1])...)
		}
	}
	return found
}

// Outside returns the dependency that a file names by a relative path, if that leads out of the repository.
func Outside(file, named string) []Dependency {
	path := firstStepDown().FindString(filepath.ToSlash(filepath.Join(filepath.Dir(file), named)))
	if path == "" || filepath.IsAbs(named) || filepath.Base(path) == ".." {
		return nil
	}
	return []Dependency{{NamedIn: file, Path: path}}
}

var firstStepDown = text.Pattern(`^(\.\./)+[^/]+`)

// Link makes a dependency of the checkout's resolve from the worktree too. If it cannot, it says what to do.
func (m Move) Link(checkout string, d Dependency) (warning string) {
	theirs, link := config.Resolve(filepath.Join(checkout, d.Path)), filepath.Join(m.To, d.Path)
	if !exists(theirs) || config.Resolve(link) == theirs && !within(theirs, checkout) {
		return ""
	}
	named := fmt.Sprintf("%s names %s, which ", d.NamedIn, d.Path)
	if within(theirs, checkout) {
		return named + "leads back to the checkout, so the worktree lacks it; use a path inside the repository"
	}
	// Only the folder that holds the worktree is this repository's alone. A link of the tree's is left to
	// the user, since an edit of it would change a file outside the worktree.
	if filepath.Dir(d.Path) == ".." && manifests[filepath.Base(d.NamedIn)] != nil {
		if _, err := os.Stat(link); err != nil {
			_ = os.Remove(link) // it leads nowhere
			_ = os.Symlink(theirs, link)
		}
		if config.Resolve(link) == theirs {
			return ""
		}
	}
	line := fmt.Sprintf(`ln -sfn "$COPPICE_CHECKOUT"/%s %[1]s`, Quote(d.Path))
	return named + fmt.Sprintf("the worktree does not have as the checkout does; put this in .coppice.toml: setup = %q", line)
}
