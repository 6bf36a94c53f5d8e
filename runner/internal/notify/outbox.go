// Package notify sends webhooks, at least once, when a task needs attention: to the user's own receivers and
// to those that MCP clients subscribe. It may import store and the leaves, but not supervisor.
package notify

import (
	"crypto/sha256"
	"encoding/base64"
	"errors"
	"fmt"
	"net/url"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/coppice/coppice/runner/internal/config"
	"github.com/coppice/coppice/runner/internal/state"
	"github.com/coppice/coppice/runner/internal/store"
	"github.com/coppice/coppice/runner/task"
)

const outbox = "outbox"

// A message is one event for one receiver, and stays in the outbox until it is accepted. Secrets are looked
// up at each attempt, so that they can change meanwhile.
type message struct {
	Version int    `json:"version"`
	ID      string `json:"id"`
	// Config is the file that names the receiver, or that allows its Subscription.
	Config       string `json:"config"`
	Receiver     string `json:"receiver"`
	Subscription string `json:"subscription,omitempty"`

	Event    task.Event `json:"event"`
	Raised   time.Time  `json:"raised"`
	Attempts int        `json:"attempts"`
	Due      time.Time  `json:"due"`
}

func (m message) name() string {
	return filepath.Join(outbox, m.ID+"-"+m.Receiver+m.Subscription)
}

// receiverOf returns a hash to store in place of a URL, which may hold a token.
func receiverOf(url string) string { return fmt.Sprintf("%.8x", sha256.Sum256([]byte(url))) }

// newMessage gives the end of a turn the same id whether its supervisor records it or recovery does.
func newMessage(s *store.Store, t *state.Task) message {
	summary, id := t.Summary(), fmt.Sprintf("evt_%s_%d_", strings.TrimPrefix(t.ID, "task_"), len(t.Turns))
	if t.Finished() {
		id += "end"
	} else {
		id += fmt.Sprintf("%03d", t.Turn().Alerts)
	}
	event := task.Event{
		TaskID: t.ID, Name: t.Name, BatchID: summary.BatchID, Turn: len(t.Turns), Backend: summary.Backend,
		Attention: summary.Attention, Status: summary.Status, FinishedReason: summary.FinishedReason, Review: t.Review(),
		FilesTouchedCount: summary.FilesTouchedCount, ScopeViolationsCount: summary.ScopeViolationsCount,
	}
	return message{Version: store.Version, ID: id, Config: s.Config.Path, Raised: time.Now().UTC(), Event: event}
}

// Post puts a task's current attention in the outbox for every receiver, even if some fail. Call it before
// the record is saved, so that a crash cannot lose the event.
func Post(s *store.Store, t *state.Task) error { return post(s, t, newMessage(s, t)) }

// PostRequest is Post for a request that waits for an answer.
func PostRequest(s *store.Store, t *state.Task, request task.AgentRequest) error {
	return post(s, t, requestMessage(s, t, request))
}

func requestMessage(s *store.Store, t *state.Task, request task.AgentRequest) message {
	m := newMessage(s, t)
	m.ID = fmt.Sprintf("evt_%s_%d_%s", strings.TrimPrefix(t.ID, "task_"), len(t.Turns), request.ID)
	m.Event.Attention, m.Event.RequestID, m.Event.Kind = task.AttentionBlocked, request.ID, request.Kind
	return m
}

func post(s *store.Store, t *state.Task, event message) (err error) {
	for _, hook := range s.Config.Webhooks {
		if m := event; len(hook.Events) == 0 || slices.Contains(hook.Events, string(m.Event.Attention)) {
			m.Receiver = receiverOf(hook.URL)
			err = errors.Join(err, s.WriteDocument(m.name(), m))
		}
	}
	for _, sub := range subscriptions(s) {
		err = errors.Join(err, sub.post(s, t, event))
	}
	return err
}

// Waiting counts the messages in the outbox.
func Waiting(s *store.Store) int { return len(s.Documents(outbox)) }

// Check finds mistakes in the config's webhooks.
func Check(c config.Config) error {
	for i, hook := range c.Webhooks {
		if err := checkWebhook(hook, c.Webhooks[:i]); err != nil {
			return fmt.Errorf("%s: webhook %d: %w", config.Where(c.Path, "webhooks", strconv.Itoa(i)), i+1, err)
		}
	}
	return nil
}

func checkWebhook(hook config.Webhook, earlier []config.Webhook) error {
	kinds := []string{
		string(task.AttentionStalled), string(task.AttentionBlocked), string(task.AttentionOutOfScope),
		string(task.AttentionFailed), string(task.AttentionCompleted),
	}
	switch u, err := url.Parse(hook.URL); {
	case err != nil || u.Scheme != "https" && u.Scheme != "http" || u.Hostname() == "":
		return errors.New("url must start with https:// or http:// and name a host")
	case slices.ContainsFunc(earlier, func(other config.Webhook) bool { return other.URL == hook.URL }):
		return errors.New("an earlier one has the same url")
	case len(hook.Secrets) == 0:
		return errors.New("secrets must list at least one; make it with: echo whsec_$(openssl rand -base64 32)")
	case slices.ContainsFunc(hook.Events, func(kind string) bool { return !slices.Contains(kinds, kind) }):
		return errors.New("events takes only " + strings.Join(kinds, ", "))
	case slices.ContainsFunc(hook.Secrets, isBadSecret):
		return errBadSecret
	}
	return nil
}

var errBadSecret = errors.New("a secret must be whsec_ and then 24 to 64 bytes in base64")

func isBadSecret(secret string) bool {
	encoded, prefixed := strings.CutPrefix(secret, "whsec_")
	key, err := base64.StdEncoding.DecodeString(encoded)
	return !prefixed || err != nil || len(key) < 24 || len(key) > 64
}
