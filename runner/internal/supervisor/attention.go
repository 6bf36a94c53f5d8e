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
	"github.com/coppice/coppice/runner/internal/state"
	"github.com/coppice/coppice/runner/task"
	"github.com/coppice/coppice/runner/text"
)

// An attentionMonitor raises attention while an agent runs. Its methods need the host's lock.
type attentionMonitor struct {
	*run
	asking *asking
	// open has the steps that have not ended.
	open map[int]backend.StepStart
	// stall runs from the last new step.
	stall *time.Timer
	// raised has the kinds that were raised since the last acknowledgement.
	raised map[task.Attention]bool
}

// monitorAttention watches for stalls and acknowledgements until stop is called.
func (h *host) monitorAttention() (stop func()) {
	stallAfter := h.store.Config.StallAfter()
	h.attention = attentionMonitor{
		run: h.run, asking: &h.asking, open: map[int]backend.StepStart{}, raised: map[task.Attention]bool{},
		stall: time.NewTimer(stallAfter),
	}
	done := make(chan struct{})
	var watching sync.WaitGroup
	watching.Go(func() {
		for {
			act := h.attention.acknowledge
			select {
			case <-done:
				return
			case <-h.signals.acknowledged:
			case <-h.attention.stall.C:
				act = func() {
					if len(h.asking.waiting) == 0 { // otherwise the last answer starts the timer again
						h.attention.raise(task.AttentionStalled, "no new step for "+stallAfter.String())
					}
				}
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

func (a attentionMonitor) see(event backend.Event) {
	switch e := event.(type) {
	case backend.StepStart:
		if e.Kind != task.PhaseStep {
			a.open[e.ID] = e
		}
		delete(a.raised, task.AttentionStalled)
		a.stall.Reset(a.store.Config.StallAfter())
		if a.turn().Alert.Attention == task.AttentionStalled {
			a.acknowledge()
		}
		if e.Label == backend.Question && !asks(a.turn()) {
			a.raise(task.AttentionBlocked, "it has a question, which nobody can answer during the turn")
		}
	case backend.StepEnd:
		step := a.open[e.ID]
		delete(a.open, e.ID)
		if a.asking.blocked(step, e) {
			a.raise(task.AttentionBlocked, "it was denied: "+step.Label+" "+step.Target)
		} else if step.Kind == task.WriteStep && step.Target != "" && !e.Failed && a.outOfScope(step.Target) {
			file := strings.TrimPrefix(step.Target, a.policy.Root+string(filepath.Separator))
			a.raise(task.AttentionOutOfScope, "it wrote "+file)
		}
	}
}

// outOfScope also counts a file of the user's checkout, when the task has a worktree.
func (a attentionMonitor) outOfScope(path string) bool {
	if _, own := config.Within(a.policy.Root, path); !own && a.policy.Worktree && a.task().Repo.Root != "" {
		if _, theirs := config.Within(a.task().Repo.Root, path); theirs {
			return true
		}
	}
	return !a.policy.InScope(path)
}

// raise reports each kind once until it is acknowledged. A write out of scope stays the task's
// attention, even when a later kind is reported.
func (a attentionMonitor) raise(kind task.Attention, note string) {
	if a.raised[kind] || !a.turn().Supervised() {
		return
	}
	a.raised[kind] = true
	a.log.Say(fmt.Sprintf("! attention: %s: %s", kind, text.Line(note, 200)))
	a.note(func(t *state.Task) error {
		was := t.Turn().Alert
		t.Turn().RaiseAlert(kind, note)
		a.postAlert(t)
		if was.Attention == task.AttentionOutOfScope {
			t.Turn().Alert = was
		}
		return nil
	})
	notify.StartSender(a.store)
}

func (a attentionMonitor) acknowledge() {
	clear(a.raised)
	a.stall.Reset(a.store.Config.StallAfter())
	a.note((*state.Task).Acknowledge)
}

// postAlert queues the webhooks for a task's attention. It comes before the save, so that no crash
// leaves attention that was never sent.
func (r *run) postAlert(t *state.Task) {
	if !t.Turn().Supervised() || t.Turn().Lineage.Applied {
		return
	}
	if err := notify.Post(r.store, t); err != nil {
		slog.Error("cannot queue a webhook", "task", t.ID, "error", err)
	}
}
