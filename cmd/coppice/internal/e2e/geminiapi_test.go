//go:build linux

package e2e

import (
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/coppice/coppice/runner/task"
)

// A canned reply has a status, and lines of a stream or an error's body.
type canned struct {
	status int
	body   string
}

func chunkOf(words, finish string) string {
	return "data: " + asJSON(args{"candidates": []args{{"content": args{"parts": []args{{"text": "Hm.", "thought": true}, {"text": words}}}, "finishReason": finish}}}) + "\r\n\r\n"
}

func apiError(code int, message string, details ...args) string {
	return asJSON(args{"error": args{"code": code, "message": message, "details": details}})
}

func TestTheGeminiAPIsFailuresAreToldTruly(t *testing.T) {
	w := newWorld(t)
	var mu sync.Mutex
	var script []canned
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		mu.Lock()
		defer mu.Unlock()
		if len(script) == 0 || r.Header.Get("x-goog-api-key") != "the-key" || strings.Contains(r.URL.String(), "the-key") {
			t.Errorf("an unexpected request: %s %v", r.URL, r.Header)
			return
		}
		w.Header().Set("Location", "/elsewhere")
		w.WriteHeader(script[0].status)
		_, _ = io.WriteString(w, script[0].body)
		script = script[1:]
	}))
	defer server.Close()
	c := w.with("COPPICE_BACKEND=gemini-api", "GEMINI_API_KEY=the-key", "GOOGLE_GEMINI_BASE_URL="+server.URL).serve()
	soon, whole := args{"retryDelay": "0.01s"}, canned{200, chunkOf("Who", "") + chunkOf("le.", "STOP")}
	for want, replies := range map[string][]canned{
		"completed Whole.":                    {{429, apiError(429, "Slow down.", soon)}, {200, chunkOf("Half", "") + "data: " + apiError(500, "Oops.", soon) + "\n"}, whole},
		"completed Whole. cut short":          {{200, chunkOf("Half", "")}, whole},
		"completed long":                      {{200, chunkOf(strings.Repeat("long", 50_000), "STOP")}},
		"quota daily":                         {{429, apiError(429, "daily", soon, args{"violations": []args{{"quotaId": "RequestsPerDay"}}})}},
		"quota limit: 0":                      {{429, apiError(429, "limit: 0, model: x", soon)}},
		"quota later":                         {{429, apiError(429, "later", args{"retryDelay": "3600s"})}},
		"unreachable Busy.":                   slices.Repeat([]canned{{503, apiError(503, "Busy.", soon)}}, 5),
		"auth [key] GEMINI_API_KEY":           {{400, apiError(400, "API key not valid: the-key")}},
		"auth Denied.":                        {{403, apiError(403, "Denied.")}},
		"crashed region":                      {{400, apiError(400, "Not in your region.")}},
		"crashed 404":                         {{404, "<html>"}},
		"crashed 307":                         {{307, ""}},
		"crashed Bare.":                       {{200, chunkOf("Half", "") + strings.ReplaceAll(apiError(400, "Bare."), ",", ",\n")}},
		"crashed blocked: PROHIBITED_CONTENT": {{200, `data: {"promptFeedback":{"blockReason":"PROHIBITED_CONTENT"}}` + "\n"}},
		"crashed Half MAX_TOKENS":             {{200, chunkOf("Half", "MAX_TOKENS")}},
		"crashed SOMETHING_NEW":               {{200, chunkOf("", "SOMETHING_NEW")}},
		"empty_answer no text":                {{200, `data: {"candidates":[{"finishReason":"STOP"}]}` + "\n"}},
	} {
		mu.Lock()
		script = replies
		mu.Unlock()
		r := call[task.Result](c, "explore_task", args{"prompt": "Hello."})
		reason, words, _ := strings.Cut(want, " ")
		same(t, want, string(r.FinishedReason), reason)
		contains(t, want, r.Response+r.Error+r.Notes, strings.Fields(words)...)
		lacks(t, want, r.Response, "Hm.", "HalfWho")
		same(t, want+": resets_at is known", !r.ResetsAt.IsZero(), want == "quota daily" || want == "quota later")
		if want == "quota daily" {
			contains(t, "midnight in California", "07:00:00 08:00:00", r.ResetsAt.UTC().Format(time.TimeOnly))
		}
		mu.Lock()
		same(t, want+": replies left", len(script), 0)
		mu.Unlock()
	}
	same(t, "files with the key", w.sh("grep -rl the-key ../state || true"), "")
	contains(t, "an edit", c.refusal("general_task", args{"prompt": "x"}), "cannot edit")
	contains(t, "no key", w.serve().refusal("explore_task", args{"prompt": "x", "backend": "gemini-api"}), "set GEMINI_API_KEY")
}

func TestTheGeminiAPIHasEachPromptOnceAfterAnInterrupt(t *testing.T) {
	w, requests := newWorld(t), make(chan string, 2)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		if requests <- string(body); strings.Contains(string(body), "leek") {
			_, _ = io.WriteString(w, chunkOf("Done.", "STOP"))
			return
		}
		<-r.Context().Done()
	}))
	defer server.Close()
	c := w.with("COPPICE_BACKEND=gemini-api", "GEMINI_API_KEY=dummy", "GOOGLE_GEMINI_BASE_URL="+server.URL).serve()
	id := call[task.Handle](c, "explore_task", args{"prompt": "The aubergine.", "background": true}).TaskID
	eventually(t, "the model is asked", func() bool { return len(requests) == 1 })
	<-requests
	c.message(id, "The leek.", interrupting)
	ended(t, c.wait(id), task.Success, task.Completed)
	last := <-requests
	same(t, "how often it has each", []int{strings.Count(last, "aubergine"), strings.Count(last, "leek")}, []int{1, 1})
	same(t, "its messages", strings.Count(last, `"role":"user"`), 2)
}
