package workspace

import (
	"cmp"
	"context"
	"path/filepath"
	"slices"
	"strings"

	"github.com/coppice/coppice/audit"
	"github.com/coppice/coppice/runner/internal/config"
	"github.com/coppice/coppice/runner/internal/project"
	"github.com/coppice/coppice/runner/internal/store"
	"github.com/coppice/coppice/runner/task"
	"github.com/coppice/coppice/runner/text"
	"github.com/coppice/coppice/worktree"
	"github.com/coppice/coppice/worktree/snapshot"
)

// Findings is an audit in full.
type Findings struct {
	snapshot.Snapshot
	Touched []string
	// Violations is nil where no scope applies, unless the repository's settings were changed.
	Violations []string
	// Patterns describes the scope.
	Patterns []string
	// Doubts say why Touched may have more than the agent's own changes.
	Doubts []string
}

// Audit compares a snapshot with a tree, under the task's scope.
func (w Workspace) Audit(ctx context.Context, baseTree worktree.TreeID, snap snapshot.Snapshot) (Findings, error) {
	touched, err := Touched(ctx, w.repo, baseTree, snap.Tree)
	if err != nil {
		return Findings{}, err
	}
	f := Findings{Snapshot: snap, Touched: sortedUnion(touched, snap.OutsideTree)}
	if w.worktree() == nil {
		f.Touched = slices.DeleteFunc(f.Touched, w.isStateFile)
		f.Ignored = slices.DeleteFunc(slices.Clone(f.Ignored), w.isStateFile)
	}
	p, _ := w.project() // faulty settings still say where the checkout is, and a merge refuses them
	scope, patterns, err := w.scope(p)
	if err != nil {
		return f, err
	}
	if f.Patterns = patterns; scope.Limited() {
		f.Violations = scope.Violations(f.Touched)
	}
	settings := p.SettingsAmong(f.Touched)
	if w.worktree() == nil { // here even an ignored file takes effect
		isFolder := func(path string) bool { return strings.HasSuffix(path, "/") }
		settings = append(settings, slices.DeleteFunc(p.SettingsAmong(f.Ignored), isFolder)...)
	}
	if len(settings) > 0 {
		const always = project.ConfigName + " and " + project.IncludeName + " are always protected"
		f.Violations, f.Patterns = sortedUnion(f.Violations, settings), append([]string{always}, patterns...)
	}
	return f, nil
}

// CheckReadable refuses a snapshot of the worktree that may lack some of the work.
func (w Workspace) CheckReadable(found snapshot.Snapshot) error {
	if len(found.ReadErrors) == 0 {
		return nil
	}
	what := cmp.Or(text.Some(found.Unreadable), found.ReadErrors[0])
	return task.Refuse(task.RefusedUnreadable, "some of the work of %s cannot be read: %s", w.Task().Label(), what).
		At(found.Unreadable).Advise("make it readable in " + w.Checkout().Root)
}

// scope takes in what the repository protects now, and what it did when the turn began, since an
// agent that runs in place can edit the list.
func (w Workspace) scope(p project.Project) (scope audit.Scope, patterns []string, err error) {
	rules := w.Task().Rules()
	if scope, err = audit.ParseScope(w.Task().Subdir, rules.Scope); err != nil {
		return scope, nil, err
	}
	if _, err := scope.Without(p.Protect); err == nil {
		rules.Protect = sortedUnion(rules.Protect, p.Protect)
	}
	patterns = slices.Clone(rules.Scope)
	for _, pattern := range rules.Protect {
		patterns = append(patterns, "protect "+pattern)
	}
	scope, err = scope.Without(rules.Protect)
	return scope, patterns, err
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
func Touched(ctx context.Context, repo worktree.Repo, from, to worktree.TreeID) ([]string, error) {
	if from == to {
		return nil, nil
	}
	const sha1Digits = 40
	if len(from) != sha1Digits {
		return repo.ChangedPaths(ctx, from, to) // go-git cannot read SHA-256
	}
	objects := repo.Reader(ctx)
	defer objects.Close()
	return audit.Touched(objects, string(from), string(to))
}

// Report cuts the findings down to what a stored result holds.
func (f Findings) Report() *task.Audit {
	report := &task.Audit{
		FilesTouched: text.Paths(f.Touched), FilesTouchedCount: len(f.Touched),
		IgnoredTouched: text.Paths(f.Ignored), IgnoredTouchedCount: len(f.Ignored),
		Revision: string(f.Tree),
	}
	if f.Violations != nil {
		report.ScopeViolations, report.ScopeViolationsCount = text.Paths(f.Violations), new(len(f.Violations))
	}
	return report
}
