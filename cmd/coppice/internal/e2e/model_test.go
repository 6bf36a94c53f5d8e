//go:build unix

package e2e

import (
	"bytes"
	"cmp"
	"encoding/json"
	"io"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
)

// A model is a stand-in for the makers' APIs, on loopback. Like the stand-in agy, it
// obeys the prompt's lines that start with @, one for each reply.
type model struct {
	url string

	mu       sync.Mutex
	requests []string
	// results are what the agents' tools returned.
	results []string
	// After "@think", the final answer waits until thought is closed. thinking is set from then on.
	thought  chan struct{}
	thinking atomic.Bool
}

// An api is one maker's wire format.
type api struct {
	name string
	// tool returns the call by which this maker's agent writes, reads or runs.
	tool  func(verb, first, rest string) move
	reply func(w http.ResponseWriter, m move)
	// refusal is the body of an error with this status.
	refusal func(status int) args
}

// A move is words, or else a tool call.
type move struct {
	say, tool string
	input     args
}

var apis = map[string]api{
	"POST /v1/messages":          anthropicAPI,
	"POST /v1/responses":         responsesAPI,
	"POST /v1beta/models/{call}": geminiAPI,
	"POST /v1/chat/completions":  chatAPI,
}

// Every reply costs this many tokens.
const inputTokens, outputTokens = 90, 10

func newModel(t *testing.T) *model {
	m, routes := &model{thought: make(chan struct{})}, http.NewServeMux()
	for route, a := range apis {
		routes.HandleFunc(route, func(w http.ResponseWriter, r *http.Request) { m.serve(a, w, r) })
	}
	routes.HandleFunc("GET /v1beta/models", listGeminiModels)
	server := httptest.NewServer(routes)
	t.Cleanup(func() {
		server.CloseClientConnections()
		server.Close()
	})
	m.url = server.URL
	return m
}

func (m *model) lastRequest() string {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.requests[len(m.requests)-1]
}

// toolResults is empty behind a stand-in agent, which has no model.
func (m *model) toolResults() []string {
	if m == nil {
		return nil
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	return slices.Clone(m.results)
}

var workDir = regexp.MustCompile(`You are working in (.+?)\.(?:\s|$)`)

func (m *model) serve(a api, w http.ResponseWriter, r *http.Request) {
	body, _ := io.ReadAll(r.Body)
	prompt, results := lastExchange(bytes.ReplaceAll(body, []byte(`\\@`), []byte("@")))
	m.mu.Lock()
	m.requests, m.results = append(m.requests, r.URL.Path+" "+string(body)), results
	m.mu.Unlock()
	next, done := move{say: "Done."}, len(results)
	for line := range strings.Lines(prompt) {
		order, isOrder := strings.CutPrefix(strings.TrimSpace(line), "@")
		// "@quota" is for every agent, and "@codex:quota" for one.
		if only, rest, found := strings.Cut(order, ":"); found && !strings.Contains(only, " ") {
			order, isOrder = rest, isOrder && only == a.name
		}
		verb, rest, _ := strings.Cut(order, " ")
		if verb == "say" && isOrder {
			next.say = rest
		}
		// "@until WORD" keeps the agent at work until the model sees the word a second time.
		if verb == "until" && isOrder {
			verb, rest, isOrder, done = "run", "pwd", bytes.Count(body, []byte(rest)) < 2, 0
		}
		// One who is asked for JSON is reading a diff, whose lines may look like orders.
		if !isOrder || verb == "say" || verb == "think" || bytes.Contains(body, []byte("responseJsonSchema")) {
			continue
		}
		if done--; done >= 0 {
			continue
		}
		if status, refused := failureStatus(verb, rest); refused {
			w.Header().Set("Content-Type", "application/json")
			if verb == "quota" {
				w.Header().Set("Retry-After", "3600")
			}
			refusal := a.refusal(status)
			if verb == "limit" {
				refusal = reachLimit(w.Header(), rest)
			}
			w.WriteHeader(status)
			_ = json.NewEncoder(w).Encode(refusal)
			return
		}
		next = a.obey(verb, rest, prompt)
		break
	}
	if next.tool == "" && strings.Contains(prompt, "\n@think") {
		m.think(r)
	}
	w.Header().Set("Content-Type", "text/event-stream")
	a.reply(w, next)
}

func (m *model) think(r *http.Request) {
	m.thinking.Store(true)
	select {
	case <-m.thought:
	case <-r.Context().Done():
	}
}

// failureStatus reads "@quota", "@limit UNIX_TIME", "@signed-out" and "@fail STATUS".
func failureStatus(verb, rest string) (status int, fails bool) {
	given, _ := strconv.Atoi(rest)
	status, fails = map[string]int{"quota": 429, "limit": 429, "signed-out": 401, "fail": given}[verb]
	return status, fails
}

func (a api) obey(verb, order, prompt string) (m move) {
	first, rest, _ := strings.Cut(order, " ")
	switch {
	case verb == "tool":
		_ = json.Unmarshal([]byte(cmp.Or(rest, "{}")), &m.input)
		m.tool = first
		return m
	case verb == "run":
		return a.tool(verb, strings.ReplaceAll(order, "⏎", "\n"), "")
	case !filepath.IsAbs(first):
		first = filepath.Join(workDir.FindStringSubmatch(prompt)[1], first)
	}
	return a.tool(verb, first, rest+"\n")
}

// A turnItem is a message, or a part of one, in any of the wire formats.
type turnItem struct {
	Type, Role, Text string
	Content          json.RawMessage
	Parts            []turnItem
	Output           json.RawMessage
	FunctionResponse json.RawMessage
}

// lastExchange returns the last prompt that has orders or a briefing, and the tool
// results since.
func lastExchange(body []byte) (prompt string, results []string) {
	var request struct{ Messages, Input, Contents []turnItem }
	_ = json.Unmarshal(body, &request)
	var walk func(items []turnItem)
	walk = func(items []turnItem) {
		for _, item := range items {
			var inner []turnItem
			switch _, _ = json.Unmarshal(item.Content, &item.Text), json.Unmarshal(item.Content, &inner); {
			case item.Role == "assistant", item.Role == "model", item.Role == "system", item.Role == "developer":
			case item.Role == "tool", item.Type == "tool_result", item.Output != nil, item.FunctionResponse != nil:
				results = append(results, string(item.Content)+string(item.Output)+string(item.FunctionResponse))
			case strings.Contains(item.Text, "Your turn was cut short"): // it carries on with its orders
			case strings.Contains(item.Text, "\n@"), workDir.MatchString(item.Text):
				prompt, results = item.Text, nil
			default:
				walk(append(inner, item.Parts...))
			}
		}
	}
	walk(slices.Concat(request.Messages, request.Input, request.Contents))
	return prompt, results
}
