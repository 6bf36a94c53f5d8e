package workspace

import (
	"context"
	"slices"
	"strings"
	"time"

	"github.com/coppice/coppice/runner/internal/landing"
	"github.com/coppice/coppice/runner/internal/store"
	"github.com/coppice/coppice/runner/internal/text"
	"github.com/coppice/coppice/runner/task"
	"github.com/coppice/coppice/worktree"
	"github.com/coppice/coppice/worktree/snapshot"
)

// A Lookout tells what changes outside a task's worktree while its agent runs.
type Lookout struct {
	w      Workspace
	survey *snapshot.OutsideMonitor
	began  time.Time
}

// Lookout begins to look. It must be closed.
func (w Workspace) Lookout(ctx context.Context) (*Lookout, error) {
	unlock, err := landing.LockToRead(ctx, w.store, w.repo)
	if err != nil {
		return nil, err
	}
	defer unlock()
	l := &Lookout{w: w, began: time.Now()}
	if l.survey, err = snapshot.StartMonitor(ctx, w.repo, w.store.Dir(w.record.ID)); err != nil {
		return nil, err
	}
	return l, nil
}

// Close frees the lookout's scratch files.
func (l *Lookout) Close() { l.survey.Close() }

// Changes returns what has changed, other than by Coppice; nil if nothing has.
func (l *Lookout) Changes(ctx context.Context) (*task.OutsideChanges, error) {
	w := l.w
	unlock, err := landing.LockToRead(ctx, w.store, w.repo)
	if err != nil {
		return nil, err
	}
	defer unlock()
	drift, err := l.survey.Changes(ctx)
	if err != nil {
		return nil, err
	}
	notices, err := w.store.Notices(w.record)
	if err != nil {
		return nil, err
	}
	landings := slices.DeleteFunc(notices, func(n store.Notice) bool { return n.Landing == nil || n.At.Before(l.began) })
	files, err := l.unexplainedFiles(ctx, drift.Files, landings)
	if err != nil {
		return nil, err
	}
	refs := []string{}
	for _, ref := range drift.Refs {
		if !l.explains(ref, landings) {
			refs = append(refs, ref.Name)
		}
	}
	if len(files)+len(refs)+len(drift.Config) == 0 && !drift.Stash {
		return nil, nil
	}
	return &task.OutsideChanges{
		Files: text.Paths(files), FilesCount: len(files), Refs: text.Fit(refs, 4000), Stash: drift.Stash, Config: text.Fit(text.List(drift.Config), 4000),
	}, nil
}

// unexplainedFiles leaves out the files that are as a landing left them.
func (l *Lookout) unexplainedFiles(ctx context.Context, drifted []snapshot.ChangedFile, landings []store.Notice) (files []string, err error) {
	type write struct {
		at      time.Time
		deleted bool
	}
	written := map[string]write{}
	for _, n := range landings {
		if n.Landing.Checkout.Root != l.w.repo.Root {
			continue
		}
		changes, err := l.w.repo.Changes(ctx, n.Landing.From.Tree, n.Landing.To.Tree)
		if err != nil {
			return nil, err
		}
		for _, c := range changes {
			written[c.Path] = write{n.At, c.Status == 'D'}
		}
	}
	for _, file := range drifted {
		last, landed := written[file.Path]
		explained := landed && file.Changed.IsZero() == last.deleted && !file.Changed.After(last.at)
		if !explained && !l.w.isStateFile(file.Path) {
			files = append(files, file.Path)
		}
	}
	return files, nil
}

// explains reports whether a ref is a task's branch, or was moved by landings alone.
func (l *Lookout) explains(ref snapshot.ChangedRef, landings []store.Notice) bool {
	s, own := l.w.store, l.w.record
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
	if expected == worktree.CommitID(ref.Now) || s.IsWorktree(ref.CheckedOutIn) && ref.CheckedOutIn != own.Worktree.Path {
		return true
	}
	id, _ := s.Aliased(store.BranchAlias(own.Project(), branch))
	owner, err := s.Load(id)
	if err != nil {
		return false
	}
	saved, _ := s.LastSaved(id)
	return !owner.Finished() || saved.After(l.began)
}
