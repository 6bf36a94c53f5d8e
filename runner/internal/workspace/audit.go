package workspace

import (
	"context"
	"path/filepath"
	"slices"

	"github.com/coppice/coppice/audit"
	"github.com/coppice/coppice/runner/internal/config"
	"github.com/coppice/coppice/runner/internal/project"
	"github.com/coppice/coppice/runner/internal/store"
	"github.com/coppice/coppice/runner/internal/text"
	"github.com/coppice/coppice/runner/task"
	"github.com/coppice/coppice/worktree"
)

// Findings is an audit in full.
type Findings struct {
	worktree.Snapshot
	Touched []string
	// Violations is nil where no scope applies.
	Violations []string
	// Patterns describes the scope.
	Patterns []string
}

// Audit compares a snapshot with a tree, under the task's scope.
func (w Workspace) Audit(ctx context.Context, baseTree string, snapshot worktree.Snapshot) (Findings, error) {
	touched, err := Touched(ctx, w.repo, baseTree, snapshot.Tree)
	if err != nil {
		return Findings{}, err
	}
	touched = append(touched, snapshot.Beyond...)
	slices.Sort(touched)
	f := Findings{Snapshot: snapshot, Touched: slices.Compact(touched)}
	if w.record.Worktree == nil {
		f.Touched, f.Ignored = slices.DeleteFunc(f.Touched, w.isStateFile), slices.DeleteFunc(slices.Clone(f.Ignored), w.isStateFile)
	}
	scope, err := w.scope(&f)
	if err == nil && scope.Limited() {
		f.Violations = scope.Violations(f.Touched)
	}
	return f, err
}

// scope takes in what the repository protects now, and what it did when the turn
// began, since an agent that runs in place can edit the list.
func (w Workspace) scope(f *Findings) (audit.Scope, error) {
	turn := w.record.Turn()
	scope, err := audit.ParseScope(w.record.Subdir, turn.Settings.EditScope)
	if err != nil {
		return scope, err
	}
	protect := turn.Protect
	if p, err := project.Load(w.store, w.repo); err == nil {
		protect = slices.Compact(slices.Sorted(slices.Values(slices.Concat(protect, p.Protect))))
	}
	f.Patterns = slices.Clone(turn.Settings.EditScope)
	for _, pattern := range protect {
		f.Patterns = append(f.Patterns, "protect "+pattern)
	}
	return scope.Without(protect)
}

// isStateFile spots Coppice's state, for those who keep it inside their checkout.
func (w Workspace) isStateFile(path string) bool {
	file, c := filepath.Join(w.repo.Root, filepath.FromSlash(path)), w.store.Config
	_, inHome := config.Within(c.Home, file)
	_, repoInHome := config.Within(c.Home, w.repo.Root)
	_, isTranscript := store.TranscriptID(filepath.Base(file))
	return inHome && !repoInHome || file == c.Transcripts || isTranscript && filepath.Dir(file) == c.Transcripts
}

// Touched lists the paths that differ between two trees.
func Touched(ctx context.Context, repo worktree.Repo, from, to string) ([]string, error) {
	if from == to {
		return nil, nil
	}
	if sha1Digits := 40; len(from) != sha1Digits {
		return repo.ChangedPaths(ctx, from, to) // go-git cannot read SHA-256
	}
	objects, done, err := repo.Objects(ctx)
	if err != nil {
		return nil, err
	}
	defer done()
	return audit.Touched(objects, from, to)
}

// Report cuts the findings down to what a result holds.
func (f Findings) Report() *task.Audit {
	report := &task.Audit{
		FilesTouched: text.Paths(f.Touched), FilesTouchedCount: len(f.Touched),
		IgnoredTouched: text.Paths(f.Ignored), IgnoredTouchedCount: len(f.Ignored),
		Revision: f.Tree,
	}
	if f.Violations != nil {
		report.ScopeViolations, report.ScopeViolationsCount = text.Paths(f.Violations), new(len(f.Violations))
	}
	return report
}
