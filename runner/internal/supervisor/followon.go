package supervisor

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/coppice/coppice/runner/internal/state"
	"github.com/coppice/coppice/runner/internal/transcript"
	"github.com/coppice/coppice/runner/task"
	"github.com/coppice/coppice/runner/text"
)

// A followOn has the texts of the turn that comes straight after another.
type followOn struct {
	orders              Orders
	ownPrompt, briefing string
}

// reasonsToFollowOn are those after which waiting messages run. After any other, their success would hide a failure.
var reasonsToFollowOn = []task.Reason{task.Completed, task.Interrupted, task.Denied, task.VerifyFailed, task.EmptyAnswer}

// followOn adds the turn that comes straight after the one that has just ended, if there is one.
func (r *run) followOn(t *state.Task) error {
	if !r.quotas.until.IsZero() {
		return r.queueForQuota(t)
	}
	ended := t.Turn()
	if len(t.Inbox.Due()) == 0 || !slices.Contains(reasonsToFollowOn, ended.Result.FinishedReason) || r.faultToReport() != "" {
		return nil
	}
	next := &followOn{}
	switch {
	case !r.hasPrompt: // the agent never took the prompt, so that goes again
		next.ownPrompt, next.orders, next.briefing = r.ownPrompt, r.orders, r.briefing
		if !r.resumed {
			t.ConversationID = "" // it holds nothing, and the agent may never have saved it
		}
	case t.ConversationID == "" && ended.Exec == "":
		next.orders.Earlier, next.briefing = r.store.History(t, len(t.Turns)), r.briefing
	}
	if err := t.FollowOn(time.Now()); err != nil {
		return err
	}
	r.beginFollowOn(t, next, t.TakeAsPrompt())
	return t.Prepare(time.Now())
}

// faultToReport returns what the audit found that must end the task, whatever the turn's own reason. The success of a
// follow-on turn would hide it.
func (r *run) faultToReport() string {
	switch turn := r.turn(); {
	case turn.Before.Tree != "" && turn.After.Tree == "":
		return "the audit failed"
	case slices.Contains(turn.Warnings, readOnlyChanged):
		return readOnlyChanged
	}
	return ""
}

// beginFollowOn gives a turn that has just been added its prompt, and starts its part of the transcript.
func (r *run) beginFollowOn(t *state.Task, next *followOn, messages []task.Message) {
	ended, prompt := t.Turns[len(t.Turns)-2], next.ownPrompt
	for _, m := range messages {
		prompt += "\n\n" + m.Text
	}
	if next.orders.Standing = r.orders.Standing; next.ownPrompt == "" { // otherwise that has the instructions already
		prompt += r.orders.Standing
	}
	next.orders.Prompt, r.next = strings.TrimPrefix(prompt, "\n\n"), next

	r.log.Log("result", ended.Result)
	r.log.Say(fmt.Sprintf("turn %d ended (%s), and the task goes on", len(t.Turns)-1, ended.Result.FinishedReason))
	t.Turn().Prompt, t.Turn().Offset = text.Head(next.orders.Prompt, 200), r.log.Size()
	r.log.Begin(transcript.Start{
		TaskID: t.ID, Turn: len(t.Turns), Backend: t.Turn().Settings.Backend, Cwd: t.WorkDir(),
		Prompt: next.orders.Prompt,
	})
}

// giveUpMessages shows as undelivered those that no turn will take, and warns of all that are listed so.
func (r *run) giveUpMessages(t *state.Task) {
	for _, m := range t.Inbox.GiveUp() {
		r.log.Undelivered(m)
	}
	var ids []string
	for _, m := range t.Inbox.Messages {
		ids = append(ids, m.ID)
	}
	if result := t.Turn().Result; len(ids) > 0 {
		result.Warnings = append(result.Warnings,
			"a turn ended before the agent was seen to take these messages, which are undelivered: "+text.Some(ids))
	}
}

// inheritFrom gives a follow-on turn what the one before it found, since only the last one's result is returned.
func (r *run) inheritFrom(before *run) {
	result := r.task().Turns[len(r.task().Turns)-2].Result
	r.orders, r.ownPrompt, r.briefing, r.outside = before.next.orders, before.next.ownPrompt, before.next.briefing, before.outside
	r.earlierDenied, r.earlierDoubts = result.DeniedActions, before.auditDoubts
	r.quotas.outside = before.quotas.outside
	if !r.turn().NotBefore.IsZero() && r.outside != nil { // what changes during a wait is not the agent's doing
		r.outside.Close()
		r.outside, r.quotas.outside = nil, result.OutsideChanges
	}
}
