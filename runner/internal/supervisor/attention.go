package supervisor

import (
	"fmt"
	"log/slog"
	"path/filepath"
	"strings"
	"sync"
	"time"

	"github.com/coppice/coppice/runner/internal/backend"
	"github.com/coppice/coppice/runner/internal/config"
	"github.com/coppice/coppice/runner/internal/notify"
	"github.com/coppice/coppice/runner/internal/text"
	"github.com/coppice/coppice/runner/task"
)

// A sentry raises attention while an agent runs. Its methods need the host's lock.
type sentry struct {
	*run
	request backend.Request
	// open has the steps that have not ended, and stall runs from the last new one.
	open   map[int]backend.StepStart
	stall  *time.Timer
	raised map[task.Attention]bool
}

// postSentry watches the turn until stop is called.
func (h *host) postSentry(request backend.Request) (stop func()) {
	h.sentry = sentry{
		run: h.run, request: request, open: map[int]backend.StepStart{}, raised: map[task.Attention]bool{},
		stall: time.NewTimer(h.store.Config.StallAfter()),
	}
	done := make(chan struct{})
	var watching sync.WaitGroup
	watching.Go(func() {
		for {
			act := h.sentry.acknowledge
			select {
			case <-done:
				return
			case <-h.bell.acknowledged:
			case <-h.sentry.stall.C:
				act = func() { h.sentry.raise(task.AttentionStalled, "no new step for "+h.store.Config.StallAfter().String()) }
			}
			h.mu.Lock()
			act()
			h.mu.Unlock()
		}
	})
	return func() {
		close(done)
		watching.Wait()
	}
}

func (s sentry) see(event backend.Event) {
	switch e := event.(type) {
	case backend.StepStart:
		if e.Kind != task.PhaseStep {
			s.open[e.ID] = e
		}
		delete(s.raised, task.AttentionStalled)
		s.stall.Reset(s.store.Config.StallAfter())
		if s.turn.Alert.Attention == task.AttentionStalled {
			s.acknowledge()
		}
		if e.Label == backend.Question {
			s.raise(task.AttentionBlocked, "it has a question, which nobody can answer during the turn")
		}
	case backend.StepEnd:
		step := s.open[e.ID]
		delete(s.open, e.ID)
		if e.Refused {
			s.raise(task.AttentionBlocked, "it was denied: "+step.Label+" "+step.Target)
		} else if step.Kind == task.WriteStep && step.Target != "" && !e.Failed && s.strays(step.Target) {
			s.raise(task.AttentionOutOfScope, "it wrote "+strings.TrimPrefix(step.Target, s.request.Root+string(filepath.Separator)))
		}
	}
}

// strays reports whether a file is outside the scope, or is the user's own copy.
func (s sentry) strays(path string) bool {
	if _, own := config.Within(s.request.Root, path); !own && s.record.Worktree != nil && s.record.Repo.Root != "" {
		if _, theirs := config.Within(s.record.Repo.Root, path); theirs {
			return true
		}
	}
	return !s.request.InScope(path)
}

// raise tells of each kind once until it is acknowledged, and lets none hide a write out
// of scope.
func (s sentry) raise(kind task.Attention, note string) {
	was := s.turn.Alert
	if s.raised[kind] || !s.alert(kind, note) {
		return
	}
	s.raised[kind] = true
	s.log.Say(fmt.Sprintf("! attention: %s: %s", kind, s.turn.Alert.AttentionNote))
	if was.Attention == task.AttentionOutOfScope {
		s.turn.Alert = was
	}
	s.saveOrLog()
	notify.Wake(s.store)
}

func (s sentry) acknowledge() {
	clear(s.raised)
	s.turn.Alert = task.Alert{}
	s.stall.Reset(s.store.Config.StallAfter())
	s.saveOrLog()
}

// alert notes attention and posts its event, unless the task is unsupervised. The caller
// saves the record and wakes the courier.
func (r *run) alert(kind task.Attention, note string) bool {
	if on := r.turn.Settings.Supervise; on != nil && !*on {
		return false
	}
	r.turn.Alert, r.turn.Alerts = task.Alert{Attention: kind, AttentionNote: text.Line(note, 200)}, r.turn.Alerts+1
	if err := notify.Post(r.store, r.record); err != nil {
		slog.Error("cannot queue a webhook", "task", r.record.ID, "error", err)
	}
	return true
}

// alertToEnd counts as blocked an editing turn that changed nothing and ended on a question.
func (r *run) alertToEnd(result *task.Result) {
	r.turn.Asked = strings.HasSuffix(result.Response, "?") && !r.turn.ReadOnly && r.record.Review == task.NoReview && r.turn.After.Tree == r.turn.Before.Tree
	switch {
	case result.FinishedReason == task.Denied:
		r.alert(task.AttentionBlocked, "")
	case result.Failed():
		r.alert(task.AttentionFailed, "")
	case r.turn.Asked:
		r.alert(task.AttentionBlocked, "it ended on a question, and changed nothing")
	default:
		r.alert(task.AttentionCompleted, "")
	}
}
