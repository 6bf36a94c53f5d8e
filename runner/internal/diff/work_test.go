//go:build unix

package diff

import (
	"context"
	"testing"

	"github.com/coppice/coppice/runner/internal/state"
	"github.com/coppice/coppice/runner/internal/store"
	"github.com/coppice/coppice/worktree/worktreetest"
)

func TestMain(m *testing.M) { worktreetest.Main(m) }

func TestAFailedComparisonIsNotRememberedAsNoChange(t *testing.T) {
	repo := worktreetest.New(t, worktreetest.Simple)
	before := worktreetest.Must(repo.PointAt(t.Context(), "HEAD"))
	worktreetest.Sh(t, repo.Root, "git mv src/a.txt moved; git commit -qm move")
	after := worktreetest.Must(repo.PointAt(t.Context(), "HEAD"))
	work := Differ{Store: &store.Store{}}.work(&state.Task{Repo: &repo, Turns: []*state.Turn{{}}}, before.Tree, after.Tree)

	cancelled, cancel := context.WithCancel(t.Context())
	cancel()
	if _, err := work.changes(cancelled, work.pending()); err == nil {
		t.Fatal("a cancelled comparison succeeded")
	}
	worktreetest.Same(t, "the next look finds the file", work.Touches(t.Context(), "moved"), true)
}
