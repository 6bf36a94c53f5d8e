package supervisor

import (
	"context"
	"slices"
	"time"

	"github.com/coppice/coppice/runner/internal/backend"
	"github.com/coppice/coppice/runner/internal/state"
	"github.com/coppice/coppice/runner/task"
	"github.com/coppice/coppice/runner/text"
)

// clockInterval is how often a wait for quota reads the wall clock. A timer stands still while the machine sleeps.
const clockInterval = 15 * time.Second

const (
	afterQuotaPrompt = "You ran out of quota, and it has come back. The files may have changed meanwhile, " +
		"so look at them, and then carry on with the task."
	afterQuotaBriefing = "\nAn earlier try at this ran out of quota. Look at the files for what it has done, " +
		"and carry on from there."
)

// quotas is what a turn has seen of its back ends' quotas.
type quotas struct {
	// first is the back end whose quota comes back first, if any has said when.
	first *quotaStop
	// steps counts those of the back ends that have stopped.
	steps int
	// until is set if the turn is followed by a wait.
	until time.Time
	// outside is what changed outside the worktree before the last wait.
	outside *task.OutsideChanges
}

// A quotaStop is a turn as it stood when a back end ran out of quota.
type quotaStop struct {
	resetsAt time.Time
	turn     state.Turn
	orders   Orders
	// conversation is empty unless the agent is sure to know it. worked says that it holds the prompt.
	conversation string
	usage        task.Usage
	worked       bool
	// steered counts the messages that had joined the turn.
	steered int
}

// noteQuota is given each back end's outcome, before the next one takes over.
func (h *host) noteQuota(o backend.Outcome) {
	h.mu.Lock()
	defer h.mu.Unlock()
	q, t := &h.quotas, h.task()
	worked := h.steps.done > q.steps && t.ConversationID != ""
	q.steps = h.steps.done
	if o.Reason != task.Quota || o.ResetsAt.IsZero() || q.first != nil && !o.ResetsAt.Before(q.first.resetsAt) {
		return
	}
	q.first = &quotaStop{
		resetsAt: o.ResetsAt, turn: *t.Turn(), orders: h.orders, worked: worked, steered: len(h.steered),
	}
	if worked || h.resumed && len(h.backendRuns) == 0 {
		q.first.conversation, q.first.usage = t.ConversationID, t.ConversationUsage
	}
}

// describeQuota says when the quota comes back, and decides whether the task waits for that. An earlier back end's
// quota counts too, if the last fallback was unreachable or signed out.
func (r *run) describeQuota(result *task.Result) {
	reason, first := result.FinishedReason, r.quotas.first
	if reason != task.Quota && (first == nil || reason != task.Unreachable && reason != task.Auth) {
		return
	}
	if first != nil {
		result.ResetsAt = first.resetsAt.UTC()
	}
	result.QuotaNote = "The account is out of quota or rate-limited, so an immediate retry will fail too. "
	if wanted := r.turn().Settings.WaitForQuota; wanted == nil || !*wanted {
		result.QuotaNote += "Wait for the reset, or use another model or back end; " +
			"a task's wait_for_quota and fallback do those for you."
		return
	}
	whyNot := r.faultToReport()
	if whyNot == "" {
		r.quotas.until, whyNot = r.task().QuotaWait(result.ResetsAt, time.Now())
	}
	if whyNot != "" {
		result.QuotaNote += "The task did not wait, because " + whyNot + "."
	}
}

// queueForQuota adds the turn that waits. The prompt goes again unless the conversation is known to hold it, since
// an agent that is told only to carry on with nothing would report success.
func (r *run) queueForQuota(t *state.Task) error {
	stop := r.quotas.first
	next := &followOn{ownPrompt: afterQuotaPrompt + r.steeredSince(stop.steered)}
	if !stop.worked {
		next = &followOn{ownPrompt: r.ownPrompt, briefing: r.briefing, orders: stop.orders}
		if r.hasPrompt {
			next.ownPrompt = r.orders.Prompt + r.steeredSince(0)
		}
		if r.steps.writers > 0 {
			next.briefing += afterQuotaBriefing
		}
	}
	t.ConversationID, t.ConversationUsage = stop.conversation, stop.usage
	if err := t.WaitForQuota(stop.turn, r.quotas.until, time.Now()); err != nil {
		return err
	}
	r.beginFollowOn(t, next, t.RetakePrompt())
	r.log.Say("queued · waiting until " + t.Turn().NotBefore.Format(time.RFC3339) + " for the quota of " +
		t.Turn().Settings.Backend)
	return nil
}

// awaitQuota gives up the turn's slot, and returns once its time has come.
func (r *run) awaitQuota(ctx context.Context) error {
	turn, parallel := r.turn(), r.store.Config.MaxParallel
	if turn.NotBefore.IsZero() {
		return nil
	}
	r.orphans.stop()
	if err := r.store.Queue.Hold(turn.Entry, "", parallel); err != nil {
		return err
	}
	for !r.orphans.orphaned() {
		left := time.Until(turn.NotBefore)
		if left <= 0 {
			return r.store.Queue.Release(turn.Entry)
		}
		select {
		case <-ctx.Done():
			return context.Cause(ctx)
		case <-r.signals.queueMoved:
		case <-time.After(min(left, clockInterval)):
		}
	}
	return errOrphaned
}

// addAuditBeforeWait adds to a result what was found before a wait for quota, which no caller has been given.
func (r *run) addAuditBeforeWait(result *task.Result) {
	if t := r.task(); t.Worktree == nil && !t.Turn().NotBefore.IsZero() && t.Turn().Before.Commit == "" {
		before := t.Turns[len(t.Turns)-2].Result
		result.Audit, result.AuditNote = before.Audit, before.AuditNote
	}
	before, now := r.quotas.outside, result.OutsideChanges
	if before == nil {
		return
	}
	if now == nil {
		now = &task.OutsideChanges{}
	}
	files := slices.Concat(before.Files, now.Files)
	slices.Sort(files)
	files = text.List(slices.Compact(files))
	result.OutsideChanges = &task.OutsideChanges{
		Files: files, FilesCount: len(files), Stash: before.Stash || now.Stash,
		Refs: text.List(distinct(before.Refs, now.Refs)), Config: text.List(distinct(before.Config, now.Config)),
	}
}
