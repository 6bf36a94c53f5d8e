// Package cleanup frees what tasks hold: it discards and restores them, removes the worktrees of
// finished ones, and deletes those that have expired. Work is pinned before its folder goes, and
// pending work never expires.
//
// It may import lookup, supervisor, workspace and all that is below those.
package cleanup

import (
	"cmp"
	"context"
	"errors"
	"time"

	"github.com/coppice/coppice/runner/internal/lookup"
	"github.com/coppice/coppice/runner/internal/state"
	"github.com/coppice/coppice/runner/internal/store"
	"github.com/coppice/coppice/runner/internal/supervisor"
)

// A Cleaner acts on the tasks of one store.
type Cleaner struct {
	Store  *store.Store
	Finder *lookup.Finder
}

// lockIfIdle does not wait for a merge, whose check may take long.
func (c Cleaner) lockIfIdle(ctx context.Context, id string) (_ *state.Task, unlock func(), err error) {
	brief, stop := context.WithTimeoutCause(ctx, time.Second, errors.New("it is being merged, or is otherwise in use"))
	defer stop()
	t, unlock, err := supervisor.Lock(brief, c.Store, id)
	if err != nil {
		return nil, nil, cmp.Or(context.Cause(brief), err)
	}
	return t, unlock, nil
}
