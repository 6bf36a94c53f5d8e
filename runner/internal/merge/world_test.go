//go:build unix

package merge

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/coppice/coppice/runner/internal/cleanup"
	"github.com/coppice/coppice/runner/internal/config"
	"github.com/coppice/coppice/runner/internal/detached"
	"github.com/coppice/coppice/runner/internal/lookup"
	"github.com/coppice/coppice/runner/internal/poolworker"
	"github.com/coppice/coppice/runner/internal/proc"
	"github.com/coppice/coppice/runner/internal/state"
	"github.com/coppice/coppice/runner/internal/store"
	"github.com/coppice/coppice/runner/internal/workspace"
	"github.com/coppice/coppice/runner/task"
	"github.com/coppice/coppice/worktree"
	"github.com/coppice/coppice/worktree/snapshot"
	"github.com/coppice/coppice/worktree/worktreetest"
)

func TestMain(m *testing.M) {
	if len(os.Args) > 2 && os.Args[1] == proc.PoolWorkerCommand { // it empties the trash
		_ = poolworker.Main(os.Args[2:])
		return
	}
	if len(os.Args) > 2 && os.Args[1] == proc.JobCommand {
		if err := (detached.Handlers{task.JobMerge: Handle, task.JobUndo: Handle}).Main(os.Args[2:]); err != nil {
			fmt.Fprintln(os.Stderr, err)
		}
		return
	}
	worktreetest.Main(m)
}

// A world is a real repository and a state folder. Its tasks are shell scripts, which run in this
// process's own workspaces, with no supervisor.
type world struct {
	*Merger
	t    *testing.T
	repo string
}

func newWorld(t *testing.T) *world {
	t.Parallel()
	opened := worktreetest.New(t, worktreetest.Simple)
	home, repo := opened.StateDir, opened.Root
	file := config.File{CommandTimeoutMS: 180_000, CommitTrailer: true}
	s := store.New(config.Config{Home: home, Transcripts: home, Cwd: repo, File: file})
	must(t, s.Init())
	// A job or the pool's worker may still be writing, which would fail the one attempt that TempDir makes.
	t.Cleanup(func() {
		for giveUp := time.Now().Add(time.Minute); time.Now().Before(giveUp); time.Sleep(10 * time.Millisecond) {
			if worktree.RemoveAll(filepath.Dir(repo)) == nil {
				return
			}
		}
	})
	finder := &lookup.Finder{Store: s}
	return &world{&Merger{Store: s, Finder: finder, Cleaner: cleanup.Cleaner{Store: s, Finder: finder}}, t, repo}
}

// args are a call's arguments, by their JSON names.
type args = map[string]any

var (
	apply       = args{"strategy": "apply"}
	keepCommits = args{"strategy": "merge"}
	publish     = args{"strategy": "branch"}
	undo        = args{"undo": true}
)

func request[Request any](t *testing.T, given ...args) (req Request) {
	all := args{}
	for _, more := range given {
		maps.Copy(all, more)
	}
	data, err := json.Marshal(all)
	must(t, err)
	must(t, json.Unmarshal(data, &req))
	return req
}

// newTask starts from the checkout's HEAD and its uncommitted work.
func (w *world) newTask(req task.Request, first *state.Turn) *state.Task {
	ctx, id := w.t.Context(), w.Store.NewID()
	repo, err := worktree.Open(ctx, w.repo, w.Store.Config.Home)
	must(w.t, err)
	files, err := snapshot.ReadFiles(ctx, repo)
	must(w.t, err)
	files.Close()
	wt := &state.Worktree{Path: w.Store.WorktreePath(repo, id), Branch: req.Branch, Folder: state.Absent}
	wt.Target, err = repo.Branch(ctx)
	must(w.t, err)
	wt.Origin, err = repo.PointAt(ctx, files.Head)
	must(w.t, err)
	if wt.Start = wt.Origin; files.Tree != wt.Origin.Tree {
		wt.Start, err = repo.InternalCommit(ctx, files.Tree, "Uncommitted work", files.Head)
		must(w.t, err)
	}
	t := &state.Task{ID: id, Name: req.Name, Cwd: w.repo, Repo: &repo, Worktree: wt}
	must(w.t, wt.SetBase(wt.Start, wt.Start, nil))
	must(w.t, t.AddTurn(first))
	must(w.t, w.Store.Create(t))
	return t
}

// work runs a script as one turn, which must succeed.
func (w *world) work(script string, more ...args) *task.Result {
	w.t.Helper()
	ctx, req := w.t.Context(), request[task.Request](w.t, more...)
	turn := &state.Turn{Prompt: script, Settings: req.Settings, SessionOpened: true, Family: proc.Family{Mark: w.Store.NewID()}}
	if req.ContinueTask == "" {
		req.ContinueTask = w.newTask(req, turn).ID
	} else {
		_, err := w.Store.Update(req.ContinueTask, func(t *state.Task) error { return t.AddTurn(turn) })
		must(w.t, err)
	}
	t, err := w.Store.Update(req.ContinueTask, func(t *state.Task) error { return t.Prepare(time.Now()) })
	must(w.t, err)
	space := workspace.Of(w.Store, t)
	must(w.t, space.OpenTurn(ctx))
	if req.Sync {
		_, err := space.Sync(ctx)
		must(w.t, err)
	}
	result := &task.Result{TaskID: t.ID, FinishedReason: task.Completed, Answer: &task.Answer{Response: w.in(t.WorkDir()).sh(script)}}
	must(w.t, space.Update((*state.Task).Audit))
	findings, err := space.CloseTurn(ctx)
	must(w.t, err)
	result.Audit, result.Warnings = findings.Report(), space.Caveats()
	must(w.t, space.Update(func(t *state.Task) error { return t.End(result) }))
	return result
}

func (w *world) tryMerge(id string, more ...args) (*task.Merge, error) {
	return w.Merge(w.t.Context(), request[task.MergeRequest](w.t, append(more, args{"task_id": id})...), time.Time{})
}

func (w *world) merge(id string, more ...args) *task.Merge {
	w.t.Helper()
	m, err := w.tryMerge(id, more...)
	must(w.t, err)
	return m
}

// failure returns the error of a merge that must be turned down or fail.
func (w *world) failure(id string, more ...args) string {
	w.t.Helper()
	m, err := w.tryMerge(id, more...)
	if err == nil {
		w.t.Fatalf("no error: %+v", m)
	}
	return err.Error()
}

func (w *world) land(id string, more ...args) *task.Merge {
	w.t.Helper()
	m := w.merge(id, more...)
	if !m.Merged {
		w.t.Fatalf("not merged: %s: %s", m.Refused, m.Error)
	}
	return m
}

func (w *world) undo(id string) *task.Merge {
	w.t.Helper()
	m := w.merge(id, undo)
	if !m.Undone || m.Merged || m.Review != task.Pending {
		w.t.Fatalf("not undone: %+v", m)
	}
	return m
}

func (w *world) discard(id string, more ...args) *task.Discard {
	w.t.Helper()
	d, err := w.Cleaner.Discard(w.t.Context(), request[task.DiscardRequest](w.t, append(more, args{"task_id": id})...))
	must(w.t, err)
	return d
}

// pending counts the files that the task has not landed.
func (w *world) pending(id string) int {
	t, err := w.Store.Get(id)
	must(w.t, err)
	changed, err := t.Repo.ChangedPaths(w.t.Context(), t.Worktree.PendingBase.Tree, t.Worktree.Work.Tree)
	must(w.t, err)
	return len(changed)
}

// refusesMerge checks that a merge is refused for these paths and changes nothing of the user's.
func (w *world) refusesMerge(id string, more args, want task.Code, wantPaths ...task.Path) *task.Merge {
	w.t.Helper()
	before := w.fingerprint()
	m := w.merge(id, more)
	if m.Merged || m.Refused != want || m.Error == "" {
		w.t.Fatalf("merged %t, refused %q (%s); want %q", m.Merged, m.Refused, m.Error, want)
	}
	same(w.t, "the refusal's paths", m.Paths, paths(wantPaths...))
	same(w.t, "the checkout after a refusal", w.fingerprint(), before)
	return m
}

// fingerprint has the user's files, index, HEAD, config and refs.
func (w *world) fingerprint() string {
	all := w.sh("git for-each-ref refs/heads refs/tags refs/stash refs/remotes") + w.read(".git/index") + w.read(".git/HEAD") + w.read(".git/config")
	must(w.t, filepath.WalkDir(w.repo, func(path string, entry os.DirEntry, err error) error {
		if entry.Name() == ".git" {
			return cmp.Or(err, filepath.SkipDir)
		}
		content, _ := os.ReadFile(path)
		all += fmt.Sprintf("%s %s %q\n", path, entry.Type(), content)
		return err
	}))
	return all
}

func (w *world) in(dir string) *world { return &world{w.Merger, w.t, w.path(dir)} }

func (w *world) path(name string) string {
	if filepath.IsAbs(name) {
		return name
	}
	return filepath.Join(w.repo, name)
}

func (w *world) sh(script string) string {
	w.t.Helper()
	var stderr strings.Builder
	cmd := exec.Command("sh", "-ec", script)
	cmd.Dir, cmd.Stderr = w.repo, &stderr
	out, err := cmd.Output()
	if err != nil {
		w.t.Fatalf("%s: %v\n%s%s", script, err, out, stderr.String())
	}
	return strings.TrimRight(string(out), "\n")
}

func (w *world) read(name string) string {
	w.t.Helper()
	data, err := os.ReadFile(w.path(name))
	must(w.t, err)
	return string(data)
}

func (w *world) write(name, content string) {
	w.t.Helper()
	must(w.t, os.MkdirAll(filepath.Dir(w.path(name)), 0o755))
	must(w.t, os.WriteFile(w.path(name), []byte(content), 0o644))
}

func (w *world) has(name string) bool { return workspace.MayExist(w.path(name)) }

// edit is a command that replaces a line of src/a.txt, which counts from 1 to 30.
func edit(line int, text string) string {
	return fmt.Sprintf("sed '%ds/.*/%s/' src/a.txt >edited; mv edited src/a.txt; ", line, text)
}

func paths(names ...task.Path) []task.Path { return append([]task.Path{}, names...) }

func lines(list []string) string { return strings.Join(list, "\n") }

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func same[T any](t *testing.T, what string, got, want T) {
	t.Helper()
	if !reflect.DeepEqual(got, want) {
		t.Errorf("%s:\n got %.2000q\nwant %.2000q", what, fmt.Sprint(got), fmt.Sprint(want))
	}
}

func contains(t *testing.T, what, got string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(got, part) {
			t.Errorf("%s lacks %q:\n%s", what, part, got)
		}
	}
}

func lacks(t *testing.T, what, got string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if strings.Contains(got, part) {
			t.Errorf("%s holds %q:\n%s", what, part, got)
		}
	}
}
