//go:build unix

package e2e

import (
	"cmp"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"runtime/debug"
	"slices"
	"strconv"
	"syscall"
	"testing"

	// Importing the product makes go test run again when it changes.
	_ "github.com/coppice/coppice/cmd/coppice/internal/cli"
)

var update = flag.Bool("update", false, "rewrite the schema snapshot and the generated docs")

var built = flag.String("built", "", "a folder that holds coppice and the stand-in agy already")

var agentsDir = flag.String("agents", "", "the folder of the real agents' programs that scripts/install-tools made")

// bin is the tests' whole PATH: the two programs that they build, and links to
// the tools below. No agent that is installed on the machine can be reached.
var bin string

var toolbox = []string{
	"git", "git-lfs", "sh", "bash", "timeout", "nohup", "nice", "uniq", "diff", "nl", "tee", "xargs", "rg",
	"awk", "basename", "cat", "chmod", "cp", "cut", "dd", "dirname", "env", "expr", "false", "find", "grep", "head",
	"kill", "ln", "ls", "mkdir", "mkfifo", "mv", "printf", "rm", "rmdir", "sed", "seq", "setsid", "sleep", "sort", "tail",
	"test", "touch", "tr", "true", "uname", "wc", "yes", "mount", "unshare", "script", "tmux", "ssh-keygen", "envsubst", "gettext", "gettext.sh",
}

func TestMain(m *testing.M) {
	// These tests spend much of their time waiting for other processes.
	_ = flag.Set("test.parallel", strconv.Itoa(4*runtime.GOMAXPROCS(0)))
	// The property tests are short and repeatable unless flags say otherwise.
	_, _ = flag.Set("rapid.checks", "15"), flag.Set("rapid.seed", "1")
	_, _ = flag.Set("rapid.nofailfile", "true"), flag.Set("rapid.shrinktime", "10s")
	flag.Parse()
	preferMemory()
	dir, err := os.MkdirTemp("", "coppice-e2e-")
	if err == nil {
		bin, err = filepath.EvalSymlinks(dir)
	}
	if err == nil {
		err = cmp.Or(build(), linkTools())
	}
	code := 1
	if err == nil {
		code = m.Run()
	} else {
		fmt.Fprintln(os.Stderr, err)
	}
	_ = os.RemoveAll(dir)
	os.Exit(code)
}

// preferMemory saves a fifth of the time. Setting TMPDIR puts the tests on a disk.
func preferMemory() {
	const memory, noExec = "/dev/shm", 8
	var mount syscall.Statfs_t
	roomy := syscall.Statfs(memory, &mount) == nil && mount.Bavail > 1<<20 && mount.Flags&noExec == 0
	if roomy && os.Getenv("TMPDIR") == "" && *agentsDir == "" && !*large {
		_ = os.Setenv("TMPDIR", memory)
	}
}

func build() error {
	if *built != "" {
		return os.CopyFS(bin, os.DirFS(*built))
	}
	product := []string{"build", "-o", bin}
	if info, _ := debug.ReadBuildInfo(); slices.Contains(info.Settings, debug.BuildSetting{Key: "-race", Value: "true"}) {
		product = append(product, "-race")
	}
	for _, args := range [][]string{append(product, "../.."), {"build", "-o", filepath.Join(bin, "agy"), "./standin"}} {
		if out, err := exec.Command("go", args...).CombinedOutput(); err != nil {
			return fmt.Errorf("go %s: %w\n%s", args, err, out)
		}
	}
	return nil
}

func linkTools() error {
	if *agentsDir != "" {
		toolbox = append(toolbox, "node", "ps", "pgrep", "which")
	}
	for _, tool := range toolbox {
		if path, err := exec.LookPath(tool); err == nil {
			if err := os.Symlink(path, filepath.Join(bin, tool)); err != nil {
				return err
			}
		}
	}
	return nil
}

func needs(t *testing.T, tool string) {
	t.Helper()
	if _, err := os.Stat(filepath.Join(bin, tool)); err != nil {
		t.Skipf("%s is not installed", tool)
	}
}
