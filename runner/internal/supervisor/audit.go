package supervisor

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"

	"github.com/coppice/coppice/runner/internal/state"
	"github.com/coppice/coppice/runner/internal/workspace"
	"github.com/coppice/coppice/runner/task"
	"github.com/coppice/coppice/runner/text"
)

const readOnlyChanged = "the task was to be read-only, and files changed"

// audit adds to a result what the turn changed, in its folder and outside.
func (r *run) audit(ctx context.Context, result *task.Result) {
	t := r.task()
	if t.Turn().Attached {
		defer r.describeAttached(result)
	}
	if t.Worktree == nil {
		defer r.space.KeepChangedCopies() // after the last snapshot, which would see a link go as a change
	}
	if t.Repo == nil {
		result.AuditNote = "cwd is not in a git checkout, so there is no audit: " +
			"what the agent changed is unknown, and no scope was checked"
		return
	}
	if t.Turn().Before.Commit == "" && (t.Worktree == nil || !t.Worktree.BaseFinal) {
		result.AuditNote = "the agent never started, so there is nothing to audit"
		return
	}
	var outside sync.WaitGroup
	var outsideDoubts []string
	outside.Go(func() { result.OutsideChanges, outsideDoubts = r.outsideChanges(ctx) })
	findings, err := r.space.CloseTurn(ctx)
	outside.Wait()
	if err != nil {
		result.AuditNote = "the audit failed, so what the agent changed is unknown: " + err.Error()
		fail(result, task.AuditFailed, result.AuditNote)
		return
	}
	result.Audit = findings.Report()
	r.log.Log("audit", result.Audit)
	r.warn(r.space.Caveats()...)
	if note := workspace.UntrackedNote(findings.Snapshot, findings.Touched); note != "" {
		r.warn(note)
	}
	if others := r.othersEdits(findings.Touched); len(others) > 0 {
		findings.Doubts = append(findings.Doubts, "these files changed while the agent ran nothing that writes, so "+
			"they seem to be somebody else's edits, and an undo leaves them: "+text.Some(others))
		r.note(func(t *state.Task) error {
			t.Turn().OthersEdits = task.Paths(others)
			return nil
		})
	}
	r.auditDoubts = distinct(r.earlierDoubts, r.doubts(findings), outsideDoubts)
	result.AuditNote = strings.Join(r.auditDoubts, "; ")

	if len(findings.Unreadable) > 0 {
		fail(result, task.AuditFailed, "what the agent changed is unknown in "+text.Some(findings.Unreadable)+
			", which cannot be read")
	}
	// In place, a change that no step explains may well be the user's own.
	if t.Turn().ReadOnly && r.changedFiles(findings) && (t.Worktree != nil || r.steps.writers > 0) {
		fail(result, task.ReadOnlyViolated, readOnlyChanged+": "+text.Some(slices.Concat(findings.Touched, findings.Ignored)))
		if result.FinishedReason != task.ReadOnlyViolated {
			r.warn(readOnlyChanged)
		}
	}
}

// changedFiles reports whether anything in the folder changed during this turn.
func (r *run) changedFiles(findings workspace.Findings) bool {
	turn := r.turn()
	treeChanged := turn.After.Tree != turn.Before.Tree
	if r.task().Worktree == nil {
		return treeChanged && len(findings.Touched) > 0 || len(findings.OutsideTree)+len(findings.Ignored) > 0
	}
	return turn.After.Tree != "" && (treeChanged || findings.OutsideDigest != r.outsideDigest)
}

func (r *run) outsideChanges(ctx context.Context) (changes *task.OutsideChanges, doubts []string) {
	const unknown = "what changed outside the worktree is unknown"
	if r.outside == nil {
		if r.task().Worktree != nil && r.turn().Ran() {
			doubts = []string{unknown}
		}
		return nil, doubts
	}
	changes, err := r.outside.Changes(ctx)
	if err != nil {
		return nil, []string{unknown + ": " + err.Error()}
	}
	return changes, nil
}

// doubts says why the audit may not be exactly the agent's work.
func (r *run) doubts(findings workspace.Findings) []string {
	doubts := slices.Concat(findings.ReadErrors[:min(len(findings.ReadErrors), 5)], findings.Doubts)
	notices, err := r.store.Notices(r.task())
	if err != nil {
		doubts = append(doubts, "whether others shared the checkout is unknown: "+err.Error())
	}
	var sharers []string
	for _, notice := range notices {
		if notice.Landing == nil {
			sharers = append(sharers, notice.Task)
		} else if r.task().InCheckout(notice.Landing.Checkout.Root) {
			sharers = append(sharers, "the merge of "+notice.Task)
		}
	}
	if slices.Sort(sharers); len(sharers) > 0 {
		doubts = append(doubts, fmt.Sprintf(state.SharedCheckoutNote+"%s, so files_touched may include their "+
			"changes; a task in a worktree gets an exact audit", text.Some(slices.Compact(sharers))))
	}
	if r.recovered {
		doubts = append(doubts, "the supervisor had gone and the files were read only later, so the audit cannot "+
			"tell the agent's changes from any that you or others made in "+r.task().WorkDir()+" meanwhile")
	}
	if r.changedFiles(findings) && r.steps.writers == 0 {
		doubts = append(doubts,
			"no step of the transcript explains the changes, so something other than the agent may have made them")
	}
	return doubts
}
