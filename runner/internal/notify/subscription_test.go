package notify

import (
	"bytes"
	"context"
	"crypto/x509"
	"errors"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"os"
	"slices"
	"strings"
	"testing"

	webhooks "github.com/standard-webhooks/standard-webhooks/libraries/go"

	"github.com/coppice/coppice/runner/internal/config"
	"github.com/coppice/coppice/runner/internal/state"
	"github.com/coppice/coppice/runner/internal/store"
	"github.com/coppice/coppice/runner/task"
)

// A fakeInternet resolves every name to its addresses, and connects every dial to one
// server on loopback. No packet leaves.
type fakeInternet struct {
	addresses []string
	lookups   int
	dialled   []string
	requests  chan *http.Request
	reply     func(w http.ResponseWriter, body []byte)
}

func (f *fakeInternet) guard(t *testing.T) Guard {
	f.requests = make(chan *http.Request, 10)
	server := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		r.Body = io.NopCloser(bytes.NewReader(body))
		f.requests <- r
		f.reply(w, body)
	}))
	t.Cleanup(server.Close)
	roots := x509.NewCertPool()
	roots.AddCert(server.Certificate())
	return Guard{
		Roots: roots,
		Resolve: func(context.Context, string, string) (addresses []netip.Addr, err error) {
			f.lookups++
			for _, a := range f.addresses {
				addresses = append(addresses, netip.MustParseAddr(a))
			}
			return addresses, nil
		},
		Dial: func(_ context.Context, _, address string) (net.Conn, error) {
			f.dialled = append(f.dialled, address)
			return net.Dial("tcp", server.Listener.Addr().String())
		},
	}
}

const public = "93.184.216.34"

func echo(w http.ResponseWriter, body []byte) { _, _ = w.Write(body) }

func newStore(t *testing.T) *store.Store {
	home := t.TempDir()
	s := store.New(config.Config{Home: home, Transcripts: home, Path: home + "/config.toml", File: config.File{MCPEvents: true}})
	if err := errors.Join(s.Init(), os.WriteFile(s.Config.Path, []byte("mcp_events = true"), 0o600)); err != nil {
		t.Fatal(err)
	}
	return s
}

func request(letter string) (req task.SubscribeRequest) {
	req.Delivery.Mode, req.Delivery.URL, req.Delivery.Secret = "webhook", "https://example.com/hook", "whsec_"+strings.Repeat(letter, 32)
	return req
}

func TestOnlyPublicAddressesAreDialled(t *testing.T) {
	f, s := &fakeInternet{reply: echo}, newStore(t)
	guard := f.guard(t)
	for _, private := range strings.Fields(`127.0.0.1 10.1.2.3 172.16.0.1 192.168.1.1 169.254.1.1 100.64.0.1 0.0.0.0 224.0.0.1 255.255.255.255 198.18.0.1
		::1 :: fe80::1 fd00::1 ff02::1 ::ffff:127.0.0.1 ::10.0.0.1 64:ff9b::a00:1 2002:a00:1:: 2001::1`) {
		f.addresses = []string{public, private}
		if _, err := Subscribe(t.Context(), s, guard, request("A"), nil); err == nil || len(f.dialled) > 0 {
			t.Fatalf("%s: %v; dialled %q", private, err, f.dialled)
		}
	}
	f.addresses, f.lookups = []string{public}, 0
	if _, err := Subscribe(t.Context(), s, guard, request("A"), nil); err != nil || f.lookups != 1 || !slices.Equal(f.dialled, []string{public + ":443"}) {
		t.Errorf("%v; %d lookups; dialled %q", err, f.lookups, f.dialled)
	}
}

func TestASubscriptionNeedsItsChallengeEchoed(t *testing.T) {
	for name, reply := range map[string]func(http.ResponseWriter, []byte){
		"silence": func(http.ResponseWriter, []byte) {},
		"a guess": func(w http.ResponseWriter, _ []byte) { echo(w, []byte(`{"challenge":"x"}`)) },
		"a redirect": func(w http.ResponseWriter, body []byte) {
			w.Header().Set("Location", "/x")
			w.WriteHeader(307)
			echo(w, body)
		},
	} {
		f, s := &fakeInternet{addresses: []string{public}, reply: reply}, newStore(t)
		if _, err := Subscribe(t.Context(), s, f.guard(t), request("A"), nil); err == nil || len(subscriptions(s)) > 0 || len(f.requests) != 1 {
			t.Errorf("%s: %v, after %d requests", name, err, len(f.requests))
		}
	}
}

func TestASubscriberGetsItsEventsUntilItIsGone(t *testing.T) {
	f, s := &fakeInternet{addresses: []string{public}, reply: echo}, newStore(t)
	sender := Sender{Store: s, Guard: f.guard(t)}
	stalled := func(id string) *state.Task {
		return &state.Task{ID: id, Turns: []*state.Turn{{Phase: state.Running, Alert: task.Alert{Attention: task.AttentionStalled}, Alerts: 1}}}
	}
	mine, ids := stalled("task_00000001"), map[string]bool{}
	if err := s.Create(mine); err != nil {
		t.Fatal(err)
	}
	for _, secret := range []string{"A", "B"} {
		req := request(secret)
		req.Arguments.TaskID = mine.ID
		sub, err := Subscribe(t.Context(), s, sender.Guard, req, []*state.Task{mine})
		if err != nil {
			t.Fatal(err)
		}
		ids[sub.ID] = true
		<-f.requests
	}
	if err := errors.Join(Post(s, stalled("task_00000002")), sender.Run(t.Context())); err != nil || len(f.requests) != 1 || len(ids) != 1 {
		t.Fatalf("%v; %d requests, %d ids", err, len(f.requests), len(ids))
	}
	r := <-f.requests
	body, _ := io.ReadAll(r.Body)
	for _, secret := range []string{"A", "B"} {
		if verifier, _ := webhooks.NewWebhook(request(secret).Delivery.Secret); verifier.Verify(body, r.Header) != nil {
			t.Errorf("secret %s does not sign", secret)
		}
	}
	if want := `{"eventId":"evt_00000001_1_001","name":"task.attention"`; !bytes.HasPrefix(body, []byte(want)) || !ids[r.Header.Get("X-MCP-Subscription-Id")] {
		t.Errorf("%s\n%v", body, r.Header)
	}

	f.reply = func(w http.ResponseWriter, _ []byte) { w.WriteHeader(http.StatusGone) }
	if err := errors.Join(Post(s, mine), sender.Run(t.Context())); err != nil || len(subscriptions(s)) > 0 {
		t.Errorf("after 410: %v, %v", err, subscriptions(s))
	}
}
