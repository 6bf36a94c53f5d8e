package health

import (
	"cmp"
	"context"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/coppice/coppice/runner/internal/confine"
	"github.com/coppice/coppice/runner/internal/notify"
	"github.com/coppice/coppice/runner/internal/queue"
	"github.com/coppice/coppice/runner/internal/state"
	"github.com/coppice/coppice/runner/internal/store"
	"github.com/coppice/coppice/runner/internal/text"
	"github.com/coppice/coppice/runner/internal/wake"
	"github.com/coppice/coppice/runner/task"
	"github.com/coppice/coppice/worktree"
)

func checkGit(ctx context.Context) task.Check {
	version, err := worktree.GitVersion(ctx)
	if err != nil {
		return task.Check{Name: "git", Status: task.LevelError, Detail: err.Error(), Fix: "install git 2.38 or newer, and put it on PATH"}
	}
	return fine("git", "%s", version)
}

func checkState(s *store.Store) task.Check {
	probe := "probe-" + strconv.Itoa(os.Getpid())
	if err := cmp.Or(s.Init(), s.WriteDocument(probe, struct{}{}), s.DeleteDocument(probe)); err != nil {
		return task.Check{Name: "state", Status: task.LevelError, Detail: err.Error(), Fix: "set COPPICE_HOME to a folder that you can write, on a local disk"}
	}
	return fine("state", "%s", s.Config.Home)
}

func checkDisk(s *store.Store, h *task.Health) task.Check {
	const gib = 1 << 30
	free, err := freeBytes(s.Config.Home)
	h.DiskFreeBytes = free
	check := fine("disk", "%.1f GiB free", float64(free)/gib)
	if err != nil {
		check.Status, check.Detail, check.Fix = task.LevelWarning, err.Error(), "look at the disk that COPPICE_HOME is on"
	} else if free < gib {
		check.Status, check.Fix = task.LevelWarning, "run coppice gc --all, or set COPPICE_HOME to a larger disk"
	}
	return check
}

func checkConfinement() task.Check {
	if err := confine.Check(); err != nil {
		return task.Check{Name: "confine", Status: task.LevelWarning, Detail: "not available: " + err.Error(), Fix: "use Linux 6.2 or newer; until then leave confine out, and only an agent's own rules keep a task read-only"}
	}
	return fine("confine", "available")
}

func checkWatches() task.Check {
	check := fine("watches", "working")
	if limit, err := os.ReadFile("/proc/sys/fs/inotify/max_user_watches"); err == nil {
		check.Detail += ", up to " + strings.TrimSpace(string(limit))
	}
	if err := wake.Check(os.TempDir()); err != nil {
		check.Status, check.Detail, check.Fix = task.LevelWarning, "waits will poll: "+err.Error(), "raise fs.inotify.max_user_instances and max_user_watches with sysctl"
	}
	return check
}

func checkQueue(s *store.Store, h *task.Health) task.Check {
	line, _ := s.Queue.Entries()
	running, err := s.Queue.Admitted(s.Config.MaxParallel)
	h.Queue = task.Queue{Running: len(running), Waiting: max(0, len(line)-len(running)), MaxParallel: s.Config.MaxParallel}
	check := fine("queue", "%d running, %d waiting, %d at once", h.Queue.Running, h.Queue.Waiting, h.Queue.MaxParallel)
	if err != nil {
		check.Status, check.Detail, check.Fix = task.LevelError, err.Error(), "make "+s.Queue.Dir+" a folder that you can read"
	} else if h.Queue.Waiting > queue.MaxWaiting/2 {
		check.Status, check.Fix = task.LevelWarning, "raise COPPICE_MAX_PARALLEL, or cancel some"
	}
	return check
}

func checkRecords(records []*state.Task, unreadable []string, err error) task.Check {
	if err != nil {
		return task.Check{Name: "tasks", Status: task.LevelError, Detail: err.Error(), Fix: "make the folder records under COPPICE_HOME readable"}
	}
	if len(unreadable) > 0 {
		return task.Check{Name: "tasks", Status: task.LevelWarning, Detail: "unreadable: " + text.Some(unreadable), Fix: "coppice list --all says why, and where their work is"}
	}
	return fine("tasks", "%d on record", len(records))
}

// checkWorktrees counts as stale one whose task has been left alone for a day.
func checkWorktrees(s *store.Store, records []*state.Task) task.Check {
	var present int
	var stale, homeless []string
	for _, r := range records {
		if r.Worktree == nil {
			continue
		}
		if r.Review() == task.Pending && store.CheckRepo(r) != nil {
			homeless = append(homeless, r.Repo.CommonDir)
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
		check.Status, check.Detail, check.Fix = task.LevelWarning, check.Detail+"; unused for a day: "+text.Some(stale), "coppice gc --all frees them, and keeps their work"
	}
	if slices.Sort(homeless); len(homeless) > 0 {
		check.Status, check.Detail = task.LevelWarning, check.Detail+"; pending work belongs to repositories that have gone: "+text.Some(slices.Compact(homeless))
		check.Fix = "move each back, or take the work from refs/coppice/ in it; coppice list --all names the tasks"
	}
	return check
}

func checkOutbox(s *store.Store) task.Check {
	waiting := notify.Waiting(s)
	check := fine("webhooks", "%d configured, %d events waiting", len(s.Config.Webhooks), waiting)
	if waiting > 0 {
		check.Status, check.Fix = task.LevelWarning, "if they stay, see why in "+filepath.Join(s.Config.Home, "webhooks.log")
	}
	return check
}
