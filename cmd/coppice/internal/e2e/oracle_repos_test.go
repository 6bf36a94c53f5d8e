//go:build unix

package e2e

import (
	"io/fs"
	"os"
	"path/filepath"

	"pgregory.net/rapid"
)

// oracleTemplates are the files of the repositories that cases begin with, beside those that all have.
var oracleTemplates = [][]string{
	{},
	{"x.log", "d/y.log", "build/out", "build/deep/out"},
	{"A", "with space", `q"uo'te`, "ta\tb/x", "new\nline", "世界/é", "*", ":(top)x", "bad\xff", "bad\xfe/in", "x.log"},
}

// A repoKind is a template, and whether its files had a very old time when git first saw them.
type repoKind struct {
	template  int
	backdated bool
}

// A repoStock copies repositories from templates. It keeps some in stock, since only time can make a change time old.
type repoStock struct {
	*world
	templates map[int]string
	aging     map[repoKind][]string
}

// take returns a folder that has a repository in "repo".
func (s *repoStock) take(rt *rapid.T) string {
	const stocked = 8
	kind := repoKind{
		rapid.IntRange(0, len(oracleTemplates)-1).Draw(rt, "template"), rapid.Bool().Draw(rt, "backdated"),
	}
	aged := rapid.Bool().Draw(rt, "aged")
	rt.Logf("> template %d, backdated %t, aged %t", kind.template, kind.backdated, aged)
	dir := s.copy(kind)
	if !aged {
		return dir
	}
	if s.aging[kind] = append(s.aging[kind], dir); len(s.aging[kind]) <= stocked {
		return s.copy(kind)
	}
	dir, s.aging[kind] = s.aging[kind][0], s.aging[kind][1:]
	return dir
}

func (s *repoStock) copy(kind repoKind) string {
	dir, err := os.MkdirTemp(s.dir, "case")
	must(s.t, err)
	repo := s.in(dir + "/repo")
	must(s.t, filepath.WalkDir(s.template(kind.template), func(path string, entry fs.DirEntry, err error) error {
		name := "." + path[len(s.template(kind.template)):]
		if err != nil || entry.IsDir() {
			must(s.t, err)
			return os.Mkdir(repo.path(name), 0o755)
		}
		must(s.t, os.WriteFile(repo.path(name), []byte(s.read(path)), 0o644))
		if kind.backdated && name != "./.git/index" {
			return os.Chtimes(repo.path(name), longAgo, longAgo)
		}
		return nil
	}))
	same(s.t, "refreshing the index", run(repo.command("git", "update-index", "--refresh")), output{})
	return dir
}

// template has two commits on main and one on side. The first has the tag "first".
func (s *repoStock) template(n int) string {
	if s.templates[n] != "" {
		return s.templates[n]
	}
	dir, err := os.MkdirTemp(s.dir, "template")
	must(s.t, err)
	repo := s.in(dir)
	for _, name := range append([]string{"a", "b.txt", "d/a", "d/e/f"}, oracleTemplates[n]...) {
		repo.write(name, "one\n")
	}
	repo.write("g/a", "ten\n")
	repo.write("g/e/f", "ten\n")
	repo.write(".gitignore", "*.log\nbuild/\n")
	repo.sh(`git init -q --template=; git config maintenance.auto false; git add -A; git commit -qm first; git tag first
		git switch -qc side; echo side >clash; git add -A; git commit -qm side
		git switch -q main; echo main >clash; git add -A; git commit -qm second; git repack -qadn`)
	s.templates[n] = dir
	return dir
}
