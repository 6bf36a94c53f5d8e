package submit

import (
	"cmp"
	"context"
	"log/slog"
	"slices"

	"github.com/coppice/coppice/runner/internal/backend"
	"github.com/coppice/coppice/runner/internal/owncode"
	"github.com/coppice/coppice/runner/internal/workspace"
	"github.com/coppice/coppice/runner/task"
)

// forkTask drafts a new task that starts from a turn of another. It locks the source, so that its work cannot
// expire before the fork has it too.
func (s *submission) forkTask(ctx context.Context) (unlock func(), err error) {
	if s.source, unlock, err = s.Finder.Lock(ctx, s.req.ForkTask, ""); err != nil {
		return nil, task.About("task_id", err)
	}
	if err := s.draftFork(ctx); err != nil {
		unlock()
		return nil, err
	}
	return unlock, nil
}

func (s *submission) draftFork(ctx context.Context) error {
	source, lastEnded := s.source, len(s.source.Turns)
	if source.Worktree == nil {
		return task.Invalid("task_id", "%s ran in place, where its work is mixed with yours; start a new task in a "+
			"worktree, which takes the checkout's files as they are", source.Label())
	}
	asItIs := s.req.FromTurn == nil && source.Finished()
	if !source.Finished() {
		lastEnded--
	}
	if s.req.FromTurn == nil && lastEnded == 0 {
		return workspace.StillRunning(source, ", and none of its turns has ended").Give("from_turn", "0", "to fork its start")
	}
	s.fromTurn, s.earlier = *cmp.Or(s.req.FromTurn, &lastEnded), source.Turns
	s.req.FromTurn = nil // the new task has no turn to go back to
	if err := checkTurn(source, s.fromTurn); err != nil {
		return err
	}
	space := workspace.Of(s.store, source)
	at, err := space.PlanFork(ctx, s.fromTurn, asItIs)
	if err != nil {
		return err
	}
	source = space.Task()
	if at.Capture.IgnoredOutput {
		s.warn("the fork lacks what git does not hold of the work of %s, such as its ignored files", source.Label())
	}
	if err := s.draftTask(source.Cwd); err != nil {
		return err
	}
	t := s.task
	t.Repo, t.Subdir = source.Repo, source.Subdir
	t.Worktree, s.turn.Lineage.Source = source.Fork(s.fromTurn, at, s.store.WorktreePath(*t.Repo, t.ID))
	s.forkPoint = t.Source().Point
	history := backend.FitEarlier(s.store.History(source, s.fromTurn), maxPrompt)
	for i := range history {
		history[i] = s.fromSource(history[i])
	}
	s.orders.Earlier, s.sourceHistory = history, slices.Clone(history)
	return nil
}

// fromSource replaces the path of the source's worktree with the fork's.
func (s *submission) fromSource(words string) string {
	return owncode.Move{From: []string{s.source.Worktree.Path}, To: s.task.Worktree.Path, State: s.config.Home}.Text(words)
}

// startFork is start for a fork. Its pins last only once its record exists, and a failure must come before that.
func (s *submission) startFork(ctx context.Context) error {
	space := workspace.Of(s.store, s.task)
	if err := space.PinInherited(ctx); err != nil {
		return err
	}
	if err := start(ctx, nil, s); err != nil {
		return err
	}
	if err := space.PinInherited(context.WithoutCancel(ctx)); err != nil {
		slog.Warn("cannot save a fork's history again", "task", s.task.ID, "error", err)
	}
	return nil
}
