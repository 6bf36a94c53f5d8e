package submit

import (
	"cmp"
	"context"
	"fmt"

	"github.com/coppice/coppice/runner/internal/backend/registry"
	"github.com/coppice/coppice/runner/internal/batch"
	"github.com/coppice/coppice/runner/internal/lookup"
	"github.com/coppice/coppice/runner/internal/store"
	"github.com/coppice/coppice/runner/internal/workspace"
	"github.com/coppice/coppice/runner/task"
)

// Batch starts every task of a plan, or none. For a dry run it returns records that
// exist nowhere.
func Batch(ctx context.Context, finder *lookup.Finder, camera *workspace.Camera, req task.BatchRequest) (batch.Members, error) {
	items, err := batch.Order(req)
	if err != nil {
		return nil, err
	}
	var all []*submission
	var members batch.Members
	var ids []string
	chooser := &registry.Chooser{}
	for i, item := range items {
		s := newSubmission(finder, camera, item.Request)
		s.label, s.chooser = item.Label, chooser
		if _, err = s.open(ctx); err == nil {
			_, err = s.plan(ctx)
		}
		if err != nil {
			return nil, s.blame(err)
		}
		items[i].Request.EditScope = s.turn.Settings.EditScope
		all, members, ids = append(all, s), append(members, s.record), append(ids, s.record.ID)
	}
	first, b := all[0], store.NewBatch(ids)
	if !req.AllowOverlap {
		if err := batch.CheckScopes(items, first.record.Repo.Root, first.record.Subdir); err != nil {
			return nil, err
		}
	}
	if err := first.chooseBase(ctx); err != nil {
		return nil, err
	}
	for i, s := range all {
		wt := *first.record.Worktree
		wt.Path = s.record.Worktree.Path
		s.record.Worktree = &wt
		s.record.Batch = &store.Membership{ID: b.ID, Size: len(all), Concurrency: req.Concurrency, AttemptOf: items[i].AttemptOf, StopOnError: req.StopOnError}
		for _, earlier := range items[i].After {
			s.after = append(s.after, all[earlier])
			s.record.Batch.DependsOn = append(s.record.Batch.DependsOn, ids[earlier])
		}
		s.turn.Status = task.Queued
		if req.DryRun {
			err = cmp.Or(err, s.blame(s.checkClaims()))
		}
	}
	if req.DryRun {
		return members, err
	}
	return members, start(ctx, &b, all...)
}

// blame says which task of a plan an error is about.
func (s *submission) blame(err error) error {
	if err == nil || s.label == "" {
		return err
	}
	return fmt.Errorf("%s: %w", s.label, err)
}
