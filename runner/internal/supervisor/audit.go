package supervisor

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"

	"github.com/coppice/coppice/runner/internal/text"
	"github.com/coppice/coppice/runner/internal/workspace"
	"github.com/coppice/coppice/runner/task"
)

func (r *run) audit(ctx context.Context, result *task.Result) {
	if r.record.Repo == nil {
		result.AuditNote = "cwd is not in a git checkout, so there is no audit: what the agent changed is unknown, and no scope was checked"
		return
	}
	wt := r.record.Worktree
	if r.turn.Before.Commit == "" && (wt == nil || !wt.HandedOut) {
		r.record.Review = task.NoReview
		result.AuditNote = "the agent never started, so there is nothing to audit"
		return
	}
	var outside sync.WaitGroup
	var outsideDoubts []string
	outside.Go(func() { result.OutsideChanges, outsideDoubts = r.lookOutside(ctx) })
	findings, err := r.findings(ctx)
	outside.Wait()
	if err != nil {
		result.AuditNote = "the audit failed, so what the agent changed is unknown: " + err.Error()
		fail(result, task.AuditFailed, result.AuditNote)
		return
	}
	result.Audit = findings.Report()
	r.log.Log("audit", result.Audit)
	r.turn.Warnings = append(r.turn.Warnings, r.space.Caveats()...)
	result.AuditNote = strings.Join(slices.Concat(r.doubts(findings), outsideDoubts), "; ")
	if r.turn.ReadOnly && r.wrote(findings) && (wt != nil || r.steps.writers > 0) {
		const message = "the task was to be read-only, and files changed"
		fail(result, task.ReadOnlyViolated, message+": "+text.Some(slices.Concat(findings.Touched, findings.Ignored)))
		if result.FinishedReason != task.ReadOnlyViolated {
			r.turn.Warn(message)
		}
	}
	if wt != nil && len(findings.Touched)+len(findings.Ignored)+len(findings.Repos)+len(wt.Kept)+len(wt.Left) == 0 {
		r.record.Review = task.NoReview
		if len(wt.Standing()) > 0 {
			r.record.Review = task.Merged
		}
	}
}

// wrote reports whether anything in the folder changed during this turn.
func (r *run) wrote(findings workspace.Findings) bool {
	if r.record.Worktree == nil {
		changed := r.turn.After.Tree != r.turn.Before.Tree && len(findings.Touched) > 0
		return changed || len(findings.OutsideTree)+len(findings.Ignored) > 0
	}
	return r.turn.After.Tree != "" && (r.turn.After.Tree != r.turn.Before.Tree || findings.OutsideDigest != r.untreed)
}

func (r *run) lookOutside(ctx context.Context) (changes *task.OutsideChanges, doubts []string) {
	if r.lookout == nil {
		if r.record.Worktree != nil && r.turn.Ran() {
			doubts = []string{"what changed outside the worktree is unknown"}
		}
		return nil, doubts
	}
	changes, err := r.lookout.Changes(ctx)
	if err != nil {
		doubts = []string{"what changed outside the worktree is unknown: " + err.Error()}
	}
	return changes, doubts
}

// findings still counts earlier turns' work when this turn's agent never started.
func (r *run) findings(ctx context.Context) (workspace.Findings, error) {
	if r.turn.Before.Commit != "" {
		return r.space.Close(ctx)
	}
	snapshot, err := r.space.Capture(ctx)
	if err != nil {
		return workspace.Findings{}, err
	}
	return r.space.Audit(ctx, r.record.Worktree.Pending.Tree, snapshot)
}

// doubts says why the audit may not be exactly the agent's work.
func (r *run) doubts(findings workspace.Findings) []string {
	doubts := slices.Clone(findings.ReadErrors[:min(len(findings.ReadErrors), 5)])
	notices, err := r.store.Notices(r.record)
	if err != nil {
		doubts = append(doubts, "whether others shared the checkout is unknown: "+err.Error())
	}
	var sharers []string
	for _, notice := range notices {
		if notice.Landing == nil {
			sharers = append(sharers, notice.Task)
		} else if r.record.InCheckout(notice.Landing.Checkout.Root) {
			sharers = append(sharers, "the merge of "+notice.Task)
		}
	}
	slices.Sort(sharers)
	if len(sharers) > 0 {
		doubts = append(doubts, fmt.Sprintf("this checkout was shared with %s, so files_touched may include their changes; use worktree: true for an exact audit", text.Some(slices.Compact(sharers))))
	}
	if r.wrote(findings) && r.steps.writers == 0 {
		doubts = append(doubts, "no step of the transcript explains the changes, so something other than the agent may have made them")
	}
	return doubts
}
