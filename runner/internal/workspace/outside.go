package workspace

import (
	"context"
	"slices"
	"strings"
	"time"

	"github.com/coppice/coppice/runner/internal/landing"
	"github.com/coppice/coppice/runner/internal/store"
	"github.com/coppice/coppice/runner/task"
	"github.com/coppice/coppice/runner/text"
	"github.com/coppice/coppice/worktree"
	"github.com/coppice/coppice/worktree/snapshot"
)

// An OutsideMonitor tells what changes outside a task's worktree while its agent runs.
type OutsideMonitor struct {
	w       Workspace
	monitor *snapshot.OutsideMonitor
	began   time.Time
}

// MonitorOutside notes how things stand outside the worktree. A look at the checkout that began after seenAfter
// will do for that. The monitor must be closed.
func (w Workspace) MonitorOutside(ctx context.Context, seenAfter time.Time) (*OutsideMonitor, error) {
	unlock, err := landing.LockToRead(ctx, w.store, w.repo)
	if err != nil {
		return nil, err
	}
	defer unlock()
	o := &OutsideMonitor{w: w, began: time.Now()}
	if o.monitor, err = snapshot.StartMonitor(ctx, w.repo, w.store.Dir(w.Task().ID), seenAfter); err != nil {
		return nil, err
	}
	return o, nil
}

// Close frees the monitor's scratch files.
func (o *OutsideMonitor) Close() { o.monitor.Close() }

// Changes returns what has changed, other than by Coppice; nil if nothing has.
func (o *OutsideMonitor) Changes(ctx context.Context) (*task.OutsideChanges, error) {
	w := o.w
	unlock, err := landing.LockToRead(ctx, w.store, w.repo)
	if err != nil {
		return nil, err
	}
	defer unlock()
	changed, err := o.monitor.Changes(ctx)
	if err != nil {
		return nil, err
	}
	notices, err := w.store.Notices(w.Task())
	if err != nil {
		return nil, err
	}
	landings := slices.DeleteFunc(notices, func(n store.Notice) bool { return n.Landing == nil || n.At.Before(o.began) })
	files, err := o.unexplainedFiles(ctx, changed.Files, landings)
	if err != nil {
		return nil, err
	}
	refs := []string{}
	for _, ref := range changed.Refs {
		if !o.explains(ref, landings) {
			refs = append(refs, ref.Name)
		}
	}
	if len(files)+len(refs)+len(changed.Config) == 0 && !changed.Stash {
		return nil, nil
	}
	return &task.OutsideChanges{
		Files: text.Paths(files), FilesCount: len(files), Stash: changed.Stash,
		Refs: text.Fit(refs, 4000), Config: text.Fit(text.List(changed.Config), 4000),
	}, nil
}

// unexplainedFiles leaves out the files that are as a landing left them.
func (o *OutsideMonitor) unexplainedFiles(
	ctx context.Context, changed []snapshot.ChangedFile, landings []store.Notice,
) (files []string, err error) {
	type write struct {
		at      time.Time
		deleted bool
	}
	written := map[string]write{}
	for _, n := range landings {
		if n.Landing.Checkout.Root != o.w.repo.Root {
			continue
		}
		changes, err := o.w.repo.Changes(ctx, n.Landing.From.Tree, n.Landing.To.Tree)
		if err != nil {
			return nil, err
		}
		for _, c := range changes {
			written[c.Path] = write{n.At, c.Status == 'D'}
		}
	}
	for _, file := range changed {
		last, landed := written[file.Path]
		explained := landed && file.Changed.IsZero() == last.deleted && !file.Changed.After(last.at)
		if !explained && !o.w.isStateFile(file.Path) {
			files = append(files, file.Path)
		}
	}
	return files, nil
}

// explains reports whether a ref is a task's branch, or was moved by landings alone.
func (o *OutsideMonitor) explains(ref snapshot.ChangedRef, landings []store.Notice) bool {
	s, own := o.w.store, o.w.Task()
	branch, isBranch := strings.CutPrefix(ref.Name, "refs/heads/")
	if !isBranch {
		return false
	}
	expected := worktree.CommitID(ref.Was)
	for _, n := range landings {
		if n.Landing.Target == branch && n.Landing.From.Commit == expected {
			expected = n.Landing.To.Commit
		}
	}
	if expected == worktree.CommitID(ref.Now) {
		return true
	}
	id, _ := s.Aliased(store.BranchAlias(own.Project(), branch))
	owner, err := s.Get(id)
	if err != nil {
		return false
	}
	saved, _ := s.LastSaved(id)
	return !owner.Finished() || saved.After(o.began)
}
