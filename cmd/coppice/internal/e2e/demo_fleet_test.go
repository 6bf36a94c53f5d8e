//go:build linux

package e2e

import (
	"bufio"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/coppice/coppice/runner/task"
)

// A fleetDemo is a running coppice demo --web. Its world is the demo's scratch home and repository.
type fleetDemo struct {
	*world
	user    *world
	process *exec.Cmd
	stdout  *bufio.Reader
	stderr  strings.Builder
	address string
}

// beginFleetDemo returns once the demo has a scratch folder.
func beginFleetDemo(t *testing.T) *fleetDemo {
	t.Helper()
	d := &fleetDemo{user: emptyWorld(t)}
	d.process = d.user.with("TMPDIR="+d.user.repo).command("coppice", "demo", "--web", "--no-open")
	d.process.Stderr, d.process.SysProcAttr.Setpgid = &d.stderr, true
	stdout, err := d.process.StdoutPipe()
	must(t, err)
	d.stdout = bufio.NewReader(stdout)
	must(t, d.process.Start())
	t.Cleanup(func() { _, _ = d.process.Process.Signal(syscall.SIGTERM), d.process.Wait() })
	var homes []string
	eventually(t, "the demo has a folder", func() bool {
		homes, _ = filepath.Glob(d.user.path("coppice-demo-*"))
		return len(homes) > 0
	})
	d.world = &world{
		t: t, dir: homes[0], repo: filepath.Join(homes[0], "shop"), state: filepath.Join(homes[0], ".local/state/coppice"),
		binary: d.user.binary, env: []string{"PATH=" + bin, "HOME=" + homes[0], "GIT_CONFIG_NOSYSTEM=1", "CHECK_PAUSE=0"},
	}
	return d
}

// serveFleetDemo returns once the demo has printed its address.
func serveFleetDemo(t *testing.T) *fleetDemo {
	t.Helper()
	d := beginFleetDemo(t)
	var err error
	if d.address, err = d.stdout.ReadString('\n'); err != nil {
		_ = d.process.Wait()
		t.Fatalf("no address: %s", &d.stderr)
	}
	return d
}

// stop sends the signal, and checks that nothing is left. Ctrl-C goes to the whole group, as from a terminal.
func (d *fleetDemo) stop(signal syscall.Signal) {
	d.t.Helper()
	pid := d.process.Process.Pid
	if signal == syscall.SIGINT {
		pid = -pid
	}
	must(d.t, syscall.Kill(pid, signal))
	if err := d.process.Wait(); err != nil {
		d.t.Errorf("%v: %s", err, &d.stderr)
	}
	eventually(d.t, "its last processes have exited", func() bool { return len(d.processes()) == 0 })
	left, err := os.ReadDir(d.user.repo)
	must(d.t, err)
	same(d.t, "how many files it left", len(left), 0)
	same(d.t, "it used the user's state", d.user.has(d.user.state), false)
}

func TestTheDemoFleetCanBeReviewedAndMerged(t *testing.T) {
	takesLong(t)
	d := serveFleetDemo(t)
	var states []string
	for _, s := range cli[task.List](d.world, "list").Tasks {
		if s.Status.Finished() {
			states = append(states, s.Name+" "+string(s.Status)+" "+string(s.Review))
		}
	}
	slices.Sort(states)
	same(t, "the finished tasks", states, []string{
		"checkout success pending", "discount-codes success pending", "fix-search success merged",
		"order-history.1 success pending", "order-history.2 success pending", "order-model success pending",
		"order-receipt success pending", "shipping-fee success pending",
	})
	same(t, "the attempts differ",
		strings.Contains(d.sh("coppice diff order-history.1"), "LIMIT"), !strings.Contains(d.sh("coppice diff order-history.2"), "LIMIT"))
	contains(t, "the work", d.sh("coppice diff discount-codes --json"), "DEBUG", "assets/banner.png", "shipping-fee")

	d.sh(`line=$(grep -n DEBUG "$(coppice path discount-codes)/src/cart.js" | cut -d: -f1)
		coppice comment discount-codes src/cart.js:$line 'Remove this'
		coppice comment discount-codes src/cart.js:4-6 'Why 20?'
		coppice comment discount-codes assets/banner.png 'Too red'
		coppice comment discount-codes --send
		coppice merge discount-codes`)
	contains(t, "the cart", d.read("src/cart.js"), "// Review: Why 20?\nconst MAX_QUANTITY")
	lacks(t, "the cart", d.read("src/cart.js"), "DEBUG")
	contains(t, "the notes", d.sh("cat notes/*"), "> Too red")

	same(t, "the conflict", cli[task.Merge](d.world, "merge", "shipping-fee").Refused, task.RefusedConflict)
	d.sh("coppice run --continue-task shipping-fee --sync 'Resolve the conflicts'; coppice merge shipping-fee")
	contains(t, "the cart", d.read("src/cart.js"), "amount -= discountFor", "amount += shippingFor")

	contains(t, "a fork", d.sh("coppice fork checkout --name other 'Try again'"), "a script, not a model")
	contains(t, "its notes", d.sh("coppice diff other"), "+# Notes\n+\n+> Try again\n")
	d.sh("coppice merge --batch latest; coppice run --worktree --name new 'Sell coffee'; coppice publish new")
	contains(t, "the remote", d.sh("git -C ../origin.git log --all -p"), "+# Notes\n+\n+> Sell coffee\n")
	d.stop(syscall.SIGINT)
}

func TestTheDemoFleetTakesAnswersAndMessages(t *testing.T) {
	takesLong(t)
	d := serveFleetDemo(t)
	d.sh("coppice answer update-rates req_1 allow; coppice wait update-rates")
	contains(t, "the rates", d.sh("coppice diff update-rates"), `+  "CHF"`)

	d.sh("coppice message flaky-check 'Look at the clock'")
	eventually(t, "the message is answered", func() bool {
		return strings.Contains(d.sh("coppice watch flaky-check --wait=false"), "a script, not a model")
	})
	d.sh("coppice message flaky-check --delivery queue 'Then rest'; coppice wait flaky-check")
	contains(t, "the notes", d.sh("coppice diff flaky-check"), "+> Look at the clock\n+\n+> Then rest")
	d.stop(syscall.SIGHUP)
}

func TestTheDemoFleetTakesADenialAndEndsDuringAMerge(t *testing.T) {
	takesLong(t)
	d := serveFleetDemo(t)
	d.sh("coppice answer update-rates req_1 deny")
	contains(t, "the answer", d.coppice("watch", "update-rates").stdout, "That was denied")
	same(t, "a merge goes on", cli[task.Merge](d.world, "merge", "discount-codes", "--verify", forever, "--wait-ms", "300").InProgress, true)
	d.stop(syscall.SIGTERM)
}

func TestTheDemoFleetCleansUpWhenInterruptedDuringSetUp(t *testing.T) {
	d := beginFleetDemo(t)
	eventually(t, "the batch is starting", func() bool { return len(d.queue()) > 1 })
	d.stop(syscall.SIGINT)
}
