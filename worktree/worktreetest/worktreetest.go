//go:build unix

// Package worktreetest gives tests real git repositories that take nothing from the machine's settings. It imports
// only worktree.
package worktreetest

import (
	"flag"
	"fmt"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/coppice/coppice/worktree"
)

// Scripts for New. Files writes a few files, Commit commits all files, and Simple does both in a new repository.
const (
	Files = `mkdir src docs; seq 1 30 >src/a.txt; echo b >src/b.txt; echo guide >docs/guide.md
		printf '*.log\n.env\nbuild/\n' >.gitignore; `
	Commit = "git add -A; git commit -qm first; "
	Simple = "git init -q; " + Files + Commit
)

// PreferMemory puts temporary files in memory, which is faster than a disk that must sync. Setting TMPDIR chooses
// another place.
func PreferMemory() {
	const memory, noExec = "/dev/shm", 8
	var mount syscall.Statfs_t
	roomy := syscall.Statfs(memory, &mount) == nil && mount.Bavail > 1<<20 && mount.Flags&noExec == 0
	if roomy && os.Getenv("TMPDIR") == "" {
		_ = os.Setenv("TMPDIR", memory)
	}
}

// RaiseParallelism runs several tests on each core, since they spend much of their time waiting for other processes.
// Call it before the flags are parsed, so that -parallel still wins.
func RaiseParallelism() { _ = flag.Set("test.parallel", strconv.Itoa(4*runtime.GOMAXPROCS(0))) }

// Main runs a package's tests with a scratch home, and a PATH of only git's folder and the system's tools.
func Main(m *testing.M) {
	PreferMemory()
	RaiseParallelism()
	git, _ := exec.LookPath("git")
	home, err := os.MkdirTemp("", "home")
	if err != nil {
		log.Fatal(err)
	}
	defer os.RemoveAll(home)
	os.Clearenv()
	for name, value := range map[string]string{
		"HOME": home, "TMPDIR": home, "PATH": filepath.Dir(git) + ":/usr/bin:/bin", "GIT_CONFIG_NOSYSTEM": "1",
		"GIT_CEILING_DIRECTORIES": home, "GIT_ALLOW_PROTOCOL": "file",
	} {
		_ = os.Setenv(name, value)
	}
	const config = "[user]\nname = Tester\nemail = tester@example.com\n[init]\ndefaultBranch = main\n"
	_ = os.WriteFile(filepath.Join(home, ".gitconfig"), []byte(config), 0o600)
	m.Run()
}

// New runs a script in an empty folder, which has room for others beside it, and opens the repository there.
func New(t *testing.T, script string) worktree.Repo {
	dir := t.TempDir()
	Sh(t, dir, "mkdir repo; cd repo; "+script)
	return Must(worktree.Open(t.Context(), filepath.Join(dir, "repo"), filepath.Join(dir, "state")))
}

// Sh runs a script in dir, and returns its output with one space between words.
func Sh(t *testing.T, dir, script string) string {
	t.Helper()
	var stderr strings.Builder
	cmd := exec.CommandContext(t.Context(), "sh", "-ec", script)
	cmd.Dir, cmd.Stderr = dir, &stderr
	out, err := cmd.Output()
	if err != nil {
		t.Fatalf("%s: %v\n%s%s", script, err, out, &stderr)
	}
	return strings.Join(strings.Fields(string(out)), " ")
}

// Must returns value, or panics if there is an error.
func Must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// Same fails the test unless got prints as want does.
func Same(t *testing.T, what string, got, want any) {
	t.Helper()
	if fmt.Sprint(got) != fmt.Sprint(want) {
		t.Errorf("%s:\n got %v\nwant %v", what, got, want)
	}
}
