package submit

import (
	"context"

	"github.com/coppice/coppice/runner/internal/backend/registry"
	"github.com/coppice/coppice/runner/internal/batch"
	"github.com/coppice/coppice/runner/internal/state"
	"github.com/coppice/coppice/runner/internal/store"
	"github.com/coppice/coppice/runner/task"
	"github.com/coppice/coppice/worktree"
)

// Batch starts every task of a plan, or none. For a dry run it returns tasks that
// exist nowhere.
func (sub *Submitter) Batch(ctx context.Context, req task.BatchRequest) (batch.Members, error) {
	items, err := batch.Order(req)
	if err != nil {
		return nil, err
	}
	var all []*submission
	var members batch.Members
	var ids []string
	chooser := &registry.Chooser{}
	for i, item := range items {
		if err := ctx.Err(); err != nil {
			return nil, err
		}
		s := sub.newSubmission(item.Request)
		s.label, s.chooser = item.Label, chooser
		if i > 0 {
			s.batchRepo = all[0].task.Repo
		}
		if _, err := s.open(ctx); err != nil { // a new task has no lock to release
			return nil, task.Within(s.label, err)
		}
		if _, err := s.plan(ctx); err != nil {
			return nil, task.Within(s.label, err)
		}
		items[i].Request.EditScope = s.turn.Settings.EditScope
		all, members, ids = append(all, s), append(members, s.task), append(ids, s.task.ID)
	}
	first, b := all[0], store.NewBatch(ids)
	if !req.AllowOverlap {
		if err := batch.CheckScopes(ctx, items, first.task.Repo.Root, first.task.Subdir); err != nil {
			return nil, err
		}
	}
	if err := first.chooseBase(ctx); err != nil {
		return nil, err
	}
	for i, s := range all {
		wt := *first.task.Worktree
		wt.Path = s.task.Worktree.Path
		s.task.Worktree = &wt
		s.task.Batch = &state.Membership{
			ID: b.ID, Size: len(all), Concurrency: req.Concurrency,
			AttemptOf: items[i].AttemptOf, StopOnError: req.StopOnError,
		}
		for _, earlier := range items[i].After {
			s.after = append(s.after, all[earlier])
			s.task.Batch.DependsOn = append(s.task.Batch.DependsOn, ids[earlier])
		}
		if req.DryRun {
			if err := s.checkClaims(); err != nil {
				return nil, task.Within(s.label, err)
			}
		}
	}
	if req.DryRun {
		return members, nil
	}
	return members, start(ctx, &b, all...)
}

// openRepo asks git only for the first task of a plan, since all have one folder.
func (s *submission) openRepo(ctx context.Context, cwd string) (worktree.Repo, error) {
	if s.batchRepo != nil {
		return *s.batchRepo, nil
	}
	return worktree.Open(ctx, cwd, s.config.Home)
}
