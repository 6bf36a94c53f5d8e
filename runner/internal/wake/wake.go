// Package wake tells waiters that files have changed, through one fsnotify watcher for the whole process.
// It imports nothing of Coppice's.
package wake

import (
	"errors"
	"log/slog"
	"path/filepath"
	"strings"
	"sync"
	"time"

	"github.com/fsnotify/fsnotify"
)

const (
	// pollEvery is the interval between ticks where fsnotify cannot be used.
	pollEvery = 250 * time.Millisecond
	// checkEvery is the interval otherwise. Waiters must poll too, since a crashed supervisor changes no file.
	checkEvery = time.Second
	// draftPrefix begins the name of a file that is being written to replace another. Only the rename is news.
	draftPrefix = ".tmp-"
)

// A Hub shares one watcher, which it opens on first use.
type Hub struct {
	mu      sync.Mutex
	watcher *fsnotify.Watcher
	waiters map[string]map[*Waiter]bool
	warned  sync.Once
}

// A Waiter is woken when one of its paths changes, and at each tick.
type Waiter struct {
	// Changed and Tick both mean "look again".
	Changed chan struct{}
	Tick    <-chan time.Time
	Close   func()

	mu      sync.Mutex
	changed map[string]bool
}

// Take returns those of the watched paths that have changed since the last call.
func (w *Waiter) Take() (paths map[string]bool) {
	w.mu.Lock()
	defer w.mu.Unlock()
	paths, w.changed = w.changed, map[string]bool{}
	return paths
}

func (w *Waiter) wake(path string) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.changed[path] = true
	select {
	case w.Changed <- struct{}{}:
	default:
	}
}

// Watch follows files, and the entries of folders. Call it before you read them, or a change can be missed.
func (h *Hub) Watch(paths ...string) *Waiter {
	w := &Waiter{Changed: make(chan struct{}, 1), changed: map[string]bool{}}
	h.mu.Lock()
	defer h.mu.Unlock()
	pace := checkEvery
	for _, path := range paths {
		if err := h.add(path, w); err != nil {
			pace = pollEvery
			h.warned.Do(func() { slog.Warn("cannot watch files, so polling instead", "error", err) })
		}
	}
	ticker := time.NewTicker(pace)
	w.Tick = ticker.C
	w.Close = func() {
		ticker.Stop()
		h.remove(paths, w)
	}
	return w
}

func (h *Hub) add(path string, w *Waiter) error {
	if h.watcher == nil {
		watcher, err := fsnotify.NewWatcher()
		if err != nil {
			return err
		}
		h.watcher, h.waiters = watcher, map[string]map[*Waiter]bool{}
		go h.dispatch(watcher)
	}
	if h.waiters[path] == nil {
		if err := h.watcher.Add(path); err != nil {
			return err
		}
		h.waiters[path] = map[*Waiter]bool{}
	}
	h.waiters[path][w] = true
	return nil
}

func (h *Hub) remove(paths []string, w *Waiter) {
	h.mu.Lock()
	defer h.mu.Unlock()
	for _, path := range paths {
		delete(h.waiters[path], w)
		if h.waiters[path] != nil && len(h.waiters[path]) == 0 {
			delete(h.waiters, path)
			_ = h.watcher.Remove(path)
		}
	}
}

func (h *Hub) dispatch(watcher *fsnotify.Watcher) {
	for {
		select {
		case event, open := <-watcher.Events:
			if !open {
				return
			}
			if !strings.HasPrefix(filepath.Base(event.Name), draftPrefix) {
				h.wake(event.Name, filepath.Dir(event.Name))
			}
		case err := <-watcher.Errors:
			slog.Debug("file events were lost; the next tick makes up for them", "error", err)
		}
	}
}

func (h *Hub) wake(paths ...string) {
	h.mu.Lock()
	defer h.mu.Unlock()
	for _, path := range paths {
		for w := range h.waiters[path] {
			w.wake(path)
		}
	}
}

// Close ends the watcher. Waiters that remain get only their ticks.
func (h *Hub) Close() {
	h.mu.Lock()
	watcher := h.watcher
	h.mu.Unlock()
	if watcher != nil {
		_ = watcher.Close()
	}
}

// Check says why a folder cannot be watched, or returns nil.
func Check(path string) error {
	watcher, err := fsnotify.NewWatcher()
	if err != nil {
		return err
	}
	return errors.Join(watcher.Add(path), watcher.Close())
}
