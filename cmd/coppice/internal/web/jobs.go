package web

import (
	"context"
	"crypto/rand"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"
	"sync"

	"github.com/coppice/coppice/cmd/coppice/internal/words"
	"github.com/coppice/coppice/runner/task"
)

// jobs has the merges and pushes that were asked for here. No request waits for one, since a browser has only six
// connections for all of its tabs. The pages show its output, and then its outcome.
type jobs struct {
	mu sync.Mutex
	// bySubject has the last job of each task or batch.
	bySubject map[string]job
	// changed is closed and replaced at each change.
	changed chan struct{}
}

type job struct {
	id string
	// outcome is nil while the job runs. It holds for as long as the subject has the stamp in after.
	outcome *outcome
	after   string
}

func newJobs() *jobs { return &jobs{bySubject: map[string]job{}, changed: make(chan struct{})} }

func (js *jobs) get(subject string) job {
	js.mu.Lock()
	defer js.mu.Unlock()
	return js.bySubject[subject]
}

// set refuses to replace a job that runs with another.
func (js *jobs) set(subject string, j job) (done bool) {
	js.mu.Lock()
	defer js.mu.Unlock()
	if earlier := js.bySubject[subject]; earlier.running() && earlier.id != j.id {
		return false
	}
	js.bySubject[subject] = j
	close(js.changed)
	js.changed = make(chan struct{})
	return true
}

func (j job) running() bool { return j.id != "" && j.outcome == nil }

// follow tells which subjects have a new job or outcome, until ctx ends.
func (js *jobs) follow(ctx context.Context, tell func(subjects []string)) {
	var told map[string]job
	for {
		js.mu.Lock()
		now, changed := maps.Clone(js.bySubject), js.changed
		js.mu.Unlock()
		if news := slices.DeleteFunc(slices.Collect(maps.Keys(now)), func(id string) bool { return told[id] == now[id] }); len(news) > 0 {
			tell(news)
		}
		told = now
		select {
		case <-changed:
		case <-ctx.Done():
			return
		}
	}
}

// asJob returns an action that only starts another. Nothing lands unless the form names the revision on screen.
func (s *Server) asJob(do action) action {
	return func(ctx context.Context, c call) (outcome, error) {
		subject, j := c.subject(), job{id: rand.Text()}
		if strings.TrimSpace(c.fields.Get("revision")) == "" && (c.action != "publish" || c.fields.Get("feedback") != "true") {
			return outcome{}, task.Invalid("revision", "the form names none; reload the page")
		}
		if _, err := s.runner.JobOf(ctx, subject); err != nil {
			return outcome{}, err
		}
		if !s.jobs.set(subject, j) {
			return outcome{}, task.Refuse(task.RefusedBusy, "a merge or a push of it is under way").Do(task.ActionCancel, subject, "")
		}
		go func() {
			s.acting.RLock()
			defer s.acting.RUnlock()
			o, err := do(ctx, c)
			if err != nil {
				o = s.refusal(err, &c)
			}
			j.outcome = &o
			if now, err := s.runner.JobOf(ctx, subject); err == nil {
				j.after = now.Stamp
			}
			s.jobs.set(subject, j)
		}()
		return outcome{}, nil
	}
}

type jobView struct {
	// ID stays the same for one outcome, so that it can be dismissed.
	ID string
	// Doing is set while it runs. TaskID is a task of it, once it has started.
	Doing, TaskID, Output string
	Outcome               *outcome
}

// jobPart shows a job that runs, whoever started it, or else the outcome of the last one.
func (s *Server) jobPart(r *http.Request) (view, error) {
	own := s.jobs.get(r.PathValue("id"))
	now, err := s.runner.JobOf(r.Context(), r.PathValue("id"))
	if err != nil {
		return view{}, err
	}
	v, j := jobView{ID: own.id}, now.Job
	switch {
	case j.Running():
		v.Doing, v.TaskID, v.Output = words.Job(j), now.TaskID, j.Output
	case own.running():
		v.Doing = "working"
	case own.after == now.Stamp:
		v.Outcome = own.outcome
	case j != nil:
		v.Outcome = new(s.describeJob(j))
		v.ID = digest(now.Stamp + v.Outcome.Title + v.Outcome.Cause)
	}
	return view{"job", v}, nil
}

// describeJob words a job whose caller did not wait for it.
func (s *Server) describeJob(j *task.Job) outcome {
	switch {
	case j.Problem != nil:
		return s.refusal(j.Problem, nil)
	case j.Merge != nil:
		return s.describeMerge(j.Merge, nil)
	case j.Published != nil:
		return s.describePublished(j.Published, nil)
	}
	return outcome{Title: fmt.Sprintf("The %s has %s.", j.Kind, j.Status)}
}
