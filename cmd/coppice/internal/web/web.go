// Package web is the browser face. The server renders every view with html/template, and tells the browser of each
// change through one stream of events. The scripts in static then fetch the parts of the page that it concerns.
// Of the core, it imports only runner, with its task, param and text.
package web

import (
	"context"
	"embed"
	"errors"
	"html/template"
	"net"
	"net/http"
	"sync"
	"time"

	"github.com/coppice/coppice/runner"
	"github.com/coppice/coppice/runner/task"
)

//go:embed static templates
var files embed.FS

// A Server serves the tasks of one repository.
type Server struct {
	runner  *runner.Runner
	monitor *runner.Monitor
	// checkout is the repository's folder.
	checkout  string
	inGit     bool
	access    *access
	templates *template.Template
	jobs      *jobs
	patches   recentPatches
	// acting is held for reading by each call that changes something, so that the server does not stop in one.
	acting sync.RWMutex
}

// New returns a Server that works until ctx ends.
func New(ctx context.Context, r *runner.Runner) (_ *Server, err error) {
	s := &Server{runner: r, jobs: newJobs()}
	if s.checkout, s.inGit, err = r.Checkout(ctx); err != nil {
		return nil, err
	}
	if s.monitor, err = r.Monitor(ctx, task.Scope{}); err != nil {
		return nil, err
	}
	if s.access, err = newAccess(r, s.checkout); err != nil {
		return nil, err
	}
	s.templates, err = template.New("").Funcs(s.templateFuncs()).ParseFS(files, "templates/*.html")
	return s, err
}

// Serve returns when ctx has ended and the calls under way have returned. Tasks and merges go on.
func (s *Server) Serve(ctx context.Context, listener net.Listener) error {
	server := &http.Server{
		Handler: s.access.guard(s.routes()), ReadHeaderTimeout: 10 * time.Second,
		BaseContext: func(net.Listener) context.Context { return ctx },
	}
	stopped := make(chan struct{})
	defer context.AfterFunc(ctx, func() {
		defer close(stopped)
		s.runner.StopWaiting()
		s.acting.Lock()
		_ = server.Close()
	})()
	if err := server.Serve(listener); !errors.Is(err, http.ErrServerClosed) {
		return err
	}
	<-stopped
	return nil
}

func (s *Server) routes() http.Handler {
	mux := http.NewServeMux()
	for path, show := range map[string]page{
		"/{$}":                  s.fleetPage,
		"/tasks/{id}":           s.taskPage,
		"/tasks/{id}/review":    s.reviewPage,
		"/batches/{id}":         s.batchPage,
		"/batches/{id}/review":  s.batchReviewPage,
		"/batches/{id}/compare": s.comparePage,
		"/":                     missingPage,
	} {
		mux.Handle("GET "+path, s.servePage(show))
	}
	for path, show := range map[string]part{
		"/tasks/{id}/transcript": s.transcriptPart,
		"/jobs/{id}":             s.jobPart,
		"/diffs/{ends}/lines":    s.linesPart,
		"/diffs/{ends}/context":  s.contextPart,
	} {
		mux.Handle("GET "+path, s.servePart(show))
	}
	mux.HandleFunc("GET /diffs/{ends}/file", s.serveFile)
	mux.HandleFunc("GET /events", s.serveEvents)
	mux.Handle("GET /static/{name}", http.FileServerFS(files))
	mux.Handle("POST /do/{action}", s.servePart(s.act))
	return mux
}
