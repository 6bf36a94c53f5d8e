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

// mergeBatch lands each task by itself, or takes each back, and goes on past a refusal.
func (mr *Merger) mergeBatch(ctx context.Context, req task.MergeRequest, j *job) (*task.Merge, error) {
	members, err := mr.Finder.Batch(ctx, req.BatchID)
	if err != nil {
		return nil, err
	}
	hasDependencies := slices.ContainsFunc(members, func(t *state.Task) bool { return len(t.Batch.DependsOn) > 0 })
	if req.Strategy == task.StrategyBranch && hasDependencies {
		return nil, task.Invalid("strategy", "branch would part tasks from their dependencies; make one branch").
			Give("target", "", "to land them all on it")
	}
	reviewed, err := mr.reviewedWork(ctx, members, req.Revision)
	if task.IsRefusal(err) {
		reply := newReply(req)
		refuse(reply, task.AsProblem(err))
		return reply, nil
	} else if err != nil {
		return nil, err
	}
	b := batchMerge{Merger: mr, job: j, members: members, reviewed: reviewed, reply: newReply(req)}
	b.reply.Tasks, b.reply.Warnings = []task.Landed{}, members.Gaps()
	req.BatchID = ""
	var through int
	var refused []string
	for _, t := range mergeOrder(members, req.Undo) {
		req.TaskID, req.Revision = t.ID, reviewed[t.ID].Revision
		landed := b.mergeMember(ctx, req, t)
		b.reply.Tasks = append(b.reply.Tasks, landed)
		if landed.Error != "" {
			refused = append(refused, cmp.Or(t.Name, t.ID))
			b.reply.Refused = cmp.Or(b.reply.Refused, landed.Refused)
		} else if landed.Merged || landed.Undone {
			through++
		}
	}
	switch {
	case len(refused) > 0:
		refuse(b.reply, task.Refuse(b.reply.Refused, "%d of %d went through, and stay so; these did not: %s",
			through, through+len(refused), text.Some(refused)))
	case through == 0:
		refuse(b.reply, task.Refuse(task.RefusedEmpty, "no task of the batch has anything to land or take back"))
	default:
		b.reply.Merged, b.reply.Undone = !req.Undo, req.Undo
	}
	return b.reply, nil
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

// mergeOrder puts the merged tasks first, so that their work is looked for before a new landing
// changes its lines. An undo goes from last to first.
func mergeOrder(members batch.Members, undo bool) batch.Members {
	if undo {
		members = slices.Clone(members)
		slices.Reverse(members)
		return members
	}
	var merged, rest batch.Members
	for _, t := range members.MergeOrder() {
		if t.Review() == task.Merged {
			merged = append(merged, t)
		} else {
			rest = append(rest, t)
		}
	}
	return append(merged, rest...)
}

type batchMerge struct {
	*Merger
	job     *job
	members batch.Members
	// reviewed is set if the call gave a revision.
	reviewed map[string]task.BatchPart
	reply    *task.Merge
}

// mergeMember merges one task, or undoes all its landings, and adds to the reply what holds for the batch.
func (b batchMerge) mergeMember(ctx context.Context, req task.MergeRequest, t *state.Task) task.Landed {
	landed, times := task.Landed{TaskID: t.ID, Name: t.Name}, 1
	refused := func(problem *task.Problem) task.Landed {
		landed.Undone, landed.Problem, landed.Error = false, problem, problem.Error()
		if task.IsRefusal(problem) {
			landed.Refused = problem.Code
		}
		return landed
	}
	if req.Undo {
		times = max(1, len(t.Worktree.ActiveLandings()))
	} else if problem := b.members.Unready(t); problem != nil {
		return refused(problem)
	} else if part, read := b.reviewed[t.ID]; read && !part.Included && t.Review() == task.Pending {
		return refused(task.Refuse(task.RefusedStaleRevision, "it was left out of the diff at that revision: %s", part.Note))
	}
	for range times {
		m, err := b.mergeTask(ctx, req, b.job)
		if err != nil {
			return refused(task.AsProblem(err))
		}
		if m.Refused == task.RefusedEmpty {
			if m.Review == task.Merged && !req.Undo {
				if err := b.confirmMerged(ctx, req, t); err != nil {
					return refused(task.AsProblem(err))
				}
				landed.Merged = true
			}
			landed.Problem, landed.Note = m.Problem, m.Error
			continue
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
		if m.Problem != nil {
			problem := *m.Problem
			problem.Next = slices.DeleteFunc(slices.Clone(problem.Next), func(next task.NextStep) bool {
				return slices.Contains(forOneTask, next.Argument)
			})
			return refused(&problem)
		}
	}
	return landed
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
