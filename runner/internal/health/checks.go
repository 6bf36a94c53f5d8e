package health

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/coppice/coppice/runner/internal/confine"
	"github.com/coppice/coppice/runner/internal/notify"
	"github.com/coppice/coppice/runner/internal/queue"
	"github.com/coppice/coppice/runner/internal/state"
	"github.com/coppice/coppice/runner/internal/store"
	"github.com/coppice/coppice/runner/internal/wake"
	"github.com/coppice/coppice/runner/task"
	"github.com/coppice/coppice/runner/text"
	"github.com/coppice/coppice/worktree"
)

func checkGit(ctx context.Context) task.Check {
	version, err := worktree.GitVersion(ctx)
	if err != nil {
		return failed("git", err.Error(), "install git 2.38 or newer, and put it on PATH")
	}
	return fine("git", "%s", version)
}

func checkState(s *store.Store) task.Check {
	if err := s.Probe(); err != nil {
		return failed("state", err.Error(),
			"set COPPICE_HOME to a folder that you can write, on a local disk, or make this one writable")
	}
	return fine("state", "%s", s.Config.Home)
}

func checkDisk(s *store.Store, h *task.Health) task.Check {
	const gib = 1 << 30
	free, err := freeBytes(s.Config.Home)
	if err != nil {
		return warning("disk", err.Error(), "look at the disk that COPPICE_HOME is on")
	}
	h.DiskFreeBytes = free
	return warnIf(free < gib, fine("disk", "%.1f GiB free", float64(free)/gib),
		"run coppice gc in each repository, or set COPPICE_HOME to a larger disk")
}

func checkConfinement() task.Check {
	if err := confine.Check(); err != nil {
		return warning("confine", "not available: "+err.Error(), "use Linux 6.2 or newer; "+
			"until then no task can be confined, and only an agent's own rules keep a task read-only")
	}
	return fine("confine", "available")
}

func checkWatches() task.Check {
	if err := wake.Check(os.TempDir()); err != nil {
		return warning("watches", "waits will poll: "+err.Error(),
			"raise fs.inotify.max_user_instances and max_user_watches with sysctl")
	}
	if limit, err := os.ReadFile("/proc/sys/fs/inotify/max_user_watches"); err == nil {
		return fine("watches", "working, up to %s", strings.TrimSpace(string(limit)))
	}
	return fine("watches", "working")
}

func checkQueue(s *store.Store, h *task.Health) task.Check {
	entries, _ := s.Queue.Entries()
	running, err := s.Queue.Admitted(s.Config.MaxParallel)
	q := task.Queue{Running: len(running), Waiting: max(0, len(entries)-len(running)), MaxParallel: s.Config.MaxParallel}
	h.Queue = q
	if err != nil {
		return failed("queue", err.Error(), "make "+s.Queue.Dir+" a folder that you can read")
	}
	check := fine("queue", "%d running, %d waiting, %d at once", q.Running, q.Waiting, q.MaxParallel)
	return warnIf(q.Waiting > queue.MaxWaiting/2, check, "raise COPPICE_MAX_PARALLEL, or cancel some")
}

// checkRecords also puts back whatever the index and the aliases have lost.
func checkRecords(ctx context.Context, s *store.Store, readable int, unreadable []string, err error) task.Check {
	if err != nil {
		return failed("tasks", err.Error(), "make the folder records under COPPICE_HOME readable")
	}
	mendErr := errors.Join(s.CompactIndex(ctx), s.MendAliases())
	switch {
	case len(unreadable) > 0:
		return warning("tasks", "unreadable: "+text.Some(unreadable),
			"the list of all tasks says why, and where their work is")
	case mendErr != nil:
		return warning("tasks", "the index or the names cannot be mended: "+text.Line(mendErr.Error(), 300),
			"delete index and aliases under COPPICE_HOME, which are built again from the records")
	}
	return fine("tasks", "%d on record", readable)
}

// checkWorktrees warns of worktrees that have been unused for a day, and of work whose repository has gone.
func checkWorktrees(s *store.Store, records []*state.Task) task.Check {
	var present int
	var stale, missingRepos []string
	for _, r := range records {
		if r.Worktree == nil {
			continue
		}
		if r.Review() == task.Pending && store.CheckRepo(r) != nil {
			missingRepos = append(missingRepos, r.Repo.CommonDir)
		}
		if _, err := os.Lstat(r.Worktree.Path); err != nil {
			continue
		}
		present++
		if saved, _ := s.LastSaved(r.ID); r.Finished() && time.Since(saved) > 24*time.Hour {
			stale = append(stale, r.Label())
		}
	}
	check := fine("worktrees", "%d on disk", present)
	if len(stale) > 0 {
		check = warning(check.Name, check.Detail+"; unused for a day: "+text.Some(stale),
			"coppice gc in their repositories frees them, and keeps their work")
	}
	if len(missingRepos) > 0 {
		slices.Sort(missingRepos)
		gone := "; pending work belongs to repositories that have gone: " + text.Some(slices.Compact(missingRepos))
		check = warning(check.Name, check.Detail+gone,
			"the work is safe in the state folder: move each back, or clone it again in the same place; "+
				"the list of all tasks names them")
	}
	return check
}

func checkOutbox(s *store.Store) task.Check {
	waiting := notify.Waiting(s)
	check := fine("webhooks", "%d configured, %d events waiting", len(s.Config.Webhooks), waiting)
	return warnIf(waiting > 0, check, "if they stay, see why in "+filepath.Join(s.Config.Home, "webhooks.log"))
}
