package workspace

import (
	"context"
	"path/filepath"
	"slices"

	"github.com/coppice/coppice/audit"
	"github.com/coppice/coppice/runner/internal/config"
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
}

// Audit compares a snapshot with a tree, under the task's scope.
func (w Workspace) Audit(ctx context.Context, baseTree string, snapshot worktree.Snapshot) (Findings, error) {
	touched, err := Touched(ctx, w.repo, baseTree, snapshot.Tree)
	if err != nil {
		return Findings{}, err
	}
	touched = append(touched, snapshot.Beyond...)
	slices.Sort(touched)
	f := Findings{Snapshot: snapshot, Touched: slices.DeleteFunc(slices.Compact(touched), w.isOwnFile)}
	f.Ignored = slices.DeleteFunc(slices.Clone(f.Ignored), w.isOwnFile)
	scope, err := audit.ParseScope(w.record.Subdir, w.record.Turn().Settings.EditScope)
	if err == nil && scope.Limited() {
		f.Violations = scope.Violations(f.Touched)
	}
	return f, err
}

// isOwnFile spots Coppice's state, for those who keep it inside their checkout.
func (w Workspace) isOwnFile(path string) bool {
	if w.record.Worktree != nil {
		return false
	}
	file, c := filepath.Join(w.repo.Root, filepath.FromSlash(path)), w.store.Config
	_, inHome := config.Within(c.Home, file)
	_, repoInHome := config.Within(c.Home, w.repo.Root)
	_, isTranscript := store.TranscriptID(filepath.Base(file))
	return inHome && !repoInHome || isTranscript && filepath.Dir(file) == c.Transcripts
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
