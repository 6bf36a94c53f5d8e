package workspace

import (
	"slices"

	"github.com/coppice/coppice/runner/internal/config"
	"github.com/coppice/coppice/runner/internal/state"
	"github.com/coppice/coppice/worktree"
)

// A confinement is what other tasks add to a task's own, when its check worktree has their files too.
type confinement struct {
	// writable is nil for no limit.
	writable    []string
	wasConfined bool
}

// SharedWith returns the workspace whose check worktree is also held to the confinement of each of the tasks.
func (w Workspace) SharedWith(tasks []*state.Task) Workspace {
	w.others = confinement{}
	for _, t := range tasks {
		w.others.writable = commonPlaces(w.others.writable, t.Rules().Writable)
		w.others.wasConfined = w.others.wasConfined || t.WasConfined()
	}
	return w
}

// writable returns what setup, checks and teardown in a checkout may write besides it, or nil for no limit.
func (w Workspace) writable(checkout worktree.Repo) []string {
	if w.isOwn(checkout) {
		return w.Task().Rules().Writable
	}
	return commonPlaces(w.Task().Rules().Writable, w.others.writable)
}

// commonPlaces returns what two lists of places both allow. A nil list allows everything.
func commonPlaces(a, b []string) []string {
	switch {
	case a == nil:
		return b
	case b == nil:
		return a
	}
	common := []string{}
	for _, place := range slices.Concat(a, b) {
		holdsPlace := func(dir string) bool {
			_, holds := config.Within(dir, place)
			return holds
		}
		if slices.ContainsFunc(a, holdsPlace) && slices.ContainsFunc(b, holdsPlace) && !slices.Contains(common, place) {
			common = append(common, place)
		}
	}
	return common
}
