// Package runner is a task's whole life behind one small facade: start, watch,
// wait, diff, merge and discard. The MCP server and the CLI are both built on it. It wires the
// packages under runner/internal together, and imports neither face.
//
// Each task runs under a detached supervisor, which is the calling program started
// again. So a program that uses this package must begin its main with Supervise.
package runner

import (
	"context"
	"fmt"
	"log/slog"
	"os"
	"slices"
	"strings"
	"sync"

	"github.com/coppice/coppice/runner/internal/backend/opencode"
	"github.com/coppice/coppice/runner/internal/backend/registry"
	"github.com/coppice/coppice/runner/internal/cleanup"
	"github.com/coppice/coppice/runner/internal/config"
	"github.com/coppice/coppice/runner/internal/confine"
	"github.com/coppice/coppice/runner/internal/diff"
	"github.com/coppice/coppice/runner/internal/lookup"
	"github.com/coppice/coppice/runner/internal/merge"
	"github.com/coppice/coppice/runner/internal/notify"
	"github.com/coppice/coppice/runner/internal/poolworker"
	"github.com/coppice/coppice/runner/internal/proc"
	"github.com/coppice/coppice/runner/internal/publish"
	"github.com/coppice/coppice/runner/internal/recipe"
	"github.com/coppice/coppice/runner/internal/revise"
	"github.com/coppice/coppice/runner/internal/store"
	"github.com/coppice/coppice/runner/internal/submit"
	"github.com/coppice/coppice/runner/internal/supervisor"
	"github.com/coppice/coppice/runner/internal/wake"
	"github.com/coppice/coppice/runner/internal/watch"
	"github.com/coppice/coppice/runner/internal/workspace"
	"github.com/coppice/coppice/runner/param"
	"github.com/coppice/coppice/runner/task"
	"github.com/coppice/coppice/worktree"
)

// Supervise does the work of a supervisor, or of its helper, and exits, if this
// process was started as one. Otherwise it returns at once.
func Supervise() {
	mains := map[string]func([]string) error{
		proc.SupervisorCommand: supervisor.Main, proc.PoolWorkerCommand: poolworker.Main, proc.WebhookSenderCommand: deliver,
		confine.Command: confine.Main, opencode.GateCommand: opencode.Gate, proc.JobCommand: jobHandlers.Main,
	}
	if len(os.Args) < 3 || mains[os.Args[1]] == nil {
		return
	}
	if err := mains[os.Args[1]](os.Args[2:]); err != nil {
		fmt.Fprintln(os.Stderr, "coppice:", err)
		os.Exit(1)
	}
	os.Exit(0)
}

// A Runner is safe for use from several goroutines, and alongside other processes.
//
// A method returns an error for a call that is wrong or cannot be carried out. A
// task that fails and a merge that is refused are results.
type Runner struct {
	config    config.Config
	finder    *lookup.Finder
	watcher   watch.Watcher
	differ    diff.Differ
	merger    *merge.Merger
	cleaner   cleanup.Cleaner
	submitter *submit.Submitter
	reviser   revise.Reviser
	publisher publish.Publisher
	stop      func()
}

// Open reads the settings from the environment and the config file.
func Open() (*Runner, error) {
	c, err := config.Load()
	if err != nil {
		return nil, err
	}
	if err := registry.Check(c); err != nil {
		return nil, err
	}
	if err := notify.Check(c); err != nil {
		return nil, err
	}
	s, stopping := store.New(c), make(chan struct{})
	notify.StartSender(s) // a restart may have left messages behind
	finder := &lookup.Finder{Store: s}
	watcher := watch.Watcher{Store: s, Finder: finder, Hub: &wake.Hub{}, Stopping: stopping}
	cleaner := cleanup.Cleaner{Store: s, Finder: finder}
	merger := &merge.Merger{Store: s, Finder: finder, Watcher: watcher, Cleaner: cleaner}
	differ, submitter := diff.Differ{Store: s, Finder: finder}, &submit.Submitter{Finder: finder, TakeBack: merger.TakeBack}
	return &Runner{
		config: c, finder: finder, stop: sync.OnceFunc(func() { close(stopping) }),
		watcher: watcher, cleaner: cleaner, submitter: submitter, differ: differ, merger: merger,
		publisher: publish.Publisher{Store: s, Finder: finder, Differ: differ, Merger: merger},
		reviser:   revise.Reviser{Finder: finder, Differ: differ, Submitter: submitter, Watcher: watcher},
	}, nil
}

// StopWaiting ends every wait, now and from now on, as if its time were up. The
// tasks and merges go on.
func (r *Runner) StopWaiting() { r.stop() }

// Close stops waiting and frees the file watcher. Tasks and merges go on.
func (r *Runner) Close() {
	r.StopWaiting()
	r.watcher.Hub.Close()
}

// LogLevel returns the level that COPPICE_LOG asks for.
func (r *Runner) LogLevel() slog.Level { return r.config.Log }

// DefaultWait returns the wait_ms that keeps a call inside the deadline of the
// named MCP client, or nil where none is known.
func (r *Runner) DefaultWait(client string) *int { return r.config.WaitFor(client) }

// Run starts a turn and, unless it is a background or dry run, waits for it.
// follow, which may be nil, is given the transcript as it is written. If ctx ends
// during the wait, the turn is cancelled and its work is kept.
func (r *Runner) Run(ctx context.Context, req task.Request, follow func(text string)) (task.Reply, error) {
	return r.run(ctx, &req, follow, func() (task.Request, *recipe.Job, error) { return req, nil, nil })
}

// run checks a call's arguments, and then runs the turn that prepare makes from them.
func (r *Runner) run(
	ctx context.Context, arguments any, follow func(string), prepare func() (task.Request, *recipe.Job, error),
) (task.Reply, error) {
	if err := param.Check(arguments); err != nil {
		return nil, err
	}
	req, job, err := prepare()
	if err != nil {
		return nil, err
	}
	if err := r.ownTask(ctx, "continue_task", &req.ContinueTask, req.Cwd); err != nil {
		return nil, err
	}
	if req.Sync && req.ContinueTask != "" && !req.DryRun {
		if err := r.publisher.Refresh(ctx, req.ContinueTask, req.Cwd); err != nil {
			return nil, err
		}
	}
	until := watch.Deadline(req.WaitMS)
	record, plan, err := r.submitter.Submit(ctx, req, job)
	switch {
	case err != nil:
		return nil, err
	case plan != nil:
		return plan, nil
	}
	clientOf(ctx).Note(record)
	if req.Background {
		return watch.Handle(record), nil
	}
	return r.watcher.Await(ctx, record, until, follow)
}

// Watch returns a task's transcript and state. While it waits, follow, which may
// be nil, is given the transcript from the start of the excerpt on.
func (r *Runner) Watch(ctx context.Context, req task.WatchRequest, follow func(text string)) (*task.Watch, error) {
	if err := param.Check(&req); err != nil {
		return nil, err
	}
	if err := r.ownWatched(ctx, &req); err != nil {
		return nil, err
	}
	r.publisher.SettleAll(ctx)
	return r.watcher.Watch(ctx, req, follow)
}

// Wait waits for several tasks. follow, which may be nil, is given what they write.
func (r *Runner) Wait(ctx context.Context, req task.WaitRequest, follow func(text string)) (*task.Waited, error) {
	if err := param.Check(&req); err != nil {
		return nil, err
	}
	if err := r.ownAwaited(ctx, &req); err != nil {
		return nil, err
	}
	return r.watcher.Wait(ctx, req, follow)
}

// List returns one page of tasks.
func (r *Runner) List(ctx context.Context, req task.ListRequest) (*task.List, error) {
	r.publisher.SettleAll(ctx)
	return checked(ctx, req, r.watcher.List)
}

// TaskNames returns the names and ids of recent tasks that start with prefix.
func (r *Runner) TaskNames(ctx context.Context, prefix string) (names []string) {
	list, err := r.List(ctx, task.ListRequest{Limit: new(0)})
	if err != nil {
		return nil
	}
	for _, t := range list.Tasks {
		for _, name := range []string{t.Name, t.TaskID} {
			if name != "" && strings.HasPrefix(name, prefix) && !slices.Contains(names, name) {
				names = append(names, name)
			}
		}
	}
	return names
}

// Changes calls changed whenever any process has saved a task, and once a second besides
// while tasks are unfinished. It returns when ctx ends.
func (r *Runner) Changes(ctx context.Context, changed func()) error {
	return r.watcher.Changes(ctx, changed)
}

// HTTPToken returns the bearer token that is kept in the state folder, and its file.
func (r *Runner) HTTPToken() (token, file string, err error) {
	return r.finder.Store.Token("http-token")
}

// WebToken is HTTPToken for the browser face.
func (r *Runner) WebToken() (token, file string, err error) { return r.finder.Store.Token("web-token") }

// Diff returns all that a task or a batch changed.
func (r *Runner) Diff(ctx context.Context, req task.DiffRequest) (*task.Diff, error) {
	return checked(ctx, req, r.differ.Diff)
}

// Merge lands a task's work or takes it back, or refuses and changes nothing. If ctx ends, the merge is
// cancelled. If WaitMS runs out or this process ends, it goes on, and the same call from any process gets its result.
func (r *Runner) Merge(ctx context.Context, req task.MergeRequest) (*task.Merge, error) {
	if err := param.Check(&req); err != nil {
		return nil, err
	}
	if err := r.ownTask(ctx, "task_id", &req.TaskID, ""); err != nil {
		return nil, err
	}
	if err := ownBatch(ctx, &req.BatchID); err != nil {
		return nil, err
	}
	return r.merger.Merge(ctx, req, watch.Deadline(req.WaitMS))
}

// GC frees the worktrees of finished tasks, and deletes the tasks that have expired.
func (r *Runner) GC(ctx context.Context, req task.GCRequest) (*task.GC, error) {
	if !req.DryRun {
		r.publisher.SettleAll(ctx)
	}
	return checked(ctx, req, r.cleaner.GC)
}

// Path returns the folder that a task works in.
func (r *Runner) Path(ctx context.Context, ref task.Ref) (string, error) {
	t, err := r.finder.Find(ctx, ref.TaskID, "")
	if err != nil {
		return "", task.About("task_id", err)
	}
	return workspace.Of(r.finder.Store, t).Dir()
}

// Pager returns the shell command that the user's git pages with.
func Pager(ctx context.Context) (string, error) { return worktree.Pager(ctx) }

// Discard frees a task's worktree after saving its work, or restores it.
func (r *Runner) Discard(ctx context.Context, req task.DiscardRequest) (*task.Discard, error) {
	if err := r.ownTask(ctx, "task_id", &req.TaskID, ""); err != nil {
		return nil, err
	}
	return checked(ctx, req, r.cleaner.Discard)
}

// Sweep deletes tasks that are older than the retention time and hold no work.
func (r *Runner) Sweep(ctx context.Context) error { return r.cleaner.Sweep(ctx) }

// checked makes a call if its arguments are valid.
func checked[Request, Reply any](
	ctx context.Context, req Request, call func(context.Context, Request) (*Reply, error),
) (*Reply, error) {
	if err := param.Check(&req); err != nil {
		return nil, err
	}
	return call(ctx, req)
}
