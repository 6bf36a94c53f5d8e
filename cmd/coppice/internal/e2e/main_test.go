//go:build unix

package e2e

import (
	"flag"
	"fmt"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"runtime/debug"
	"slices"
	"strings"
	"syscall"
	"testing"

	// Importing the product makes go test run again when it changes.
	_ "github.com/coppice/coppice/cmd/coppice/internal/cli"
	"github.com/coppice/coppice/scripts/browser"
	"github.com/coppice/coppice/worktree/worktreetest"
)

var update = flag.Bool("update", false, "rewrite the schema snapshot and the generated docs")

var built = flag.String("built", "", "a folder that holds coppice and the stand-in agy already")

var agentsDir = flag.String("agents", "", "the folder of the real agents' programs that scripts/install-tools made")

// bin is the tests' whole PATH: the two programs that they build, and links to
// the tools below. No agent that is installed on the machine can be reached.
var bin string

var toolbox = strings.Fields(`git git-lfs git-crypt sh bash timeout nohup nice uniq diff nl tee xargs rg awk basename cat chmod cp
	cut dd dirname env expr false find grep head kill ln ls mkdir mkfifo mv printf rm rmdir sed seq setsid sleep sort
	tail test touch tr true uname wc yes mount unshare script tmux ssh-keygen envsubst gettext gettext.sh`)

// firstRepository is the repository that newWorld copies.
var firstRepository string

func TestMain(m *testing.M) {
	if slices.Equal(os.Args[1:], []string{scribeArgument}) {
		runScribe()
		return
	}
	worktreetest.RaiseParallelism()
	for name, value := range map[string]string{
		// The property tests are short and repeatable unless flags say otherwise.
		"rapid.checks": "5", "rapid.seed": "1", "rapid.nofailfile": "true", "rapid.shrinktime": "10s",
	} {
		_ = flag.Set(name, value)
	}
	flag.DurationVar(&browser.Patience, "browser-patience", patience, "how long to wait for a page before failing")
	flag.Parse()
	// If the tests run under nohup, children inherit that unless the signal is caught here.
	signal.Notify(make(chan os.Signal, 1), syscall.SIGHUP)
	if err := runTests(m); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

// runTests makes what all tests share, and runs them. go test takes its exit status from m.Run.
func runTests(m *testing.M) error {
	dir, err := os.MkdirTemp("", "coppice-e2e-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	if dir, err = filepath.EvalSymlinks(dir); err != nil {
		return err
	}
	bin, firstRepository = filepath.Join(dir, "bin"), filepath.Join(dir, "repo")
	for _, prepare := range []func() error{build, linkTools, makeFirstRepository} {
		if err := prepare(); err != nil {
			return err
		}
	}
	if *agentsDir == "" && !*large {
		worktreetest.PreferMemory() // only now, because programs start faster from a disk's cache
	}
	m.Run()
	stopBrowser()
	return nil
}

func makeFirstRepository() error {
	home := filepath.Dir(firstRepository)
	if err := os.WriteFile(filepath.Join(home, ".gitconfig"), []byte(gitConfig), 0o644); err != nil {
		return err
	}
	script := "git init -q repo; cd repo; " + firstFiles + "; git add -A; git -c maintenance.auto=false commit -qm first"
	cmd := exec.Command(filepath.Join(bin, "sh"), "-ec", script)
	cmd.Dir, cmd.Env = home, []string{"PATH=" + bin, "HOME=" + home, "GIT_CONFIG_NOSYSTEM=1"}
	if out, err := cmd.CombinedOutput(); err != nil {
		return fmt.Errorf("make the first repository: %w\n%s", err, out)
	}
	return nil
}

func build() error {
	if *built != "" {
		return os.CopyFS(bin, os.DirFS(*built))
	}
	// Leaving out the debugger's data halves the time that linking takes.
	product := []string{"build", "-ldflags=-w", "-o", filepath.Join(bin, "coppice")}
	standIn := []string{"build", "-ldflags=-w", "-o", filepath.Join(bin, "agy"), "./standin"}
	info, _ := debug.ReadBuildInfo()
	if slices.Contains(info.Settings, debug.BuildSetting{Key: "-race", Value: "true"}) {
		product = append(product, "-race")
	}
	for _, args := range [][]string{append(product, "../.."), standIn} {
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

// takesLong is the first line of a test that go test ./... leaves out for its time. It runs only if -run is given.
func takesLong(t *testing.T) {
	t.Helper()
	if flag.Lookup("test.run").Value.String() == "" {
		t.Skip("scripts/test-long runs this")
	}
}

func needs(t *testing.T, tool string) {
	t.Helper()
	if _, err := os.Stat(filepath.Join(bin, tool)); err != nil {
		t.Skipf("%s is not installed", tool)
	}
}
