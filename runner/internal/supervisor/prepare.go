package supervisor

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"math/rand/v2"
	"net"
	"strconv"
	"sync"
	"time"

	"github.com/coppice/coppice/runner/internal/project"
	"github.com/coppice/coppice/runner/internal/state"
	"github.com/coppice/coppice/runner/internal/store"
	"github.com/coppice/coppice/runner/internal/workspace"
	"github.com/coppice/coppice/runner/task"
	"github.com/coppice/coppice/runner/text"
)

// prepare takes a turn from the queue to the point where its agent can start.
func (r *run) prepare(ctx context.Context) error {
	t := r.task()
	// git gc could take a base that is in no ref, or whose branch is deleted while the turn waits.
	if t.Worktree != nil && (t.Turn().Phase == state.Queued || t.Worktree.BaseIsUncommitted()) {
		if err := r.space.Pin(context.WithoutCancel(ctx)); err != nil {
			return err
		}
	}
	// The start's look at the checkout is the baseline of outside_changes too, unless the turn has had to wait.
	seenAfter := t.Turn().Submitted
	if err := r.awaitSlot(ctx); err != nil {
		return err
	}
	if t.Batch != nil && !t.Worktree.BaseFinal {
		if err := r.takeInDependencies(ctx); err != nil {
			return err
		}
	}
	if t.Turn().Phase == state.Queued {
		seenAfter = time.Now()
	}
	port := r.choosePort(ctx)
	err := r.update(func(t *state.Task) error {
		if t.Port = port; t.Turn().Phase == state.Queued {
			return t.Prepare(time.Now())
		}
		return nil
	})
	if err != nil {
		return err
	}
	slog.Info("turn started", "task", t.ID, "turn", len(t.Turns))
	if err := r.goBack(ctx); err != nil {
		return err
	}
	if err := r.openFolder(ctx, seenAfter); err != nil {
		return err
	}
	if t.Turn().Sync {
		if err := r.sync(ctx); err != nil {
			return fmt.Errorf("sync: %w", err)
		}
	}
	r.later((*state.Task).Run)
	return nil
}

// openFolder readies the folder, and notes all that the audit will compare with.
func (r *run) openFolder(ctx context.Context, seenAfter time.Time) error {
	t := r.task()
	if t.Repo == nil {
		return r.space.SaveCopiesOutsideGit(ctx)
	}
	if t.Worktree == nil {
		if err := r.announceInCheckout(); err != nil {
			return err
		}
		return r.space.OpenTurn(ctx)
	}
	var monitorErr error
	var monitoring sync.WaitGroup
	monitor := func(seenAfter time.Time) {
		if r.outside == nil { // a follow-on turn keeps the first one's
			r.outside, monitorErr = r.space.MonitorOutside(ctx, seenAfter)
		}
	}
	setsUp := t.Worktree.HasSetup || len(t.Turns) > 1 && r.setupDue()
	if !setsUp {
		monitoring.Go(func() { monitor(seenAfter) })
	}
	err := r.space.OpenTurn(ctx)
	monitoring.Wait()
	if err != nil {
		return err
	}
	if setsUp {
		monitor(time.Now()) // only now, since setup may install hooks or set config
	}
	if monitorErr != nil || !t.Turn().ReadOnly || len(t.Turns) == 1 {
		return monitorErr
	}
	found, err := r.space.Peek(ctx)
	r.outsideDigest = found.OutsideDigest
	return err
}

func (r *run) setupDue() bool {
	p, err := project.Load(r.store, *r.task().Repo)
	return err == nil && r.space.SetupDue(p)
}

// announceInCheckout tells this run and the others in its checkout about each other. Each is
// recorded as running before it looks, so at least one of any two sees the other.
func (r *run) announceInCheckout() error {
	t := r.task()
	running, err := r.store.Queue.Admitted(r.store.Config.MaxParallel)
	for other := range r.store.InCheckout(t.Repo.Root, running) {
		if other.ID != t.ID && other.Turn().Status() == task.Running {
			err = errors.Join(err,
				r.store.PostNotice(other, store.Notice{Task: t.ID}), r.store.PostNotice(t, store.Notice{Task: other.ID}))
		}
	}
	return err
}

// sync brings the target into the worktree, and tells the agent of it.
func (r *run) sync(ctx context.Context) error {
	conflicts, err := r.space.Sync(ctx)
	if err != nil {
		return err
	}
	wt := r.task().Worktree
	synced := "synced with " + cmp.Or(wt.Target, "the target")
	r.briefing += "\nThe target's latest changes have been merged into your worktree"
	if len(conflicts) == 0 {
		r.log.Say(synced + " · no conflict")
		r.briefing += ", with no conflict."
		return nil
	}
	r.log.Say(synced + " · conflicts in " + text.Some(conflicts))
	r.briefing += fmt.Sprintf(". Resolve the conflicts in these files, which are named from the repository's root: %s\n"+
		"Between the markers your side comes first and the target's second. Keep what both meant, and leave no marker.",
		text.JSON(text.Paths(conflicts)))
	if unmarked := workspace.ConflictPaths(wt.Synced.Conflicts); len(unmarked) > 0 {
		r.warn("these conflicted without markers, and stop a merge for as long as they are unchanged: " + text.Some(unmarked))
		r.briefing += fmt.Sprintf("\nThese have no markers: %s. A file that one side deleted is back, and any other is "+
			"yours, with the target's in HEAD. If one should stay as it is, say so.", text.JSON(text.Paths(unmarked)))
	}
	return nil
}

// choosePort returns a port that nothing listens on and no other running task was given. It
// keeps the last turn's if it can, since setup may have written that into a file.
func (r *run) choosePort(ctx context.Context) int {
	port, taken := r.task().Port, map[int]bool{0: true}
	admitted, _ := r.store.Queue.Admitted(r.store.Config.MaxParallel)
	for _, entry := range admitted {
		if other, err := r.store.Get(entry.Task); err == nil && other.ID != r.task().ID {
			taken[other.Port] = true
		}
	}
	for tries := 0; tries < 100 && (taken[port] || !isFree(ctx, port)); tries++ {
		port = 20_000 + rand.IntN(10_000) // below the ports that the system gives to outgoing connections
	}
	return port
}

func isFree(ctx context.Context, port int) bool {
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", "127.0.0.1:"+strconv.Itoa(port))
	return err == nil && listener.Close() == nil
}
