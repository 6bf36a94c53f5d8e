// Package runner is a task's whole life behind one small facade: start, watch,
// wait, diff, merge and discard. The MCP server and the CLI are both built on it. It wires the
// packages under runner/internal together, and imports neither face.
//
// Each task runs under a detached supervisor, which is the calling program started
// again. So a program that uses this package must begin its main with Supervise.
package runner

import (
	"context"
	"log/slog"
	"sync"

	"github.com/coppice/coppice/runner/internal/backend/registry"
	"github.com/coppice/coppice/runner/internal/cleanup"
	"github.com/coppice/coppice/runner/internal/config"
	"github.com/coppice/coppice/runner/internal/diff"
	"github.com/coppice/coppice/runner/internal/lookup"
	"github.com/coppice/coppice/runner/internal/merge"
	"github.com/coppice/coppice/runner/internal/notify"
	"github.com/coppice/coppice/runner/internal/publish"
	"github.com/coppice/coppice/runner/internal/revise"
	"github.com/coppice/coppice/runner/internal/store"
	"github.com/coppice/coppice/runner/internal/submit"
	"github.com/coppice/coppice/runner/internal/wake"
	"github.com/coppice/coppice/runner/internal/watch"
	"github.com/coppice/coppice/runner/param"
)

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

// HTTPToken returns the bearer token that is kept in the state folder, and its file.
func (r *Runner) HTTPToken() (token, file string, err error) {
	return r.finder.Store.Token("http-token")
}

// WebToken is HTTPToken for the browser face.
func (r *Runner) WebToken() (token, file string, err error) { return r.finder.Store.Token("web-token") }

// checked makes a call if its arguments are valid.
func checked[Request, Reply any](
	ctx context.Context, req Request, call func(context.Context, Request) (*Reply, error),
) (*Reply, error) {
	if err := param.Check(&req); err != nil {
		return nil, err
	}
	return call(ctx, req)
}
