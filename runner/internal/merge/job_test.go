//go:build unix

package merge

import (
	"context"
	"fmt"
	"testing"
	"time"

	"github.com/coppice/coppice/runner/internal/detached"
	"github.com/coppice/coppice/runner/internal/state"
	"github.com/coppice/coppice/runner/internal/store"
	"github.com/coppice/coppice/runner/task"
)

// abandon is a call whose wait has run out, and whose job then ends with nobody waiting.
func (w *world) abandon(more ...args) {
	req := request[task.MergeRequest](w.t, more...)
	must(w.t, checkArguments(&req))
	ids, _, err := w.resolveIDs(w.t.Context(), &req)
	must(w.t, err)
	// A call that has lost its connection waits for the job, and leaves its result.
	gone, drop := context.WithCancel(w.t.Context())
	drop()
	_, _ = w.Merge(detached.WithConnection(w.t.Context(), gone), req, time.Now().Add(time.Hour))
	j, err := detached.Latest(w.t.Context(), w.Store, ids[0])
	must(w.t, err)
	same(w.t, "running or taken", j.Running() || j.Taken(), false)
}

func TestEachMendOfTheTargetIsSeenByARepeatedCall(t *testing.T) {
	w := newWorld(t)
	id := w.work("touch new").TaskID
	call := args{"task_id": id, "verify": "test -e second"}
	w.abandon(call)
	w.sh("touch first; git add -A; git commit -qm 'does not help'")
	w.abandon(call)
	w.sh("touch second; git add -A; git commit -qm helps")
	w.land(id, call)
}

func TestAFailureIsNotRepeatedForEver(t *testing.T) {
	w := newWorld(t)
	id := w.work("touch new").TaskID
	w.sh("git config commit.gpgSign true; git config gpg.program false")
	w.abandon(args{"task_id": id})
	w.abandon(args{"task_id": id})
	_, err := w.Merge(t.Context(), task.MergeRequest{TaskID: id}, time.Now())
	contains(t, "the third call", fmt.Sprint(err), "sign")
}

func TestALandingThatWasResetAwayIsNotReportedAsMerged(t *testing.T) {
	w := newWorld(t)
	id := w.work("touch new").TaskID
	w.abandon(args{"task_id": id})
	w.sh("git reset -q --hard HEAD~")
	w.refusesMerge(id, nil, task.RefusedEmpty)
}

func TestARepeatedUndoTakesBackOneLanding(t *testing.T) {
	w := newWorld(t)
	id := w.work("touch first second").TaskID
	w.land(id, args{"paths": []string{"first"}})
	w.land(id)
	w.abandon(undo, args{"task_id": id})
	w.work("true", args{"continue_task": id})
	same(t, "what is taken back", w.undo(id).Paths, paths("second"))
	same(t, "what stays", w.sh("git ls-files first second"), "first")
}

func TestARepeatedBatchMergeReportsWhatLandedAndTriesTheRestAgain(t *testing.T) {
	w := newWorld(t)
	b := store.NewBatch([]string{w.work("touch first").TaskID, w.work("touch second").TaskID})
	must(t, w.Store.SaveBatch(b))
	for _, id := range b.Tasks {
		_, err := w.Store.Update(id, func(t *state.Task) error {
			t.Batch = &state.Membership{ID: b.ID, Size: 2}
			return nil
		})
		must(t, err)
	}
	w.sh("echo mine >second")
	w.abandon(args{"batch_id": b.ID})
	w.sh("rm second")
	m := w.land("", args{"batch_id": b.ID})
	same(t, "the commits", m.Tasks[1].Commit+"\n"+m.Tasks[0].Commit, w.sh("git rev-list -2 HEAD"))
}
