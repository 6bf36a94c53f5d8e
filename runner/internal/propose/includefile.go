package propose

import (
	"path"
	"slices"
	"strings"

	"github.com/go-git/go-git/v5/plumbing/format/gitignore"

	"github.com/coppice/coppice/runner/internal/project"
	"github.com/coppice/coppice/runner/task"
)

// envFiles are those for development and tests. No task should get the ones for production.
var envFiles = []string{".env", ".env.local", ".env.development", ".env.development.local", ".env.test", ".env.test.local"}

func (d *draft) includeEnvFiles(dir string) {
	for _, name := range envFiles {
		d.include(path.Join(dir, name), "local settings that the code may read; agents can read them too, so take out this line if they must not")
	}
}

// include proposes to copy a file into each worktree, if it would be missing there.
func (d *draft) include(file, why string) {
	if d.repo.isIgnoredFile(file) {
		d.add(keyInclude, file, why)
	}
}

// includeFile proposes the files that the present patterns neither include nor exclude.
func (d *draft) includeFile(present []byte) task.InitFile {
	var patterns []gitignore.Pattern
	for line := range strings.SplitSeq(string(present), "\n") {
		if strings.TrimSpace(line) != "" && !strings.HasPrefix(line, "#") {
			patterns = append(patterns, gitignore.ParsePattern(line, nil))
		}
	}
	file := task.InitFile{Name: project.IncludeName, State: d.stateOf(project.IncludeName), Entries: []task.InitEntry{}}
	escape := strings.NewReplacer(`\`, `\\`, "*", `\*`, "?", `\?`, "[", `\[`)
	for _, e := range d.under(keyInclude) {
		names := strings.Split(e.Value, "/")
		if slices.ContainsFunc(patterns, func(p gitignore.Pattern) bool { return p.Match(names, false) != gitignore.NoMatch }) {
			continue
		}
		e.Value = "/" + escape.Replace(e.Value)
		file.Entries = append(file.Entries, e)
		file.Text += "# Ignored by git: " + e.Why + ".\n" + e.Value + "\n"
	}
	return file
}
