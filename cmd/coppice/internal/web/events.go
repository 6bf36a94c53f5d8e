package web

import (
	"context"
	"fmt"
	"net/http"
	"sync"

	"github.com/coppice/coppice/runner/task"
	"github.com/coppice/coppice/runner/text"
)

// An event is what the scripts are told of a change.
type event struct {
	task.News
	// Waiting is for the tab's title.
	Waiting *int `json:"waiting,omitempty"`
	// All says that anything may have changed.
	All bool `json:"all,omitempty"`
}

// serveEvents streams changes until the browser leaves. All of a browser's tabs share one stream.
func (s *Server) serveEvents(w http.ResponseWriter, r *http.Request) {
	ctx, stop := context.WithCancel(r.Context())
	var writing sync.Mutex
	first := true
	tell := func(news task.News, fleet *task.Fleet) {
		writing.Lock()
		defer writing.Unlock()
		e := event{News: news}
		if fleet != nil {
			e.Waiting, e.All, first = new(fleet.Waiting()), first, false
		}
		_, _ = fmt.Fprintf(w, "data: %s\n\n", text.JSON(e))
		if http.NewResponseController(w).Flush() != nil {
			stop()
		}
	}
	w.Header().Set("Content-Type", "text/event-stream")
	var followers sync.WaitGroup
	followers.Go(func() {
		s.jobs.follow(ctx, func(ids []string) { tell(task.News{Busy: ids}, nil) })
	})
	_ = s.monitor.FollowNews(ctx, tell) // the browser connects again
	stop()
	followers.Wait()
}
