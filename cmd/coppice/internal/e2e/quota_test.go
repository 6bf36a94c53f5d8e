//go:build linux

package e2e

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/gofrs/flock"

	"github.com/coppice/coppice/runner/task"
)

var patient = args{"backend": "agy", "wait_for_quota": true}

func (c *client) waitsForQuota(id string) (w *task.Watch) {
	c.t.Helper()
	eventually(c.t, id+" waits for its quota", func() bool {
		w = c.watch(id)
		return w.Status == task.Queued && !w.ResetsAt.IsZero()
	})
	return w
}

func hoursUntil(when time.Time) time.Duration { return time.Until(when).Round(time.Hour) / time.Hour }

func TestAWaitForQuotaHoldsNoSlotAndCanBeCancelled(t *testing.T) {
	takesLong(t)
	w := newWorld(t, "COPPICE_MAX_PARALLEL=1")
	c := w.serve()
	c.batch(args{"background": true}, with(with(step("a", "@quota 4h"), "backend", "agy"), "wait_for_quota", true), step("b", "true", "a"))
	inPlace := c.start("@write half 1\n@quota 4h", patient).TaskID
	waiting := c.waitsForQuota("a")
	c.waitsForQuota(inPlace)
	same(t, "hours to wait", hoursUntil(waiting.ResetsAt), 4)
	contains(t, "the transcript", waiting.Content, "waiting until "+waiting.ResetsAt.Format(time.RFC3339))
	same(t, "another task", c.run("echo ran", isolated).Response, "ran")
	waited := c.waitForBatch(args{"wait_ms": 1})
	same(t, "the batch", fmt.Sprint(waited.Tasks[0].ResetsAt, waited.Tasks[1].Status), fmt.Sprint(waiting.ResetsAt, task.Queued))
	same(t, "the list", hoursUntil(c.list(args{"status": "queued"})[0].ResetsAt), 4)

	unwanted := c.message("a", "Less.")
	contains(t, "the note", unwanted.Note, "waits for its quota")
	call[task.MessageReceipt](c, "message_task", args{"task_id": "a", "withdraw": unwanted.MessageID})
	c.message("a", "More.")
	same(t, "messages", c.watch("a", args{"cancel": true}).Messages[0].State, task.MessageUndelivered)
	ended(t, c.wait("b"), task.Error, task.Skipped)
	same(t, "the work before a cancel", c.cancel(inPlace).FilesTouched, paths("half"))

	r := c.run("@quota 4h", onAgy)
	same(t, "without the option", hoursUntil(r.ResetsAt), 4)
	contains(t, "the note", r.QuotaNote, "wait_for_quota")
	r = c.run("@quota a while", patient)
	ended(t, r, task.QuotaError, task.Quota)
	contains(t, "the note", r.QuotaNote, "did not say when")
}

func TestATaskCarriesOnWhenItsQuotaIsBack(t *testing.T) {
	w := newWorld(t)
	c := w.serve()
	wait, open := w.gate()
	id := c.start("@write first 1\n@secretly touch ~/repo/stray; "+wait+"\n@quota 0s", patient, isolated).TaskID
	eventually(t, "the agent runs", func() bool { return w.has("stray") })
	// The wait lasts for as long as no turn can be admitted.
	admission := flock.New(w.state + "/locks/admission")
	must(t, admission.Lock())
	open()
	c.waitsForQuota(id)
	w.write("mine", "the user's own work")
	c.message(id, "@write second 2", queued)
	must(t, admission.Close())

	r := c.wait(id)
	ended(t, r, task.Success, task.Completed)
	same(t, "the files", r.FilesTouched, paths("first", "second"))
	same(t, "what changed outside", r.OutsideChanges.Files, paths("stray"))
	same(t, "the first turn", r.EarlierTurns[0].FinishedReason, task.Quota)
	calls := w.agyCalls()
	resumed := calls[len(calls)-2]
	contains(t, "the call after the wait", lines(resumed.Args)+resumed.Prompt, r.ConversationID, "carry on with the task")
}

func TestAWaitGoesBackToTheBackEndWhoseQuotaResetsFirst(t *testing.T) {
	w := newWorld(t)
	// The swift models are out for hours, and the plain one only once.
	w.write("../moody", `#!/bin/sh
case "$*" in
*--model=swift-2-low*) error="Resets in 3h" ;;
*--model=swift*) error="Resets in 5h" ;;
*--model=plain*) mkdir ~/tried 2>/dev/null && error="Resets in 0s" ;;
esac
test -z "$error" && exec agy "$@"
echo "RESOURCE_EXHAUSTED (code 429): Individual quota reached. $error." >&2; exit 1`)
	w.sh("chmod +x ../moody")
	w.configure("", "[backends.moody]\ntype = 'agy'\nbin = '"+w.dir+"/moody'")
	c := w.serve()
	on := args{"backend": "moody", "model": "swift-2-low", "fallback": []string{"moody:plain-1", "moody:swift-2-high"}}
	same(t, "the earliest reset", hoursUntil(c.run("x", on, args{"fallback": []string{"moody:swift-2-high"}}).ResetsAt), 3)
	r := c.work("@write done 1", on, args{"wait_for_quota": true})
	same(t, "the result", fmt.Sprint(r.Model, r.FilesTouched, r.EarlierTurns[0].FinishedReason), "plain-1[done]quota")
	same(t, "how often it had the prompt", strings.Count(w.lastAgyCall().Prompt, "@write done"), 1)
}
