package merge

import (
	"context"
	"errors"

	"github.com/coppice/coppice/runner/task"
)

// mergeTogether selects each task's work as a merge of it alone would, and lands all that it can as one stack
// (stack.go), whose top is checked (bisect.go).
func (b batchMerge) mergeTogether(ctx context.Context, req task.MergeRequest) ([]task.Landed, error) {
	order, entries := b.order(false), map[string]task.Landed{}
	var ready []string
	for _, t := range order {
		entry := task.Landed{TaskID: t.ID, Name: t.Name}
		if problem := b.unready(t); problem != nil {
			entry = refuseMember(entry, problem)
		} else if reply := b.landedEarlier(ctx, b.job, t.ID); reply != nil {
			entry = b.addReply(ctx, req, entry, reply)
		} else {
			ready = append(ready, t.ID)
		}
		entries[t.ID] = entry
	}
	conclude := func(m *merge, err error) {
		id := m.task().ID
		reply, err := b.conclude(ctx, m, err)
		if errors.Is(err, context.Canceled) {
			err = task.Refuse(task.RefusedFailed, "the merge was cancelled")
		}
		if err != nil {
			entries[id] = refuseMember(entries[id], task.AsProblem(err))
			return
		}
		entry := b.addReply(ctx, req, entries[id], reply)
		if reply.Refused == task.RefusedVerifyFailed {
			entry.Verify = reply.Verify
		}
		entries[id] = entry
	}

	s, err := b.landStack(ctx, req, ready, conclude)
	if err != nil {
		return nil, err
	}
	for _, l := range s.all {
		conclude(l.merge, l.err)
	}
	if earlier := b.job.repeats; earlier != nil && earlier.reply != nil && earlier.reply.ChecksRun != nil {
		s.checksRun += *earlier.reply.ChecksRun
	}
	b.reply.ChecksRun, b.reply.Warnings = &s.checksRun, append(b.reply.Warnings, s.warnings...)
	var tasks []task.Landed
	for _, t := range order {
		tasks = append(tasks, entries[t.ID])
	}
	return tasks, nil
}

// landStack does all that needs the tasks' locks. It gives refused the tasks whose work cannot be selected, before
// anything lands. Each of the others is in the stack, with its outcome.
func (b batchMerge) landStack(
	ctx context.Context, req task.MergeRequest, ids []string, refused func(*merge, error),
) (*stack, error) {
	locked, unlock, err := b.Finder.LockAll(ctx, ids)
	if err != nil {
		return nil, err
	}
	defer unlock()
	s := &stack{}
	for _, t := range locked {
		m := b.newMerge(t, b.requestFor(t, req), b.job)
		if err := m.begin(ctx); err != nil {
			refused(m, err)
		} else if err := s.add(m); err != nil {
			return nil, err
		}
	}
	s.land(ctx)
	return s, nil
}
