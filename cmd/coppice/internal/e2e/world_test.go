//go:build unix

package e2e

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/coppice/coppice/runner/task"
	"github.com/coppice/coppice/worktree"
)

// patience only keeps a broken test from hanging. Nothing is timed by it.
const patience = 3 * time.Minute

// A world is one user: a home, a state folder and a repository, all scratch.
type world struct {
	t                *testing.T
	dir, repo, state string
	binary           string
	env              []string
	// user, if set, is who runs the commands.
	user *syscall.Credential
}

const (
	gitConfig = `[user]
name = Tester
email = tester@example.com
[init]
defaultBranch = main
[protocol "file"]
allow = always
`
	// With the sh back end, a task's prompt is the script that its agent runs.
	userConfig = `default_backend = "sh"
[backends.sh]
type = "command"
argv = ["sh", "-ec", "eval \"$(cat)\""]
`
	firstFiles = `mkdir src docs; seq 1 30 >src/a.txt; echo b >src/b.txt; echo guide >docs/guide.md; ` +
		`printf '*.log\n.env\nbuild/\n' >.gitignore`
)

// newWorld has a repository with one commit, and runs its test in parallel.
func newWorld(t *testing.T, env ...string) *world {
	t.Helper()
	w := emptyWorld(t, env...)
	must(t, os.CopyFS(w.repo, os.DirFS(firstRepository)))
	// The index still has the times and inodes of the files that were copied.
	same(t, "refreshing the index", run(w.command("git", "update-index", "--refresh")), output{})
	return w
}

func emptyWorld(t *testing.T, env ...string) *world {
	t.Helper()
	t.Parallel()
	// t.TempDir would put the test's name in paths that scripts use unquoted.
	dir, err := os.MkdirTemp("", "w") //nolint:usetesting // see above
	must(t, err)
	dir, err = filepath.EvalSymlinks(dir)
	must(t, err)
	w := &world{t: t, dir: dir, repo: filepath.Join(dir, "repo"), state: filepath.Join(dir, "state")}
	w.binary = filepath.Join(bin, "coppice")
	w.env = append([]string{
		"PATH=" + bin, "HOME=" + dir, "COPPICE_HOME=" + w.state, "AGY_BIN=" + filepath.Join(bin, "agy"),
		"GIT_CONFIG_NOSYSTEM=1", "GIT_CEILING_DIRECTORIES=" + filepath.Dir(dir),
		"GORACE=atexit_sleep_ms=0 log_path=" + filepath.Join(dir, "race"),
		"GOGC=400", // most of these processes end before they need to collect garbage
	}, env...)
	must(t, os.Mkdir(w.repo, 0o755))
	w.write("../.gitconfig", gitConfig)
	w.configure("")
	t.Cleanup(w.end)
	return w
}

// with returns the same world as seen by a process with more in its environment.
func (w *world) with(env ...string) *world {
	other := *w
	other.env = slices.Concat(w.env, env)
	return &other
}

// unprivileged hands the world to a user whom file permissions bind, which they do not for root. From then
// on, make its files with sh and not with write.
func (w *world) unprivileged() *world {
	w.t.Helper()
	const nobody = 65534
	if os.Getuid() != 0 {
		return w
	}
	must(w.t, os.Chmod(filepath.Dir(bin), 0o755))
	must(w.t, filepath.WalkDir(w.dir, func(path string, _ fs.DirEntry, err error) error {
		return errors.Join(err, os.Lchown(path, nobody, nobody))
	}))
	w.user = &syscall.Credential{Uid: nobody, Gid: nobody}
	return w
}

// in returns the same world as seen from another folder.
func (w *world) in(dir string) *world {
	other := *w
	other.repo = w.path(dir)
	return &other
}

func (w *world) configure(top string, tables ...string) {
	w.write(filepath.Join(w.dir, ".config/coppice/config.toml"), top+"\n"+userConfig+strings.Join(tables, "\n"))
}

func (w *world) trusted(settings string) {
	w.write(".coppice.toml", settings+"\n")
	w.sh("git add -A; git commit -qm settings --no-verify; coppice trust")
}

// end cancels what the test left running, and reports any data race in the binary.
func (w *world) end() {
	cleaner := w.with("AGY_MCP_ROOT=", "COPPICE_CONFIG="+os.DevNull, "COPPICE_BACKEND=").in(w.dir)
	for _, entry := range w.queue() {
		cleaner.coppice("cancel", strings.Split(entry, "-")[1])
	}
	races, _ := filepath.Glob(filepath.Join(w.dir, "race.*"))
	for _, report := range races {
		w.t.Errorf("data race:\n%s", w.read(report))
	}
	eventually(w.t, "the scratch folder is deleted", func() bool { return worktree.RemoveAll(w.dir) == nil })
}

func (w *world) queue() []string {
	entries, _ := filepath.Glob(filepath.Join(w.state, "queue", "*-task_*"))
	for i := range entries {
		entries[i] = filepath.Base(entries[i])
	}
	return slices.DeleteFunc(entries, func(name string) bool { return strings.HasSuffix(name, ".bell") })
}

func (w *world) path(name string) string {
	if filepath.IsAbs(name) {
		return name
	}
	return filepath.Join(w.repo, name)
}

func (w *world) write(name, content string) {
	w.t.Helper()
	must(w.t, os.MkdirAll(filepath.Dir(w.path(name)), 0o755))
	must(w.t, os.WriteFile(w.path(name), []byte(content), 0o644))
}

func (w *world) read(name string) string {
	w.t.Helper()
	data, err := os.ReadFile(w.path(name))
	must(w.t, err)
	return string(data)
}

func (w *world) has(name string) bool {
	_, err := os.Lstat(w.path(name))
	return err == nil
}

func (w *world) command(program string, args ...string) *exec.Cmd {
	path := filepath.Join(bin, program)
	if program == "coppice" {
		path = w.binary
	}
	cmd := exec.Command(path, args...)
	cmd.Dir, cmd.Env, cmd.SysProcAttr = w.repo, w.env, &syscall.SysProcAttr{Credential: w.user}
	return cmd
}

// sh runs a script as the user, and returns its trimmed output.
func (w *world) sh(script string) string {
	w.t.Helper()
	out := run(w.command("sh", "-ec", script))
	if out.code != 0 {
		w.t.Fatalf("%s: exit %d\n%s%s", script, out.code, out.stdout, out.stderr)
	}
	return strings.TrimRight(out.stdout, "\n")
}

type output struct {
	stdout, stderr string
	code           int
}

func run(cmd *exec.Cmd) output {
	var stdout, stderr bytes.Buffer
	cmd.Stdout, cmd.Stderr = &stdout, &stderr
	if err := cmd.Run(); cmd.ProcessState == nil {
		return output{stderr: err.Error(), code: -1}
	}
	return output{stdout.String(), stderr.String(), cmd.ProcessState.ExitCode()}
}

func (w *world) coppice(args ...string) output { return run(w.command("coppice", args...)) }

// cli runs a command with --json and returns its reply.
func cli[Reply any](w *world, args ...string) (reply Reply) {
	w.t.Helper()
	out := w.coppice(append(args, "--json")...)
	if err := json.Unmarshal([]byte(out.stdout), &reply); err != nil || out.code == 2 {
		w.t.Fatalf("coppice %q: %+v (%v)", args, out, err)
	}
	return reply
}

// fingerprint changes with anything of the user's: files, index, branches, stash
// and config.
func (w *world) fingerprint() string {
	w.t.Helper()
	return w.sh(`find . -name .git -prune -o -type f -exec git hash-object --no-filters {} + -print -o -print
		git hash-object "$(git rev-parse --git-path index)" "$(git rev-parse --git-path config)"
		git symbolic-ref -q HEAD || git rev-parse HEAD; git for-each-ref | grep -v refs/coppice/ || true`)
}

// gate returns a command that blocks an agent until open is called.
func (w *world) gate() (wait string, open func()) {
	w.t.Helper()
	path := filepath.Join(w.dir, "gate")
	must(w.t, syscall.Mkfifo(path, 0o600))
	pipe, err := os.OpenFile(path, os.O_RDWR, 0)
	must(w.t, err)
	w.t.Cleanup(func() { _ = pipe.Close() })
	// One line each for as many agents as a test may have waiting.
	return "read _ <" + path, func() { _, _ = pipe.WriteString(strings.Repeat("\n", 1024)) }
}

// forever is an agent's command that ends only when it is signalled.
const forever = "sleep 3600"

type agyCall struct {
	Args        []string
	Prompt, Dir string
	// Settings is the text of the file that --settings named.
	Settings string
}

func (w *world) agyCalls() (calls []agyCall) {
	w.t.Helper()
	data, _ := os.ReadFile(filepath.Join(w.dir, ".gemini/calls"))
	for line := range bytes.Lines(data) {
		var call agyCall
		must(w.t, json.Unmarshal(line, &call))
		calls = append(calls, call)
	}
	return calls
}

func (w *world) lastAgyCall() agyCall {
	w.t.Helper()
	calls := w.agyCalls()
	return calls[len(calls)-1]
}

// pid reads a process id that an agent wrote to a file in the home folder.
func (w *world) pid(name string) int {
	w.t.Helper()
	pid, err := strconv.Atoi(strings.TrimSpace(w.read(filepath.Join(w.dir, name))))
	must(w.t, err)
	return pid
}

func alive(pid int) bool {
	if stat, err := os.ReadFile(fmt.Sprintf("/proc/%d/stat", pid)); err == nil {
		return !bytes.Contains(stat, []byte(") Z "))
	}
	return syscall.Kill(pid, 0) == nil
}

// eventually is for the few things that announce themselves in no other way.
func eventually(t *testing.T, what string, holds func() bool) {
	t.Helper()
	// The pauses grow, since looking often takes a process, and slows what it waits for.
	for began := time.Now(); !holds(); {
		if time.Since(began) > patience {
			t.Fatalf("never happened: %s", what)
		}
		<-time.After(min(5*time.Millisecond+time.Since(began)/2, 200*time.Millisecond))
	}
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func same[T any](t *testing.T, what string, got, want T) {
	t.Helper()
	if !reflect.DeepEqual(got, want) {
		t.Errorf("%s:\n got %.2000q\nwant %.2000q", what, fmt.Sprintf("%+v", got), fmt.Sprintf("%+v", want))
	}
}

func contains(t *testing.T, what, got string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(got, part) {
			t.Errorf("%s lacks %.200q:\n%.3000s", what, part, got)
		}
	}
}

func lacks(t *testing.T, what, got string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if strings.Contains(got, part) {
			t.Errorf("%s holds %q:\n%.3000s", what, part, got)
		}
	}
}

func paths(names ...task.Path) []task.Path { return append([]task.Path{}, names...) }

func lines(list []string) string { return strings.Join(list, "\n") }

// ended checks how a turn ended.
func ended(t *testing.T, r *task.Result, status task.Status, reason task.Reason) {
	t.Helper()
	if r == nil {
		t.Fatalf("no result; want %s (%s)", status, reason)
	}
	if r.Status != status || r.FinishedReason != reason {
		t.Fatalf("ended as %s (%s): %s\n%s\nwant %s (%s)",
			r.Status, r.FinishedReason, r.Error, r.Notes, status, reason)
	}
}

func asJSON(value any) string {
	data, _ := json.Marshal(value)
	return string(data)
}
