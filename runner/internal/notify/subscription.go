package notify

import (
	"cmp"
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"net/url"
	"path/filepath"
	"slices"
	"time"

	"github.com/coppice/coppice/runner/internal/config"
	"github.com/coppice/coppice/runner/internal/state"
	"github.com/coppice/coppice/runner/internal/store"
	"github.com/coppice/coppice/runner/task"
	"github.com/coppice/coppice/runner/text"
)

const (
	subscribed = "subscriptions"
	longestTTL = 7 * 24 * time.Hour
	// coSigning is how long messages are still signed with a replaced secret, as well as with the new one.
	coSigning         = time.Minute
	mostSubscriptions = 100
)

// A subscription is an MCP client's webhook.
type subscription struct {
	Version int              `json:"version"`
	ID      string           `json:"id"`
	Filter  task.EventFilter `json:"filter"`
	// Root is the config.Root of the server that accepted it.
	Root    string    `json:"root,omitempty"`
	URL     string    `json:"url"`
	Secret  string    `json:"secret"`
	Expires time.Time `json:"expires"`
	// Former is the secret before this one, which was replaced at Rotated.
	Former  string    `json:"former,omitempty"`
	Rotated time.Time `json:"rotated,omitzero"`
}

func subscriptionName(id string) string { return filepath.Join(subscribed, id) }

// idOf is the same for the same request, so that repeating it renews the subscription.
func idOf(req task.SubscribeRequest) string {
	return "sub_" + receiverOf(fmt.Sprintf("%q %q", req.Delivery.URL, req.Arguments))
}

// subscriptions returns the live ones, and deletes those that have expired.
func subscriptions(s *store.Store) (live []subscription) {
	if !s.Config.MCPEvents {
		return nil
	}
	for _, name := range s.Documents(subscribed) {
		var sub subscription
		if err := s.ReadDocument(name, &sub); err == nil && time.Now().Before(sub.Expires) {
			live = append(live, sub)
		} else if err == nil {
			_ = s.DeleteDocument(name)
		}
	}
	return live
}

func (sub subscription) post(s *store.Store, t *state.Task, m message) error {
	wanted := cmp.Or(sub.Filter.TaskID, t.ID) == t.ID && cmp.Or(sub.Filter.BatchID, m.Event.BatchID) == m.Event.BatchID
	m.Subscription = sub.ID
	if !wanted || m.Event.Attention == "" || !(config.Config{Root: sub.Root}).Permits(t.Cwd) {
		return nil
	}
	return s.WriteDocument(m.name(), m)
}

func (sub subscription) delivery(id string, body any) delivery {
	d := delivery{id: id, url: sub.URL, subscription: sub.ID, secrets: []string{sub.Secret}, body: text.JSON(body)}
	if time.Since(sub.Rotated) < coSigning {
		d.secrets = append(d.secrets, sub.Former)
	}
	return d
}

// Subscribe adds or renews a subscription, once its receiver has echoed a challenge. A new one is also sent
// the current attention of the given tasks.
func Subscribe(
	ctx context.Context, s *store.Store, g Guard, req task.SubscribeRequest, tasks []*state.Task,
) (*task.Subscription, error) {
	ttl := longestTTL
	if req.TTLMS != nil {
		ttl = time.Duration(min(*req.TTLMS, longestTTL.Milliseconds())) * time.Millisecond
	}
	switch u, err := url.Parse(req.Delivery.URL); {
	case req.Delivery.Mode != "webhook":
		return nil, task.Invalid("delivery.mode", `must be "webhook"`)
	case err != nil || u.Scheme != "https" || u.Hostname() == "" || u.User != nil:
		return nil, task.Invalid("delivery.url", "must start with https://, name a host and hold no password")
	case ttl <= 0:
		return nil, task.Invalid("ttlMs", "must be 1 or more")
	case isBadSecret(req.Delivery.Secret):
		return nil, task.About("delivery.secret", errBadSecret)
	}
	sub := subscription{
		Version: store.Version, ID: idOf(req), Filter: req.Arguments, Root: s.Config.Root,
		URL: req.Delivery.URL, Secret: req.Delivery.Secret, Expires: time.Now().Add(ttl).UTC(),
	}
	others := subscriptions(s)
	if i := slices.IndexFunc(others, func(other subscription) bool { return other.ID == sub.ID }); i >= 0 {
		tasks = nil // a renewal has been sent their attention already
		sub.Former, sub.Rotated = others[i].Former, others[i].Rotated
		if others[i].Secret != sub.Secret {
			sub.Former, sub.Rotated = others[i].Secret, time.Now()
		}
	} else if len(others) >= mostSubscriptions {
		return nil, fmt.Errorf("there are %d subscriptions, which is the limit", len(others))
	}
	if err := sub.verify(ctx, g); err != nil {
		return nil, task.About("delivery.url", err)
	}
	if err := s.WriteDocument(subscriptionName(sub.ID), sub); err != nil {
		return nil, err
	}
	var err error
	for _, t := range tasks {
		// Load it again, since it may have ended during the challenge.
		if now, loadErr := s.Get(t.ID); loadErr == nil {
			err = errors.Join(err, sub.postPresent(s, now))
		}
	}
	return &task.Subscription{ID: sub.ID, RefreshBefore: sub.Expires}, err
}

// postPresent tells a new subscriber of the attention that a task wants now.
func (sub subscription) postPresent(s *store.Store, t *state.Task) error {
	err := sub.post(s, t, newMessage(s, t))
	if t.Turn().Supervised() {
		for _, request := range t.OpenRequests() {
			err = errors.Join(err, sub.post(s, t, requestMessage(s, t, request)))
		}
	}
	return err
}

func (sub subscription) verify(ctx context.Context, g Guard) error {
	type verification struct {
		Type      string `json:"type"`
		Challenge string `json:"challenge"`
	}
	sent, echoed := verification{"verification", rand.Text()}, verification{}
	_, reply, err := sub.delivery("ver_"+rand.Text(), sent).send(ctx, g.transport())
	_ = json.Unmarshal(reply, &echoed)
	if err == nil && echoed.Challenge != sent.Challenge {
		return errors.New("it did not echo the challenge")
	}
	return err
}

// Unsubscribe ends a subscription, if there is one. Its waiting messages are dropped unsent.
func Unsubscribe(s *store.Store, req task.SubscribeRequest) error {
	return s.DeleteDocument(subscriptionName(idOf(req)))
}
