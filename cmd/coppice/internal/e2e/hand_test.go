//go:build unix

package e2e

import (
	"crypto/sha256"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"pgregory.net/rapid"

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

// hashes reads every file, and knows nothing of git.
func hashes(t *testing.T, root string) map[string]string {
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
	return files
}

func (h hand) ignored() []string {
	return strings.Split(h.git("-c", "core.excludesFile=", "-c", "core.ignoreCase=false", "ls-files", "-z", "-o", "-i", "--exclude-standard"), "\x00")
}
