package notify

import (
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
	"github.com/coppice/coppice/runner/internal/wake"
	"github.com/coppice/coppice/runner/task"
	"github.com/coppice/coppice/runner/text"
	"github.com/coppice/coppice/worktree"
)

const (
	firstPause, longestPause = time.Second, 10 * time.Minute
	// A message is dropped only when it is this old and has had this many attempts, so that nothing is
	// lost while a machine is off.
	longestWait, leastAttempts = 24 * time.Hour, 10
)

// A Sender sends the webhooks in the outbox.
type Sender struct {
	Store *store.Store
	Guard Guard
	// Current is supervisor.Current, whose package imports this one.
	Current func(ctx context.Context, s *store.Store, id string) (*state.Task, error)
}

func senderLock(s *store.Store) *flock.Flock {
	return flock.New(filepath.Join(s.Config.Home, "locks", "courier"))
}

// StartSender starts a webhook sender if messages are waiting and none is running.
func StartSender(s *store.Store) {
	if Waiting(s) == 0 {
		return
	}
	lock := senderLock(s)
	if free, _ := lock.TryLock(); !free {
		return
	}
	_ = lock.Close()
	if _, err := proc.StartHelper(worktree.Environ(), proc.WebhookSenderCommand, s.Config.Path, s.Config.Home); err != nil {
		slog.Warn("cannot send webhooks", "error", err)
	}
}

// Run returns when the outbox is empty, or at once if another sender is running.
func (s Sender) Run(ctx context.Context) error {
	hub := &wake.Hub{}
	defer hub.Close()
	waiter := hub.Watch(filepath.Join(s.Store.Config.Home, outbox))
	defer waiter.Close()
	// A process that posts while the lock is held starts no sender, so check again after unlocking.
	for len(s.waiting()) > 0 && ctx.Err() == nil {
		lock := senderLock(s.Store)
		if mine, err := lock.TryLock(); !mine {
			return err
		}
		for s.round(ctx) && ctx.Err() == nil {
			select {
			case <-waiter.Changed:
			case <-waiter.Tick:
			}
		}
		if err := lock.Close(); err != nil {
			return err
		}
	}
	return ctx.Err()
}

// waiting returns each receiver's messages, oldest first.
func (s Sender) waiting() map[string][]message {
	byReceiver := map[string][]message{}
	for _, name := range s.Store.Documents(outbox) {
		var m message
		if s.Store.ReadDocument(name, &m) == nil && m.name() == name {
			byReceiver[m.Receiver+m.Subscription] = append(byReceiver[m.Receiver+m.Subscription], m)
		}
	}
	for _, messages := range byReceiver {
		slices.SortFunc(messages, func(a, b message) int { return a.Raised.Compare(b.Raised) })
	}
	return byReceiver
}

// round tries the messages that are due, and reports whether any are left. It stops at a receiver's first
// failure, so that one receiver delays the others by one time-out at most.
func (s Sender) round(ctx context.Context) bool {
	var sending sync.WaitGroup
	for _, messages := range s.waiting() {
		sending.Go(func() {
			for _, m := range messages {
				if time.Now().After(m.Due) && s.recorded(ctx, &m) && !s.attempt(ctx, m) {
					return
				}
			}
		})
	}
	sending.Wait()
	return len(s.waiting()) > 0
}

// recorded reports whether m may be sent. The end of a turn waits until the task's record has it. Then m is
// read again, since recovery replaces the message of a supervisor that died in between.
func (s Sender) recorded(ctx context.Context, m *message) bool {
	if !m.Event.Status.Finished() {
		return true
	}
	if t, err := s.Current(ctx, s.Store, m.Event.TaskID); err == nil && len(t.Turns) == m.Event.Turn && !t.Finished() {
		return false
	}
	return s.Store.ReadDocument(m.name(), m) == nil
}

var errUnwanted = errors.New("its receiver is no longer configured or subscribed")

// attempt sends a message once, and reports whether it has left the outbox.
func (s Sender) attempt(ctx context.Context, m message) (done bool) {
	status, err := s.send(ctx, m)
	if status == http.StatusGone && m.Subscription != "" {
		_ = s.Store.DeleteDocument(subscriptionName(m.Subscription))
	}
	m.Attempts++
	// A webhook that is missing from the config gets more attempts, since the file may be half saved.
	unwanted := errors.Is(err, errUnwanted) && (m.Subscription != "" || m.Attempts >= leastAttempts)
	refused := status == http.StatusGone || status == http.StatusRequestEntityTooLarge
	expired := m.Attempts >= leastAttempts && time.Since(m.Raised) > longestWait
	final := unwanted || refused || expired
	if err != nil {
		s.log(m, err, final)
	}
	done = err == nil || final
	m.Due = time.Now().Add(min(firstPause<<min(m.Attempts-1, 20), longestPause))
	if done {
		err = s.Store.DeleteDocument(m.name())
	} else {
		err = s.Store.WriteDocument(m.name(), m)
	}
	if err != nil {
		time.Sleep(time.Minute) // or it would be sent again at once, for as long as the disk fails
	}
	return done
}

func (s Sender) send(ctx context.Context, m message) (status int, err error) {
	var file config.File
	if err := config.DecodeFile(m.Config, &file); err != nil {
		return 0, errors.New("the config file cannot be read") // the error may quote a secret
	}
	if m.Subscription != "" {
		return s.sendToSubscriber(ctx, m, file)
	}
	i := slices.IndexFunc(file.Webhooks, func(hook config.Webhook) bool { return receiverOf(hook.URL) == m.Receiver })
	if i < 0 {
		return 0, errUnwanted
	}
	body := text.JSON(struct {
		Type      string     `json:"type"`
		Timestamp time.Time  `json:"timestamp"`
		Data      task.Event `json:"data"`
	}{"task." + string(m.Event.Attention), m.Raised, m.Event})
	d := delivery{id: m.ID, url: file.Webhooks[i].URL, secrets: file.Webhooks[i].Secrets, body: body}
	status, _, err = d.send(ctx, http.DefaultTransport)
	return status, err
}

func (s Sender) sendToSubscriber(ctx context.Context, m message, file config.File) (status int, err error) {
	var sub subscription
	err = s.Store.ReadDocument(subscriptionName(m.Subscription), &sub)
	if errors.Is(err, fs.ErrNotExist) || !file.MCPEvents {
		return 0, errUnwanted
	}
	if err != nil {
		return 0, err
	}
	status, _, err = sub.delivery(m.ID, struct {
		EventID   string     `json:"eventId"`
		Name      string     `json:"name"`
		Timestamp time.Time  `json:"timestamp"`
		Data      task.Event `json:"data"`
		Cursor    *string    `json:"cursor"`
	}{m.ID, task.EventName, m.Raised, m.Event, nil}).send(ctx, s.Guard.transport())
	return status, err
}

// log appends a failure to webhooks.log, which it empties when that passes a megabyte.
func (s Sender) log(m message, problem error, final bool) {
	path, mode := filepath.Join(s.Store.Config.Home, "webhooks.log"), os.O_APPEND
	if info, err := os.Stat(path); err == nil && info.Size() > 1<<20 {
		mode = os.O_TRUNC
	}
	if f, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|mode, 0o600); err == nil {
		slog.New(slog.NewTextHandler(f, nil)).Warn("not delivered", "event", m.ID,
			"receiver", m.Receiver+m.Subscription, "attempt", m.Attempts, "given_up", final, "error", problem)
		_ = f.Close()
	}
}
