//go:build unix

package e2e

import (
	"bufio"
	"encoding/json"
	"os"
	"strings"
	"testing"

	"github.com/coppice/coppice/runner/task"
)

func TestDemoRunsTheLoopAndCleansUp(t *testing.T) {
	w := emptyWorld(t)
	out := w.with("TMPDIR=" + w.repo).coppice("demo")
	same(t, "exit status, with stderr "+out.stderr, out.code, 0)
	contains(t, "the demo", out.stdout, "agents are shell commands", "landed on main", "refused: scope [ci/deploy.sh]", "refused: conflict [src/basket.sh]", "refused: verify_failed", "forecast: it conflicts with add-tax")
	same(t, "what it left", w.sh("ls -A"), "")
	same(t, "it used the user's state", w.has(w.state), false)
}

func lastLine[Reply any](t *testing.T, stdout string) (reply Reply) {
	t.Helper()
	all := strings.Split(strings.TrimSuffix(stdout, "\n"), "\n")
	must(t, json.Unmarshal([]byte(all[len(all)-1]), &reply))
	return reply
}

func TestTheWholeLoopFromTheCommandLine(t *testing.T) {
	w := newWorld(t)
	out := w.coppice("run", "--worktree", "--name", "note", "--edit-scope", "*.{md,txt}", "--exec", "cat >note.md; echo written", "Buy", "milk")
	contains(t, "run", out.stdout, "\nwritten\n", "== done: status=SUCCESS")
	r := lastLine[task.Result](t, out.stdout)
	same(t, "scope_violations", r.ScopeViolations, paths())
	contains(t, "list", w.coppice("list").stdout, r.TaskID+"\tnote\tsuccess\tpending\t")
	contains(t, "watch", w.coppice("watch", "note").stdout, "\nwritten\n", "next: coppice diff")
	contains(t, "diff", w.coppice("diff", "note").stdout, "+Buy milk")
	same(t, "diff --stat-only", w.coppice("diff", "note", "--stat-only").stdout, "added\t+1 -0\tnote.md\n")
	contains(t, "discard", w.coppice("discard", "note").stdout, "is discarded")
	contains(t, "restore", w.coppice("restore", "note").stdout, r.Worktree.Path)
	contains(t, "merge", w.coppice("merge", "note").stdout, "is on main as")
	same(t, "the commit", w.sh("git log -1 --format=%s; cat note.md"), "Buy milk\nBuy milk")
	contains(t, "version", w.coppice("version").stdout, "coppice ")
}

func TestExitStatuses(t *testing.T) {
	w := newWorld(t)
	for _, c := range []struct {
		want int
		args []string
	}{
		{0, []string{"run", "--exec", "true"}},
		{1, []string{"run", "--name", "bad", "--exec", "exit 7"}},
		{1, []string{"wait", "bad"}},
		{1, []string{"watch", "bad"}},
		{1, []string{"merge", "bad"}},
		{0, []string{"run", "--background", "--name", "slow", forever}},
		{3, []string{"run", "--wait-ms", "1", forever}},
		{3, []string{"wait", "--wait-ms", "1"}},
		{0, []string{"watch", "slow", "--wait=false"}},
		{0, []string{"cancel", "slow"}},
		{2, []string{"run"}},
		{2, []string{"run", "--tool", "other", "x"}},
		{2, []string{"run", "--timeout-ms", "soon", "x"}},
		{2, []string{"watch", "nobody"}},
		{2, []string{"run", "--continue-task", "", "touch stray"}},
		{2, []string{"wait", "--batch="}},
		{2, []string{"review", ""}},
		{2, []string{"merge", "bad", "--wait-ms", "-1"}},
		{2, []string{"diff"}},
		{2, []string{"cancel"}},
		{2, []string{"frobnicate"}},
	} {
		out := w.coppice(c.args...)
		if out.code != c.want || c.want == 2 && !strings.HasPrefix(out.stderr, "coppice: ") {
			t.Errorf("coppice %q: %+v; want exit %d", c.args, out, c.want)
		}
	}
	same(t, "exit_code", *cli[task.Watch](w, "watch", "bad").ExitCode, 7)
}

func TestCtrlCCancelsARunButNotAWatch(t *testing.T) {
	w := newWorld(t)
	follow := func(args ...string) (interrupt func() (rest string, code int)) {
		cmd := w.command("coppice", args...)
		stdout, err := cmd.StdoutPipe()
		must(t, err)
		must(t, cmd.Start())
		live := bufio.NewScanner(stdout)
		for live.Scan() && live.Text() != "holding" {
			continue
		}
		return func() (rest string, code int) {
			must(t, cmd.Process.Signal(os.Interrupt))
			for live.Scan() {
				rest += live.Text() + "\n"
			}
			_ = cmd.Wait()
			return rest, cmd.ProcessState.ExitCode()
		}
	}
	interruptRun := follow("run", "--worktree", "echo kept >new; echo holding; "+forever)
	_, code := follow("watch")()
	same(t, "the watch's exit status", code, 130)
	same(t, "status", cli[task.Watch](w, "watch").Status, task.Running)

	rest, code := interruptRun()
	r := lastLine[task.Result](t, rest)
	ended(t, &r, task.Error, task.Cancelled)
	same(t, "the run's exit status", code, 130)
	same(t, "files_touched", r.FilesTouched, paths("new"))
}

func TestADenialPrintsACommandThatCarriesOn(t *testing.T) {
	w := newWorld(t, "COPPICE_BACKEND=agy")
	w.coppice("run", "@run touch ran")
	_, command, _ := strings.Cut(w.coppice("watch").stderr, "go on: ")
	w.sh(command)
	same(t, "it ran", w.has("ran"), true)
}

func TestExecIsKeptOutOfTheCheckoutToo(t *testing.T) {
	w := newWorld(t)
	same(t, "files_touched", cli[task.Result](w, "run", "--worktree", "--exec", "touch "+w.path("new")).FilesTouched, paths("new"))
	same(t, "it is in the checkout", w.has("new"), false)
}

func TestAFlagThatIsFalseBeatsThePlan(t *testing.T) {
	w := newWorld(t)
	w.write("../plan.json", `{"background":true,"tasks":[{"prompt":"exit 1"}]}`)
	same(t, "the exit status", w.coppice("batch", "../plan.json", "--background=false").code, 1)
}

func TestARefusalPrintsFileNamesThatLookLikeToolsUnchanged(t *testing.T) {
	w := newWorld(t)
	w.coppice("run", "--worktree", "--edit-scope", "src", "touch dry_run.py merge_task.go")
	out := w.coppice("merge", "latest")
	same(t, "the exit status", out.code, 1)
	contains(t, "the refusal", out.stderr, "refused (scope): ", "dry_run.py, merge_task.go")
}

func TestASecondCtrlCDoesNotCutTheFirstShort(t *testing.T) {
	takesLong(t)
	w := newWorld(t)
	// The agent does not end when it is asked to, so the command is still cancelling.
	cmd := w.command("coppice", "run", "--worktree", "trap '' TERM; echo holding; "+forever)
	output, err := cmd.StdoutPipe()
	must(t, err)
	cmd.Stderr = cmd.Stdout
	must(t, cmd.Start())
	var said string
	for live := bufio.NewScanner(output); live.Scan(); said += live.Text() + "\n" {
		if live.Text() == "holding" || strings.Contains(live.Text(), "cancelling the task") {
			must(t, cmd.Process.Signal(os.Interrupt))
		}
	}
	_ = cmd.Wait()
	same(t, "the exit status, after "+said, cmd.ProcessState.ExitCode(), 130)
	ended(t, w.serve().wait("latest"), task.Error, task.Cancelled)
}
