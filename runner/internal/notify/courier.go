package notify

import (
	"cmp"
	"context"
	"errors"
	"io/fs"
	"log/slog"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"time"

	"github.com/gofrs/flock"

	"github.com/coppice/coppice/runner/internal/config"
	"github.com/coppice/coppice/runner/internal/proc"
	"github.com/coppice/coppice/runner/internal/state"
	"github.com/coppice/coppice/runner/internal/store"
	"github.com/coppice/coppice/runner/internal/text"
	"github.com/coppice/coppice/runner/internal/wake"
	"github.com/coppice/coppice/runner/task"
	"github.com/coppice/coppice/worktree"
)

const (
	firstPause, longestPause = time.Second, 10 * time.Minute
	// A message is given up only when it is this old and has had this many attempts, so
	// that a machine that was off loses nothing.
	longestWait, leastAttempts = 24 * time.Hour, 10
)

// A Courier empties the outbox.
type Courier struct {
	Store *store.Store
	Guard Guard
	// Settle is supervisor.Current, whose package imports this one.
	Settle func(ctx context.Context, s *store.Store, id string) (*state.Task, error)
}

func courierLock(s *store.Store) *flock.Flock {
	return flock.New(filepath.Join(s.Config.Home, "locks", "courier"))
}

// Wake starts a courier if messages are waiting and none is at work.
func Wake(s *store.Store) {
	if Waiting(s) == 0 {
		return
	}
	lock := courierLock(s)
	if free, _ := lock.TryLock(); free {
		_ = lock.Close()
		if _, err := proc.StartHelper(worktree.Environ(), proc.CourierCommand, s.Config.Path, s.Config.Home); err != nil {
			slog.Warn("cannot send webhooks", "error", err)
		}
	}
}

// Run returns when the outbox is empty, or if another courier has it.
func (c Courier) Run(ctx context.Context) error {
	hub := &wake.Hub{}
	defer hub.Close()
	waiter := hub.Watch(filepath.Join(c.Store.Config.Home, outbox))
	defer waiter.Close()
	// Whoever posted while the lock was held started no courier, so look again after.
	for len(c.waiting()) > 0 {
		lock := courierLock(c.Store)
		if mine, err := lock.TryLock(); !mine {
			return err
		}
		for c.round(ctx) && ctx.Err() == nil {
			select {
			case <-waiter.Changed:
			case <-waiter.Tick:
			}
		}
		if err := cmp.Or(lock.Close(), ctx.Err()); err != nil {
			return err
		}
	}
	return nil
}

// waiting returns each receiver's messages, oldest first.
func (c Courier) waiting() map[string][]message {
	byReceiver := map[string][]message{}
	for _, name := range c.Store.Documents(outbox) {
		var m message
		if c.Store.ReadDocument(name, &m) == nil && m.name() == name {
			byReceiver[m.Receiver+m.Subscription] = append(byReceiver[m.Receiver+m.Subscription], m)
		}
	}
	for _, messages := range byReceiver {
		slices.SortFunc(messages, func(a, b message) int { return a.Raised.Compare(b.Raised) })
	}
	return byReceiver
}

// round tries what is due, and reports whether anything is left. A receiver's round ends
// at its first failure, so that it holds up the others for one time-out at most.
func (c Courier) round(ctx context.Context) bool {
	var sending sync.WaitGroup
	for _, messages := range c.waiting() {
		sending.Go(func() {
			for _, m := range messages {
				if time.Now().After(m.Due) && c.recorded(ctx, &m) && !c.attempt(ctx, m) {
					return
				}
			}
		})
	}
	sending.Wait()
	return len(c.waiting()) > 0
}

// recorded holds back the end of a turn until the record has it, and then reads the
// message again: a supervisor that died in between has had it replaced.
func (c Courier) recorded(ctx context.Context, m *message) bool {
	if !m.Event.Status.Finished() {
		return true
	}
	if r, err := c.Settle(ctx, c.Store, m.Event.TaskID); err == nil && len(r.Turns) == m.Event.Turn && !r.Finished() {
		return false
	}
	return c.Store.ReadDocument(m.name(), m) == nil
}

var errUnwanted = errors.New("its receiver is no longer configured or subscribed")

// attempt reports whether the message is done with.
func (c Courier) attempt(ctx context.Context, m message) (done bool) {
	status, err := c.send(ctx, m)
	if status == http.StatusGone && m.Subscription != "" {
		_ = c.Store.DeleteDocument(subscriptionName(m.Subscription))
	}
	m.Attempts++
	// A config that lacks the receiver may be half saved.
	unwanted := errors.Is(err, errUnwanted) && (m.Subscription != "" || m.Attempts >= leastAttempts)
	refused := status == http.StatusGone || status == http.StatusRequestEntityTooLarge
	expired := m.Attempts >= leastAttempts && time.Since(m.Raised) > longestWait
	final := unwanted || refused || expired
	if err != nil {
		c.log(m, err, final)
	}
	done = err == nil || final
	m.Due = time.Now().Add(min(firstPause<<min(m.Attempts-1, 20), longestPause))
	if done {
		err = c.Store.DeleteDocument(m.name())
	} else {
		err = c.Store.WriteDocument(m.name(), m)
	}
	if err != nil {
		time.Sleep(time.Minute) // it would be sent again at once, for as long as the disk fails
	}
	return done
}

func (c Courier) send(ctx context.Context, m message) (status int, err error) {
	var file config.File
	if err := config.DecodeFile(m.Config, &file); err != nil {
		return 0, errors.New("the config file cannot be read") // the error may quote a secret
	}
	if m.Subscription != "" {
		var sub subscription
		if err := c.Store.ReadDocument(subscriptionName(m.Subscription), &sub); errors.Is(err, fs.ErrNotExist) || !file.MCPEvents {
			return 0, errUnwanted
		} else if err != nil {
			return 0, err
		}
		status, _, err = sub.letter(m.ID, struct {
			EventID   string     `json:"eventId"`
			Name      string     `json:"name"`
			Timestamp time.Time  `json:"timestamp"`
			Data      task.Event `json:"data"`
			Cursor    *string    `json:"cursor"`
		}{m.ID, task.EventName, m.Raised, m.Event, nil}).send(ctx, c.Guard.transport())
		return status, err
	}
	i := slices.IndexFunc(file.Webhooks, func(hook config.Webhook) bool { return receiverOf(hook.URL) == m.Receiver })
	if i < 0 {
		return 0, errUnwanted
	}
	status, _, err = letter{id: m.ID, url: file.Webhooks[i].URL, secrets: file.Webhooks[i].Secrets, body: text.JSON(struct {
		Type      string     `json:"type"`
		Timestamp time.Time  `json:"timestamp"`
		Data      task.Event `json:"data"`
	}{"task." + string(m.Event.Attention), m.Raised, m.Event})}.send(ctx, http.DefaultTransport)
	return status, err
}

// log keeps the failures, and starts afresh past a megabyte.
func (c Courier) log(m message, problem error, final bool) {
	path, mode := filepath.Join(c.Store.Config.Home, "webhooks.log"), os.O_APPEND
	if info, err := os.Stat(path); err == nil && info.Size() > 1<<20 {
		mode = os.O_TRUNC
	}
	if f, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|mode, 0o600); err == nil {
		slog.New(slog.NewTextHandler(f, nil)).Warn("not delivered", "event", m.ID, "receiver", m.Receiver+m.Subscription, "attempt", m.Attempts, "given_up", final, "error", problem)
		_ = f.Close()
	}
}
