//go:build unix

package e2e

import (
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"pgregory.net/rapid"
)

// An editReach is how far the edits of a case go. Each includes those before it.
type editReach string

const (
	reachFiles   editReach = "files"
	reachFolders editReach = "folders"
	reachRules   editReach = "ignore rules"
	reachGit     editReach = "git"
)

var longAgo = time.Date(2001, 2, 3, 4, 5, 6, 0, time.UTC)

var (
	// Files of one name and size are in several of these, so that a swap changes only their content.
	folderNames = []string{"d", "g", "d/e", "g/e", "build", "moved", "世界"}
	plainNames  = []string{"a", "d/a", "g/a", "d/new", "d/e/f", "g/e/f", "fresh/deep/a", "d/y.log", "build/out"}
	ignoreRules = []string{"", "*.txt\n", "*.log\n", "a\n", "e/\n", "*\n", "d/\n*.log\n", "build/\n!*.txt\n", "!*.log\n"}

	indexCommands = []string{
		"status", "add -A", "commit -qam work", "add -f NAME", "add -f .", "rm -q --cached NAME", "reset -q",
		"reset -q --hard", "stash -q", "stash -qu", "stash pop", "clean -qfdx",
		"update-index --assume-unchanged NAME", "update-index --split-index", "config core.trustctime false",
		"config core.checkStat minimal", "config core.untrackedCache true", "config status.showUntrackedFiles no",
	}
	// In a worktree these can move the base that the work is measured from.
	historyCommands = []string{
		"commit -q --amend -am again", "reset -q --hard HEAD~", "reset -q --soft HEAD~", "switch -qc new",
		"switch -qf side", "switch -q --orphan empty", "rebase side", "merge side",
	}
	// These hide nothing from a task that has begun, but a later one rightly takes them as the user's wish.
	settingCommands = []string{
		"add -N NAME", "update-index --skip-worktree NAME", "config core.fileMode false", "config core.ignoreStat true",
		"config core.ignoreCase true", "config core.autocrlf true", "config core.symlinks false",
		"config core.excludesFile ~/all",
	}
)

// An editor makes the edits that a look at stamps alone could miss. One that does not apply does nothing.
type editor struct {
	hand
	who   string
	reach editReach
	// elsewhere is a folder outside the checkout, and links are the hard links in it.
	elsewhere string
	links     []string
	// last is the file of the latest edit.
	last string

	movedFolder, usedGit, movedHead, changedSettings bool
}

func (e *editor) pick(label string, from ...string) string {
	return rapid.SampledFrom(from).Draw(e.rt, label)
}

func (e *editor) say(format string, values ...any) { e.rt.Logf("> "+e.who+": "+format, values...) }

// edit makes up to most edits, which may run the given git commands.
func (e *editor) edit(most int, commands ...[]string) {
	acts := []func(){e.overwrite, e.editFile, e.overwrite, e.editFile, e.useHardLink}
	useGit := func() { e.useGit(slices.Concat(commands...)) }
	switch e.reach {
	case reachFiles:
	case reachFolders:
		acts = slices.Insert(acts, 1, e.moveFolder, e.moveFolder)
	case reachRules:
		acts = slices.Insert(acts, 1, e.changeRules, e.moveFolder, e.changeRules)
	case reachGit:
		acts = slices.Insert(acts, 1, useGit, e.changeRules, useGit, e.moveFolder, useGit)
	}
	e.some(e.who+"'s edits", 0, most, func() { acts[rapid.IntRange(0, len(acts)-1).Draw(e.rt, "edit")]() })
}

// file picks a regular file that exists, often that of the latest edit. It is "" if there is none.
func (e *editor) file() string {
	var names []string
	_ = filepath.WalkDir(e.repo, func(path string, entry fs.DirEntry, _ error) error {
		switch {
		case entry.Name() == ".git" && entry.IsDir():
			return fs.SkipDir
		case entry.Name() == ".git", entry.Name() == ".gitignore" && (e.reach == reachFiles || e.reach == reachFolders):
		case entry.Type().IsRegular():
			names = append(names, path[len(e.repo)+1:])
		}
		return nil
	})
	n, again := rapid.IntRange(0, 999).Draw(e.rt, "file"), rapid.Bool().Draw(e.rt, "the same file")
	if len(names) == 0 {
		return ""
	} else if !again || !slices.Contains(names, e.last) {
		e.last = names[n%len(names)]
	}
	return e.last
}

func (e *editor) overwrite() {
	if name := e.file(); name != "" {
		e.keepSize(e.path(name))
	}
}

// keepSize gives a file other content of the same size.
func (e *editor) keepSize(path string) {
	word := e.pick("word", "two\n", "six\n", "one\n")
	how := e.pick("how", "in place", "in place, with its old time", "as a new file, with its old time")
	info, err := os.Lstat(path)
	must(e.t, err)
	e.say("writes %q over %q %s", word, strings.TrimPrefix(path, e.repo+"/"), how)
	if strings.HasPrefix(how, "as a new file") {
		must(e.t, os.Remove(path))
	}
	must(e.t, os.WriteFile(path, []byte(strings.Repeat(word, int(info.Size()))[:info.Size()]), info.Mode()))
	if strings.HasSuffix(how, "old time") {
		must(e.t, os.Chtimes(path, info.ModTime(), info.ModTime()))
	}
}

func (e *editor) editFile() {
	change := e.pick("change", "creates", "removes", "appends to", "backdates", "renames", "touches", "chmods", "links")
	name, other := e.file(), e.pick("name", slices.Concat(plainNames, oddNames)...)
	if name == "" || change == "creates" || change == "links" {
		if name = other; change != "links" {
			change = "creates"
		}
	}
	e.say("%s %q", change, name)
	// A folder's modification time is no proof that its entries are the same.
	folder := filepath.Dir(e.path(name))
	if info, err := os.Stat(folder); rapid.Bool().Draw(e.rt, "restore the folder's time") && err == nil {
		e.say("restores the time of its folder")
		defer func() { _ = os.Chtimes(folder, info.ModTime(), info.ModTime()) }()
	}
	switch path := e.path(name); change {
	case "creates":
		e.put(name)
		e.last = name
	case "links":
		_ = os.Symlink(e.pick("target", "missing", "nowhere"), e.clear(name))
	case "removes":
		must(e.t, os.Remove(path))
	case "appends to":
		e.write(name, e.read(name)+"more\n")
	case "backdates":
		must(e.t, os.Chtimes(path, longAgo, longAgo))
	case "touches":
		e.write(name, e.read(name))
	case "renames":
		e.say("to %q", other)
		_ = os.Rename(path, e.clear(other))
	case "chmods":
		info, err := os.Lstat(path)
		must(e.t, err)
		must(e.t, os.Chmod(path, info.Mode()^0o111))
	}
}

// useHardLink writes through a link that lies outside the checkout, makes one, or does both.
func (e *editor) useHardLink() {
	if n := rapid.IntRange(0, 3).Draw(e.rt, "link"); n < len(e.links) {
		e.keepSize(e.links[n])
	} else if name := e.file(); name != "" {
		link := e.placeElsewhere()
		e.say("makes %s a hard link to %q", link, name)
		must(e.t, os.Link(e.path(name), link))
		if e.links = append(e.links, link); rapid.Bool().Draw(e.rt, "write at once") {
			e.keepSize(link)
		}
	}
}

func (e *editor) placeElsewhere() string {
	dir, err := os.MkdirTemp(e.elsewhere, "")
	must(e.t, err)
	return dir + "/it"
}

func (e *editor) isFolder(name string) bool {
	resolved, _ := filepath.EvalSymlinks(e.path(name))
	info, err := os.Lstat(e.path(name))
	return err == nil && info.IsDir() && resolved == e.path(name)
}

func (e *editor) moveFolder() {
	change := e.pick("move", "swaps", "renames", "links from outside", "links from inside", "removes")
	name := e.pick("folder", folderNames...)
	other := e.pick("other folder", slices.Concat(folderNames[1:], folderNames[:1])...)
	path, aside := e.path(name), e.placeElsewhere()
	if target, _ := os.Readlink(path); strings.HasPrefix(target, e.elsewhere) {
		e.say("puts the folder %q back in place of its link", name)
		_, _ = os.Remove(path), os.Rename(target, path)
		return
	}
	if !e.isFolder(name) {
		return
	}
	if strings.HasPrefix(name+"/", other+"/") || strings.HasPrefix(other, name+"/") {
		other = "aside"
	}
	e.say("%s the folder %q (other: %q)", change, name, other)
	e.movedFolder = true
	must(e.t, os.Rename(path, aside))
	switch change {
	case "swaps":
		if e.isFolder(other) {
			must(e.t, os.Rename(e.path(other), path))
		}
		must(e.t, os.Rename(aside, e.clear(other)))
	case "renames":
		must(e.t, os.Rename(aside, e.clear(other)))
	case "links from outside":
		must(e.t, os.Symlink(aside, path))
	case "links from inside":
		must(e.t, os.Rename(aside, e.clear(other)))
		target, err := filepath.Rel(filepath.Dir(path), e.path(other))
		must(e.t, err)
		must(e.t, os.Symlink(target, path))
	}
}

func (e *editor) changeRules() {
	name := e.pick("rules file", ".gitignore", "d/.gitignore", "info/exclude", "d/e/.gitignore")
	rules, remove := e.pick("rules", ignoreRules...), rapid.IntRange(0, 5).Draw(e.rt, "remove the rules") == 5
	path := e.path(name)
	if name == "info/exclude" {
		path = e.path(strings.TrimSpace(e.git("rev-parse", "--git-path", name)))
	} else if !e.isFolder(filepath.Dir(name)) {
		return
	}
	if remove {
		e.say("removes %s", name)
		_ = os.Remove(path)
		return
	}
	e.say("writes %q to %s", rules, name)
	e.write(path, rules)
}

func (e *editor) useGit(commands []string) {
	// The index is drawn from a wide range, because rapid favours the start of a list.
	command := commands[rapid.Uint32().Draw(e.rt, "git")%uint32(len(commands))]
	e.usedGit = true
	e.movedHead = e.movedHead || slices.Contains(historyCommands, command)
	e.changedSettings = e.changedSettings || slices.Contains(settingCommands, command)
	arguments := strings.Fields(command)
	if last := len(arguments) - 1; arguments[last] == "NAME" {
		arguments = append(arguments[:last], "--", e.file())
	}
	e.say("git %q", arguments)
	e.git(append([]string{"--literal-pathspecs"}, arguments...)...)
}
