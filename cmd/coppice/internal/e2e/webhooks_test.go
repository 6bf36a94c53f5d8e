//go:build linux

package e2e

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	webhooks "github.com/standard-webhooks/standard-webhooks/libraries/go"

	"github.com/coppice/coppice/runner/task"
)

var oldSecret, newSecret = "whsec_" + strings.Repeat("A", 32), "whsec_" + strings.Repeat("B", 32)

type delivery struct {
	header http.Header
	body   []byte
	// answer takes the status to reply with.
	answer chan int
}

func (d delivery) id() string { return d.header.Get("webhook-id") }

func (d delivery) signedWith(secret string) bool {
	verifier, _ := webhooks.NewWebhook(secret)
	return verifier.Verify(d.body, d.header) == nil
}

// receiver returns its URL, and a function that waits for a request.
func receiver(t *testing.T) (url string, next func() delivery) {
	deliveries := make(chan delivery)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		if r.URL.Path != "/hook" {
			t.Errorf("a redirect was followed to %s", r.URL)
		}
		d := delivery{r.Header, body, make(chan int, 1)}
		select {
		case deliveries <- d:
			w.Header().Set("Location", "/elsewhere")
			w.WriteHeader(<-d.answer)
		case <-t.Context().Done():
		}
	}))
	t.Cleanup(server.Close)
	return server.URL + "/hook", func() delivery {
		t.Helper()
		select {
		case d := <-deliveries:
			return d
		case <-time.After(patience):
			t.Fatal("no webhook came")
			return delivery{}
		}
	}
}

func (w *world) webhook(url string, secrets ...string) {
	w.configure("", fmt.Sprintf("[[webhooks]]\nurl = %q\nsecrets = %s", url, asJSON(secrets)))
}

func (w *world) couriers() []ownProcess {
	return slices.DeleteFunc(w.processes(), func(p ownProcess) bool { return !strings.HasSuffix(p.role, " _deliver") })
}

func TestAReceiverThatWasDownGetsEveryEventSigned(t *testing.T) {
	w := newWorld(t)
	url, next := receiver(t)
	w.webhook(url, oldSecret)
	c := w.serve()
	c.work("Secret plans.\n@write docs/aubergine x\n@say Secret answer.", onAgy, args{"edit_scope": []string{"src"}, "name": "stray"})
	c.run("false", args{"name": "broken"})
	c.work("true", args{"supervise": false})

	tries, accepted := map[string]int{}, map[string]string{}
	for len(accepted) < 3 {
		d := next()
		if tries[d.id()]++; tries[d.id()] < 3 {
			d.answer <- []int{http.StatusServiceUnavailable, http.StatusTemporaryRedirect}[tries[d.id()]-1]
			continue
		}
		var body struct {
			Type string
			Data task.Event
		}
		must(t, json.Unmarshal(d.body, &body))
		accepted[body.Type] = fmt.Sprint(body.Data.Name, " ", body.Data.Status, " ", d.signedWith(oldSecret), d.signedWith(newSecret))
		lacks(t, "the body", string(d.body), "Secret", "aubergine", w.dir)
		d.answer <- http.StatusNoContent
	}
	same(t, "the events", accepted, map[string]string{"task.out_of_scope": "stray running true false", "task.completed": "stray success true false", "task.failed": "broken error true false"})
	eventually(t, "the courier ends", func() bool { return len(w.couriers()) == 0 })
	same(t, "ids, and what is left", fmt.Sprint(len(tries), w.sh("ls ../state/outbox")), "3")
	contains(t, "the log", w.read("../state/webhooks.log"), "status 503")
	same(t, "secrets in the state folder", w.sh("grep -rl whsec_ ../state || true"), "")
}

func TestAnEventOutlivesItsCourierAndAChangeOfSecret(t *testing.T) {
	w := newWorld(t)
	url, next := receiver(t)
	w.webhook(url, oldSecret)
	w.serve().work("true")
	first := next()
	must(t, syscall.Kill(w.couriers()[0].pid, syscall.SIGKILL))
	eventually(t, "the courier has gone", func() bool { return len(w.couriers()) == 0 })
	first.answer <- http.StatusOK

	w.webhook(url, newSecret, oldSecret)
	w.coppice("list")
	again := next()
	again.answer <- http.StatusOK
	same(t, "the second delivery", fmt.Sprint(again.id(), string(again.body), again.signedWith(oldSecret), again.signedWith(newSecret)), fmt.Sprint(first.id(), string(first.body), true, true))
	eventually(t, "the courier ends", func() bool { return len(w.couriers()) == 0 })

	w.webhook(url, "whsec_c2hvcnQ=")
	refusal := w.coppice("list").stderr
	contains(t, "a short secret", refusal, "webhook 1", "24 to 64 bytes")
	lacks(t, "the error", refusal, "c2hvcnQ")
}

func TestMCPEventsAreOffUnlessEnabledAndRefuseALocalURL(t *testing.T) {
	w := newWorld(t)
	off := w.serve()
	contains(t, "events/list", off.await(off.send("events/list", args{})).Error.Message, "not found")
	lacks(t, "the capabilities", string(off.hello), "modelcontextprotocol/events")

	w.configure("mcp_events = true")
	c := w.serve()
	contains(t, "the capabilities", string(c.hello), "io.modelcontextprotocol/events")
	contains(t, "events/list", string(c.await(c.send("events/list", args{})).Result), `"name":"task.attention"`, `"delivery":["webhook"]`, "batch_id")
	url, _ := receiver(t)
	subscribe := func(url string, arguments args) string {
		delivery := args{"mode": "webhook", "url": url, "secret": newSecret}
		return c.await(c.send("events/subscribe", args{"name": "task.attention", "arguments": arguments, "delivery": delivery})).Error.Message
	}
	contains(t, "plain HTTP", subscribe(url, args{}), "https://")
	contains(t, "loopback", subscribe(strings.Replace(url, "http", "https", 1), args{}), "not a public address")
	contains(t, "a misspelt argument", subscribe(url, args{"task": "x"}), "unknown argument: task")
	same(t, "unsubscribing from nothing", string(c.await(c.send("events/unsubscribe", args{"name": "task.attention", "delivery": args{"url": url}})).Result), "{}")
}
