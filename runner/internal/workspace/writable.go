package workspace

import (
	"slices"

	"github.com/coppice/coppice/runner/internal/config"
	"github.com/coppice/coppice/runner/internal/state"
)

// SharedWith returns the workspace for setup and checks that also run the files of other tasks.
func (w Workspace) SharedWith(tasks []*state.Task) Workspace {
	w.sharers = tasks
	return w
}

// writable returns what setup and checks may write besides their checkout, or nil for no limit.
func (w Workspace) writable() []string {
	places := w.Task().Rules().Writable
	for _, other := range w.sharers {
		places = commonPlaces(places, other.Rules().Writable)
	}
	return places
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
