//go:build unix

package e2e

import (
	"crypto/sha256"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"

	"golang.org/x/sys/unix"
	"pgregory.net/rapid"

	"github.com/coppice/coppice/runner/task"
	"github.com/coppice/coppice/worktree"
)

var oddNames = []string{
	"a", "b.txt", "d", "d/a", "d/e/f", "d/e", "A", "with space", `q"uo'te`, "ta\tb/x", "new\nline", "-dash", "世界/é", "*", ":(top)x", `back\slash`,
	"x.log", "d/y.log", "build/out", "build/deep/out", "bad\xff", "bad\xfe/in",
}

// A hand makes random changes in a folder. One that does not apply there does nothing.
type hand struct {
	*world
	rt *rapid.T
}

func (h hand) name() string { return rapid.SampledFrom(oddNames).Draw(h.rt, "name") }

func (h hand) git(arguments ...string) string { return run(h.command("git", arguments...)).stdout }

// clear makes room for a file, whatever is there or in the way.
func (h hand) clear(name string) string {
	for dir := filepath.Dir(name); dir != "."; dir = filepath.Dir(dir) {
		if info, err := os.Lstat(h.path(dir)); err == nil && !info.IsDir() {
			_ = os.Remove(h.path(dir))
		}
	}
	_, _ = os.RemoveAll(h.path(name)), os.MkdirAll(filepath.Dir(h.path(name)), 0o755)
	return h.path(name)
}

func (h hand) put(name string) {
	content := rapid.SampledFrom([]string{"one\n", "two\n", "six\n", "", "crlf\r\n", "\x00\x01"}).Draw(h.rt, "content")
	_ = os.WriteFile(h.clear(name), []byte(content), 0o644)
}

func (h hand) changeAFile() {
	name := h.name()
	info, err := os.Lstat(h.path(name))
	regular := err == nil && info.Mode().IsRegular()
	switch rapid.SampledFrom([]string{"write", "write", "remove", "rename", "chmod", "link", "sneak"}).Draw(h.rt, "change") {
	case "write":
		h.put(name)
	case "remove":
		_ = os.RemoveAll(h.path(name))
	case "rename":
		_ = os.Rename(h.path(name), h.clear(h.name()))
	case "link":
		_ = os.Symlink(rapid.SampledFrom([]string{"missing", "elsewhere"}).Draw(h.rt, "target"), h.clear(name))
	case "chmod":
		if regular {
			_ = os.Chmod(h.path(name), info.Mode()^0o111)
		}
	case "sneak": // the same inode, size and modification time
		if regular {
			_ = os.WriteFile(h.path(name), []byte(strings.Repeat("!", int(info.Size()))), 0)
			_ = os.Chtimes(h.path(name), info.ModTime(), info.ModTime())
		}
	}
}

func (h hand) useGit() {
	command := rapid.SampledFrom([]string{
		"add -A", "add -f .", "add -f NAME", "add -N NAME", "rm -q --cached NAME", "commit -qam work", "commit -q --amend -am again",
		"reset -q --hard", "reset -q --hard HEAD~", "reset -q --soft HEAD~", "switch -qc new", "switch -qf side", "switch -q --orphan empty",
		"stash -q", "stash -qu", "stash pop", "rebase side", "merge side", "clean -qfdx",
		"update-index --assume-unchanged NAME", "update-index --skip-worktree NAME", "update-index --split-index",
		"config core.fileMode false", "config core.trustctime false", "config core.ignoreStat true", "config core.ignoreCase true",
		"config core.autocrlf true", "config core.symlinks false", "config core.excludesFile ALL", "config status.showUntrackedFiles no",
	}).Draw(h.rt, "git")
	arguments := append([]string{"--literal-pathspecs"}, strings.Fields(strings.Replace(command, "ALL", h.dir+"/all", 1))...)
	if last := len(arguments) - 1; arguments[last] == "NAME" {
		arguments = append(arguments[:last], "--", h.name())
	}
	h.git(arguments...)
}

func (h hand) some(label string, least, most int, act func()) {
	for range rapid.IntRange(least, most).Draw(h.rt, label) {
		act()
	}
}

// randomRepository has two commits on main, one on side, and uncommitted changes.
func (h hand) randomRepository() {
	must(h.t, worktree.RemoveAll(h.repo))
	h.write(".gitignore", "*.log\nbuild/\n")
	h.some("files", 3, 10, func() { h.put(h.name()) })
	h.sh("git init -q; git add -A; git commit -qm first; git switch -qc side; echo side >clash; git add -A; git commit -qm side; git switch -q main; echo main >clash")
	h.some("second commit", 0, 3, h.changeAFile)
	h.sh("git add -A; git commit -qm second")
	h.some("staged", 0, 2, h.changeAFile)
	h.git("add", "-A")
	h.some("unstaged", 0, 3, h.changeAFile)
}

// hashes is the oracle: it reads every file, and knows nothing of git. The audit
// never reads an ignored file, so there any write counts, even of the same bytes.
func hashes(t *testing.T, root string, ignored []string) map[string]string {
	files := map[string]string{}
	must(t, filepath.WalkDir(root, func(path string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil:
			return err
		case entry.Name() == ".git" && entry.IsDir():
			return fs.SkipDir
		case entry.Name() == ".git", entry.IsDir():
		case entry.Type() == fs.ModeSymlink:
			target, _ := os.Readlink(path)
			files[path[len(root)+1:]] = "link to " + target
		default:
			content, _ := os.ReadFile(path)
			info, _ := entry.Info()
			files[path[len(root)+1:]] = fmt.Sprintf("%x %t", sha256.Sum256(content), info.Mode()&0o100 != 0)
		}
		return nil
	}))
	for _, name := range ignored {
		var st unix.Stat_t
		if files[name] != "" && unix.Lstat(filepath.Join(root, name), &st) == nil {
			files[name] += fmt.Sprint(" written at ", st.Ctim.Nano())
		}
	}
	return files
}

func (h hand) ignored() []string {
	return strings.Split(h.git("-c", "core.excludesFile=", "-c", "core.ignoreCase=false", "ls-files", "-z", "-o", "-i", "--exclude-standard"), "\x00")
}

func TestTheAuditMatchesAnOracle(t *testing.T) {
	w := emptyWorld(t)
	w.write("../all", "*\n")
	c := w.in(w.dir).serve()
	must(t, syscall.Mkfifo(w.dir+"/turn", 0o600))
	rapid.Check(t, func(rt *rapid.T) {
		hand{w, rt}.randomRepository()
		inWorktree := rapid.Bool().Draw(rt, "worktree")
		handle := c.hold("", "read _ <~/turn", args{"cwd": w.repo, "worktree": inWorktree})
		agent := hand{w, rt}
		if inWorktree {
			defer os.RemoveAll(handle.Worktree.Path)
			agent.world = w.in(handle.Worktree.Path)
		}
		finish := sync.OnceValue(func() *task.Result {
			w.write("../turn", "\n")
			return c.wait(handle.TaskID)
		})
		defer finish()

		wasIgnored := agent.ignored()
		before := hashes(t, agent.repo, wasIgnored)
		agent.some("actions", 1, 12, func() {
			switch rapid.IntRange(0, 9).Draw(rt, "action") {
			case 0:
				agent.write(".gitignore", rapid.SampledFrom([]string{"", "*\n", "d/\n*.log\n", "build/\n!*.txt\n"}).Draw(rt, "rules"))
			case 1, 2, 3, 4:
				agent.useGit()
			default:
				agent.changeAFile()
			}
		})
		after, isIgnored := hashes(t, agent.repo, wasIgnored), agent.ignored()
		if inWorktree && rapid.IntRange(0, 5).Draw(rt, "cut the link") == 5 {
			must(t, os.Remove(agent.path(".git")))
		}
		r := finish()
		if r.Audit == nil {
			rt.Fatalf("no audit: %s", r.Error)
		}

		want := paths()
		for _, name := range slices.Compact(slices.Sorted(slices.Values(slices.Concat(slices.Collect(maps.Keys(before)), slices.Collect(maps.Keys(after)))))) {
			wasSeen, isSeen := before[name] != "" && !slices.Contains(wasIgnored, name), after[name] != "" && !slices.Contains(isIgnored, name)
			inOldFolder := strings.HasPrefix(name, "build/") && !inWorktree
			switch {
			case before[name] == after[name]:
			case wasSeen || isSeen:
				want = append(want, task.Path(name))
			case !inOldFolder && !slices.ContainsFunc(r.IgnoredTouched, func(p task.Path) bool { return strings.HasPrefix(name, string(p)) }):
				rt.Fatalf("the ignored file %q changed, and ignored_touched is %q", name, r.IgnoredTouched)
			}
		}
		if !slices.Equal(r.FilesTouched, want) {
			rt.Fatalf("files_touched is %q, and the oracle says %q", r.FilesTouched, want)
		}
	})
}
