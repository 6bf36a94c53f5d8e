package fleet

import (
	"context"
	"maps"
	"os"
	"reflect"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/coppice/coppice/runner/task"
)

// Follow calls tell with the fleet or the error in reading it, until ctx ends: at once, whenever any process changes
// a task, and once a second while some are unfinished.
func (m *Monitor) Follow(ctx context.Context, tell func(*task.Fleet, error)) error {
	return m.watcher.Changes(ctx, func() {
		began := time.Now()
		tell(m.Fleet(ctx))
		// Pause for as long as that took, so that many busy tasks cannot occupy a whole core.
		time.Sleep(min(time.Since(began), 200*time.Millisecond))
	})
}

// FollowNews is Follow for a face that redraws only what has changed. News of output alone comes with no fleet. Two
// goroutines call tell.
func (m *Monitor) FollowNews(ctx context.Context, tell func(task.News, *task.Fleet)) error {
	group, ctx := errgroup.WithContext(ctx)
	running := make(chan []string)
	group.Go(func() error {
		m.followOutput(ctx, running, tell)
		return nil
	})
	group.Go(func() error {
		var before *task.Fleet
		return m.Follow(ctx, func(fleet *task.Fleet, err error) {
			if err != nil {
				return // whoever asks for the fleet gets the error
			}
			if news := compare(before, fleet); before == nil || len(news.Saved)+len(news.Stepped)+len(news.Busy) > 0 {
				tell(news, fleet)
			}
			select {
			case running <- runningIn(fleet):
			case <-ctx.Done():
			}
			before = fleet
		})
	})
	return group.Wait()
}

func compare(before, after *task.Fleet) (news task.News) {
	if before == nil {
		return news
	}
	earlier := map[string]*task.Overview{}
	for i, t := range before.Tasks {
		earlier[t.TaskID] = &before.Tasks[i]
	}
	for _, t := range after.Tasks {
		switch was := earlier[t.TaskID]; {
		case was == nil || was.Version != t.Version || !reflect.DeepEqual(was.Forecast, t.Forecast):
			news.Saved = append(news.Saved, t.TaskID)
		case was.Step != t.Step || was.TotalTokens != t.TotalTokens:
			news.Stepped = append(news.Stepped, t.TaskID)
		case t.Job.Running():
			news.Busy = append(news.Busy, t.TaskID)
		}
		delete(earlier, t.TaskID)
	}
	news.Saved = slices.AppendSeq(news.Saved, maps.Keys(earlier))
	return news
}

func runningIn(fleet *task.Fleet) (ids []string) {
	for _, t := range fleet.Tasks {
		if t.Status == task.Running {
			ids = append(ids, t.TaskID)
		}
	}
	return ids
}

// followOutput watches the transcripts of the tasks that were last said to be running.
func (m *Monitor) followOutput(ctx context.Context, running <-chan []string, tell func(task.News, *task.Fleet)) {
	var ids []string
	files, sizes := map[string]string{}, map[string]int64{}
	waiter := m.watcher.Hub.Watch()
	defer func() { waiter.Close() }()
	for {
		select {
		case <-ctx.Done():
			return
		case <-waiter.Changed:
		case <-waiter.Tick:
		case now := <-running:
			if slices.Equal(now, ids) {
				continue
			}
			waiter.Close()
			ids, files, sizes = now, m.eventFiles(now), map[string]int64{}
			waiter = m.watcher.Hub.Watch(slices.Collect(maps.Values(files))...)
		}
		var wrote []string
		for id, file := range files {
			if info, err := os.Stat(file); err == nil && info.Size() != sizes[id] {
				sizes[id], wrote = info.Size(), append(wrote, id)
			}
		}
		if wrote != nil {
			tell(task.News{Wrote: wrote}, nil)
			time.Sleep(10 * time.Millisecond) // gathers a burst of output into one piece of news
		}
	}
}

func (m *Monitor) eventFiles(ids []string) map[string]string {
	files := map[string]string{}
	for _, id := range ids {
		if t, err := m.watcher.Store.Get(id); err == nil {
			files[id] = t.TranscriptFile
		}
	}
	return files
}
