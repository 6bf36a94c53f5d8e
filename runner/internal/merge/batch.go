package merge

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"github.com/coppice/coppice/runner/internal/batch"
	"github.com/coppice/coppice/runner/internal/diff"
	"github.com/coppice/coppice/runner/internal/landing"
	"github.com/coppice/coppice/runner/internal/state"
	"github.com/coppice/coppice/runner/internal/workspace"
	"github.com/coppice/coppice/runner/task"
	"github.com/coppice/coppice/runner/text"
)

// A batchMerge is one request on the tasks of a batch or a list.
type batchMerge struct {
	*Merger
	job     *job
	members batch.Members
	// listed says that the call named the members, which then need not be of one batch, or of any.
	listed bool
	// reviewed is set if the call gave a revision.
	reviewed map[string]task.BatchPart
	reply    *task.Merge
}

// mergeBatch lands each task of a batch or a list, or takes each back, and goes on past a refusal.
func (mr *Merger) mergeBatch(ctx context.Context, req task.MergeRequest, j *job) (_ *task.Merge, err error) {
	b := batchMerge{Merger: mr, job: j, listed: req.BatchID == "", reply: newReply(req)}
	if b.listed {
		b.members, err = mr.listedTasks(ctx, req.TaskIDs)
	} else {
		b.members, err = mr.Finder.Batch(ctx, req.BatchID)
	}
	if err != nil {
		return nil, err
	}
	hasDependencies := slices.ContainsFunc(b.members, func(t *state.Task) bool { return len(dependencies(t)) > 0 })
	if req.Strategy == task.StrategyBranch && hasDependencies {
		return nil, task.Invalid("strategy", "branch would part tasks from their dependencies; make one branch").
			Give("target", "", "to land them all on it")
	}
	b.reviewed, err = mr.reviewedWork(ctx, b.members, req.Revision)
	if task.IsRefusal(err) {
		refuse(b.reply, task.AsProblem(err))
		return b.reply, nil
	} else if err != nil {
		return nil, err
	}
	if !b.listed {
		b.reply.Warnings = b.members.Gaps()
	}
	if req.VerifyTogether {
		if b.reply.Tasks, err = b.mergeTogether(ctx, req); err != nil {
			return nil, err
		}
	} else {
		for _, t := range b.order(req.Undo) {
			b.reply.Tasks = append(b.reply.Tasks, b.mergeMember(ctx, b.requestFor(t, req), t))
		}
	}
	b.sumUp(req.Undo)
	return b.reply, nil
}

// sumUp gives the whole reply its outcome, from those of its tasks.
func (b batchMerge) sumUp(undo bool) {
	var through int
	var refused []string
	for _, landed := range b.reply.Tasks {
		if landed.Error != "" {
			refused = append(refused, cmp.Or(landed.Name, landed.TaskID))
			b.reply.Refused = cmp.Or(b.reply.Refused, landed.Refused)
		} else if landed.Merged || landed.Undone {
			through++
		}
	}
	switch {
	case len(refused) > 0:
		refuse(b.reply, task.Refuse(b.reply.Refused, "%d of %d went through, and stay so; these did not: %s",
			through, through+len(refused), text.Some(refused)))
	case through == 0 && b.listed:
		refuse(b.reply, task.Refuse(task.RefusedEmpty, "none of these tasks has anything to land or take back"))
	case through == 0:
		refuse(b.reply, task.Refuse(task.RefusedEmpty, "no task of the batch has anything to land or take back"))
	default:
		b.reply.Merged, b.reply.Undone = !undo, undo
	}
}

// reviewedWork returns each task's part in the batch's diff, if that is still at the given revision. With no revision
// it returns none.
func (mr *Merger) reviewedWork(ctx context.Context, members batch.Members, revision string) (map[string]task.BatchPart, error) {
	if revision == "" {
		return nil, nil
	}
	forecast, err := diff.Differ{Store: mr.Store, Finder: mr.Finder}.ForecastBatch(ctx, members)
	if err != nil {
		return nil, err
	}
	if !strings.HasPrefix(forecast.Revision, revision) {
		return nil, task.Refuse(task.RefusedStaleRevision, "what would land of %s has changed since that revision", forecast.BatchID).
			Do(task.ActionDiff, forecast.BatchID, "to read it again")
	}
	parts := map[string]task.BatchPart{}
	for _, part := range forecast.Tasks {
		parts[part.TaskID] = part
	}
	return parts, nil
}

// order puts the merged tasks first, so that their work is looked for before a new landing
// changes its lines. An undo goes from last to first.
func (b batchMerge) order(undo bool) batch.Members {
	members := slices.Clone(b.members)
	if undo {
		slices.Reverse(members)
		return members
	}
	if !b.listed {
		members = members.MergeOrder()
	}
	var merged, rest batch.Members
	for _, t := range members {
		if t.Review() == task.Merged {
			merged = append(merged, t)
		} else {
			rest = append(rest, t)
		}
	}
	return append(merged, rest...)
}

// requestFor returns one task's share of the request.
func (b batchMerge) requestFor(t *state.Task, req task.MergeRequest) task.MergeRequest {
	req.TaskID, req.TaskIDs, req.BatchID, req.Revision = t.ID, nil, "", b.reviewed[t.ID].Revision
	return req
}

// unready refuses a task before its merge begins.
func (b batchMerge) unready(t *state.Task) *task.Problem {
	switch {
	case b.listed && t.Review() == task.Discarded: // a batch passes over it, but here it was asked for
		return wasDiscarded(t)
	case b.listed:
		return batch.CameToNothing(t)
	}
	if problem := b.members.Unready(t); problem != nil {
		return problem
	}
	if part, read := b.reviewed[t.ID]; read && !part.Included && t.Review() == task.Pending {
		return task.Refuse(task.RefusedStaleRevision, "it was left out of the diff at that revision: %s", part.Note)
	}
	return nil
}

// mergeMember merges one task, or undoes all its landings.
func (b batchMerge) mergeMember(ctx context.Context, req task.MergeRequest, t *state.Task) task.Landed {
	landed, times := task.Landed{TaskID: t.ID, Name: t.Name}, 1
	if req.Undo {
		times = max(1, len(t.Worktree.ActiveLandings()))
	} else if problem := b.unready(t); problem != nil {
		return refuseMember(landed, problem)
	}
	for ; times > 0 && landed.Error == ""; times-- {
		m, err := b.mergeTask(ctx, req, b.job)
		if err != nil {
			return refuseMember(landed, task.AsProblem(err))
		}
		landed = b.addReply(ctx, req, landed, m)
	}
	return landed
}

func refuseMember(landed task.Landed, problem *task.Problem) task.Landed {
	landed.Undone, landed.Problem, landed.Error = false, problem, problem.Error()
	if task.IsRefusal(problem) {
		landed.Refused = problem.Code
	}
	return landed
}

// addReply adds the reply of one task's merge to its entry, and to the whole reply what holds for all.
func (b batchMerge) addReply(ctx context.Context, req task.MergeRequest, landed task.Landed, m *task.Merge) task.Landed {
	if m.Refused == task.RefusedEmpty {
		if m.Review == task.Merged && !req.Undo {
			if err := b.confirmMerged(ctx, req, b.members[b.members.Index(landed.TaskID)]); err != nil {
				return refuseMember(landed, task.AsProblem(err))
			}
			landed.Merged = true
		}
		landed.Problem, landed.Note = m.Problem, m.Error
		return landed
	}
	landed.Merged, landed.Undone, landed.Commit, landed.Warnings = m.Merged, m.Undone, m.Commit, m.Warnings
	if m.Undone && m.PathsCount == 0 {
		landed.Note = "it is pending again, but nothing was taken back"
	}
	whole := b.reply
	whole.Target, whole.Commit = cmp.Or(m.Target, whole.Target), cmp.Or(m.Commit, whole.Commit)
	whole.Branch = cmp.Or(m.Branch, whole.Branch)
	whole.DiscardedRivals = append(whole.DiscardedRivals, m.DiscardedRivals...)
	noteChecks(whole, m)
	if m.Problem == nil {
		return landed
	}
	problem := *m.Problem
	problem.Next = slices.DeleteFunc(slices.Clone(problem.Next), func(next task.NextStep) bool {
		return slices.Contains(forOneTask, next.Argument)
	})
	return refuseMember(landed, &problem)
}

// noteChecks gives a batch's reply the checks of its first task that failed one, or else of the last that ran any.
func noteChecks(whole, member *task.Merge) {
	if member.Verify != nil && (whole.Verify == nil || whole.Verify.Passed) {
		whole.Checks, whole.Verify = member.Checks, member.Verify
	}
}

// confirmMerged refuses unless all the work of a task that was merged before is where req would put
// it. Content cannot tell an edit from a removal, so both are refused.
func (b batchMerge) confirmMerged(ctx context.Context, req task.MergeRequest, t *state.Task) (err error) {
	var landings []state.Landing
	for _, member := range b.members[slices.Index(b.members, t):] {
		landings = append(landings, member.Worktree.ActiveLandings()...)
	}
	for i, l := range t.Worktree.ActiveLandings() {
		search := landing.Search{Repo: *t.Repo, Wanted: l, Later: landings[i+1:]}
		found, place := false, cmp.Or(req.Target, t.Worktree.Target)
		switch {
		case req.Strategy == task.StrategyApply:
			place = "the working files"
			found, err = b.inWorkingFiles(ctx, search, t, req.Target)
		case req.Strategy != task.StrategyBranch:
			if found, err = search.OnBranch(ctx, place); !found && l.NewTarget.RemoteTarget && l.NewTarget.Target == place {
				found, err = search.OnBranch(ctx, l.Target)
			}
		case l.Strategy == task.StrategyBranch:
			place = l.Target
			found, err = search.OnBranch(ctx, place)
		default:
			place = "a branch of its own"
		}
		if err != nil {
			return err
		}
		if !found {
			return task.Refuse(task.RefusedEmpty, "it was merged into %s before, but its work is not found unchanged "+
				"in %s; if it was only edited since, nothing is left to do", cmp.Or(l.Target, l.Checkout.Root), place).
				Do(task.ActionUndo, t.ID, "to make it pending again")
		}
	}
	return nil
}

// inWorkingFiles looks in the checkout of a branch, or with none in the one that the task came from.
func (b batchMerge) inWorkingFiles(ctx context.Context, s landing.Search, t *state.Task, branch string) (_ bool, err error) {
	checkout := s.Repo
	if branch != "" {
		if checkout, err = checkout.CheckoutOf(ctx, branch); err != nil {
			return false, err
		}
	}
	files, err := workspace.Of(b.Store, t).WorkingFiles(ctx, checkout)
	if err != nil {
		return false, err
	}
	defer files.Close()
	return s.InTree(ctx, files.Tree), nil
}
