package submit

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/coppice/coppice/runner/internal/batch"
	"github.com/coppice/coppice/runner/internal/state"
	"github.com/coppice/coppice/runner/internal/store"
	"github.com/coppice/coppice/runner/task"
	"github.com/coppice/coppice/runner/text"
)

// restartTimeout ends a wait for the locks of other tasks, whose holders may be waiting for this one's.
const restartTimeout = 2 * time.Minute

// startWithRestarts starts the turn. If it may mend a batch's task, the tasks that were skipped because of that
// one are queued behind it.
func (s *submission) startWithRestarts(ctx context.Context) error {
	if s.task.Batch == nil || !s.mayMend() {
		return start(ctx, nil, s)
	}
	planning, stop := context.WithTimeout(ctx, restartTimeout)
	defer stop()
	var unlocks []func()
	defer func() {
		for _, unlock := range unlocks {
			unlock()
		}
	}()
	restarts, err := s.planRestarts(planning, &unlocks)
	if err != nil {
		s.warn("no skipped task of its batch starts again: %v", err)
	}
	return start(ctx, nil, append([]*submission{s}, restarts...)...)
}

// mayMend reports whether the task may have succeeded once the turn has ended.
func (s *submission) mayMend() bool {
	if !s.req.NoAgent {
		return !s.turn.ReadOnly
	}
	then := &state.Task{Turns: s.earlier[:s.fromTurn]}
	return s.req.FromTurn != nil && s.fromTurn > 0 && batch.Succeeded(then)
}

// planRestarts locks the tasks that this one holds back, in the batch's order, and plans a turn for each that
// was skipped. The queued ones are locked too, because a supervisor skips its task under that lock: each is either
// found skipped here, or sees the new turn.
func (s *submission) planRestarts(ctx context.Context, unlocks *[]func()) (restarts []*submission, err error) {
	members, err := batch.Load(s.store, s.task.Batch.ID)
	if err != nil || members.Index(s.task.ID) < 0 {
		return nil, err
	}
	var skipped []*state.Task
	for _, held := range members.HeldBackBy(members[members.Index(s.task.ID)]) {
		t, unlock, err := s.Finder.Lock(ctx, held.ID, "")
		if errors.Is(err, store.ErrNotFound) {
			continue
		} else if err != nil {
			return nil, err
		}
		*unlocks = append(*unlocks, unlock)
		if batch.Skipped(t) && t.Review() != task.Discarded {
			skipped = append(skipped, t)
		}
	}
	if len(skipped) == 0 {
		return nil, nil
	}
	if members, err = batch.Load(s.store, s.task.Batch.ID); err != nil {
		return nil, err
	}
	members[members.Index(s.task.ID)] = s.task
	return s.restartAll(ctx, members, skipped), nil
}

// restartAll leaves out the tasks that would only be skipped again or cannot start, and warns of both kinds.
func (s *submission) restartAll(ctx context.Context, members batch.Members, skipped []*state.Task) []*submission {
	var restarts []*submission
	var again, left []string
	var firstObstacle error
	for _, t := range skipped {
		if slices.ContainsFunc(members.Attempts(t), batch.Succeeded) {
			continue
		}
		name := cmp.Or(t.Name, t.ID)
		next, err := s.restart(ctx, members, t)
		if err != nil {
			left, firstObstacle = append(left, name), cmp.Or(firstObstacle, err)
			continue
		}
		for _, earlier := range restarts {
			if slices.Contains(t.Batch.DependsOn, earlier.task.ID) {
				next.after = append(next.after, earlier)
			}
		}
		members[members.Index(t.ID)], restarts, again = t, append(restarts, next), append(again, name)
	}
	if len(again) > 0 {
		s.warn("restarted, to run if this turn succeeds: %s", strings.Join(again, ", "))
	}
	if len(left) > 0 {
		s.warn("still skipped: %s; %s: %v", text.Some(left), left[0], firstObstacle)
	}
	return restarts
}

// restart plans t's skipped turn again. The new turn gets no more permissions than any further turn that this process
// starts.
func (s *submission) restart(ctx context.Context, members batch.Members, t *state.Task) (*submission, error) {
	skipped := t.LastEditTurn()
	prompt := s.store.Prompt(t, slices.Index(t.Turns, skipped)+1)
	if prompt == "" {
		return nil, errors.New("its prompt is no longer in its transcript")
	}
	req := task.Request{ContinueTask: t.ID, Prompt: skipped.Prompt, Exec: skipped.Exec}
	req.AddDirs = skipped.Settings.AddDirs // inherited ones are not checked
	next := s.newSubmission(req)
	next.task, next.chooser, next.after = t, s.chooser, []*submission{s}
	next.turn.RestartedBy, next.turn.OutputSchema = s.task.ID, skipped.OutputSchema
	next.turn.RecipeOutput = skipped.Result.RecipeOutput
	if err := next.continueTask(ctx, "continue_task"); err != nil {
		return nil, err
	}
	if _, err := members.Outlook(t); err != nil {
		return nil, err
	}
	next.orders.Earlier = slices.DeleteFunc(next.orders.Earlier, func(earlier string) bool { return earlier == prompt })
	if _, err := next.plan(ctx); err != nil {
		return nil, err
	}
	next.orders.Prompt = prompt
	if len(skipped.Settings.AllowCommands) > 0 && s.config.DenyAutoApprove {
		next.warn("allow_commands was ignored, because AGY_MCP_DENY_AUTO_APPROVE is set")
	}
	return next, nil
}
