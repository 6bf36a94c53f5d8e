//go:build unix

package e2e

import (
	"bufio"
	"bytes"
	"context"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/coppice/coppice/runner/task"
)

// A site is a server on HTTP, with a session.
type site struct {
	*world
	url, token, session string
	// kill ends the server as a crash would.
	kill func()
}

func (w *world) serveHTTP() *site {
	cmd := w.command("coppice", "serve", "--http", "0")
	stderr, err := cmd.StderrPipe()
	must(w.t, err)
	must(w.t, cmd.Start())
	w.t.Cleanup(func() {
		if cmd.ProcessState == nil {
			_ = cmd.Process.Signal(syscall.SIGTERM)
			must(w.t, cmd.Wait())
		}
	})
	line, _ := bufio.NewReader(stderr).ReadString('\n')
	said := regexp.MustCompile(`(http://127\.0\.0\.1:\d+)/mcp; the bearer token is in (.*)`).FindStringSubmatch(line)
	if said == nil {
		w.t.Fatalf("it said %q", line)
	}
	s := &site{world: w, url: said[1], token: w.sh("printf %s \"$COPPICE_HTTP_TOKEN\" | grep . || cat " + said[2])}
	s.kill = func() { _, _ = cmd.Process.Kill(), cmd.Wait() }
	_, hello := s.post(w.t.Context(), args{"id": 0, "method": "initialize", "params": args{"protocolVersion": "2025-06-18"}})
	contains(w.t, "the reply to initialize", hello, "instructions")
	return s
}

// request takes headers as names and values in turn.
func (s *site) request(ctx context.Context, method, path, body string, headers ...string) (status int, reply string) {
	req, _ := http.NewRequestWithContext(ctx, method, s.url+path, strings.NewReader(body))
	for header := range slices.Chunk(append([]string{"Authorization", "Bearer " + s.token, "Content-Type", "application/json", "Mcp-Session-Id", s.session}, headers...), 2) {
		req.Header.Set(header[0], header[1])
	}
	response, err := http.DefaultClient.Do(req)
	if err != nil {
		return 0, err.Error()
	}
	defer func() { _ = response.Body.Close() }()
	if s.session == "" {
		s.session = response.Header.Get("Mcp-Session-Id")
	}
	data, _ := io.ReadAll(response.Body)
	return response.StatusCode, string(data)
}

func (s *site) post(ctx context.Context, message args, headers ...string) (status int, reply string) {
	message["jsonrpc"] = "2.0"
	return s.request(ctx, http.MethodPost, "/mcp", asJSON(message), headers...)
}

func delegation(id int, arguments args) args {
	return args{"id": id, "method": "tools/call", "params": args{"name": "general_task", "arguments": arguments, "_meta": args{"progressToken": "p"}}}
}

func TestHTTPWantsItsTokenAndNoForeignOrigin(t *testing.T) {
	const token = "a-token-that-is-long-enough"
	w := newWorld(t)
	contains(t, "a short token", w.with("COPPICE_HTTP_TOKEN=short").coppice("serve", "--http", "0").stderr, "16 characters")
	s := w.with("COPPICE_HTTP_TOKEN=" + token).serveHTTP()
	for header, want := range map[[2]string]int{
		{"Authorization", ""}: 401, {"Authorization", "Bearer wrong"}: 401, {"Authorization", token}: 401,
		{"Origin", "https://example.com"}: 403, {"Origin", "http://localhost.example.com"}: 403, {"Origin", "null"}: 403, {"Origin", "http://localhost:3000"}: 200,
	} {
		call, _ := s.post(t.Context(), args{"id": 1, "method": "tools/list"}, header[:]...)
		metrics, _ := s.request(t.Context(), http.MethodGet, "/metrics", "", header[:]...)
		same(t, fmt.Sprint(header), [2]int{call, metrics}, [2]int{want, want})
	}
	_, reply := s.post(t.Context(), delegation(2, args{"prompt": "env"}))
	contains(t, "a delegation", reply, "COPPICE_TASK_ID", "success")
	lacks(t, "the agent's environment", reply, token)
	_, metrics := s.request(t.Context(), http.MethodGet, "/metrics", "")
	contains(t, "the metrics", metrics, `{backend="sh",status="success"} 1`)
	status, _ := s.request(t.Context(), http.MethodPost, "/mcp", strings.Repeat(" ", 8<<20+1))
	same(t, "a huge message", status, http.StatusRequestEntityTooLarge)
}

func TestOverHTTPOnlyTheClientsWordCancelsATask(t *testing.T) {
	w := newWorld(t)
	s, c := w.serveHTTP(), w.serve()
	same(t, "the token's file", w.sh("ls -l ../state/http-token | cut -c1-10"), "-rw-------")
	wait, open := w.gate()
	begin := func(ctx context.Context, id int, name string) (reply chan string) {
		reply = make(chan string, 1)
		go func() {
			_, text := s.post(ctx, delegation(id, args{"name": name, "prompt": "echo holding; " + wait}))
			reply <- text
		}()
		eventually(t, name+" starts", func() bool { return len(c.list()) == id })
		c.held(name)
		return reply
	}
	line, drop := context.WithCancel(t.Context())
	dropped := begin(line, 1, "dropped")
	drop()
	<-dropped
	cancelled := begin(t.Context(), 2, "cancelled")
	cancel := func(id int) args { return args{"method": "notifications/cancelled", "params": args{"requestId": id}} }
	other := &site{world: w, url: s.url, token: s.token}
	other.post(t.Context(), args{"id": 0, "method": "initialize", "params": args{"protocolVersion": "2025-06-18"}})
	other.post(t.Context(), cancel(1))
	_, reply := other.post(t.Context(), args{"id": 1, "method": "tools/call", "params": args{"name": "watch_task", "arguments": args{"cancel": true}}})
	contains(t, "a cancel that names no task", reply, "name the task")
	other.request(t.Context(), http.MethodDelete, "/mcp", "")
	status, _ := other.post(t.Context(), args{"id": 2, "method": "ping"})
	same(t, "a session that has ended", status, http.StatusNotFound)

	meta := args{"io.modelcontextprotocol/protocolVersion": "2026-07-28", "io.modelcontextprotocol/clientCapabilities": args{}}
	modern, noSession := delegation(3, args{"name": "modern", "prompt": "echo holding; " + wait}), []string{"Mcp-Session-Id", "", "Mcp-Protocol-Version", "2026-07-28"}
	modern["params"].(args)["_meta"] = meta
	go s.post(t.Context(), modern, append(noSession, "Mcp-Method", "tools/call", "Mcp-Name", "general_task")...)
	eventually(t, "a call without a session starts", func() bool { return len(c.list()) == 3 })
	anybody := cancel(3)
	anybody["params"].(args)["_meta"] = meta
	s.post(t.Context(), anybody, append(noSession, "Mcp-Method", "notifications/cancelled")...)

	s.post(t.Context(), cancel(2))
	ended(t, c.wait("cancelled"), task.Error, task.Cancelled)
	<-cancelled
	open()
	ended(t, c.wait("dropped"), task.Success, task.Completed)
	ended(t, c.wait("modern"), task.Success, task.Completed)
}

// The suite's other scenarios need its own server's tools, prompts and resources, or logging
// and subscriptions, which Coppice does not declare.
var conformanceScenarios = []string{
	"server-initialize", "ping", "completion-complete", "tools-list", "resources-list", "prompts-list", "server-sse-multiple-streams", "dns-rebinding-protection",
}

func TestTheMCPConformanceSuite(t *testing.T) {
	suite := os.Getenv("COPPICE_MCP_CONFORMANCE")
	if suite == "" {
		t.Skip("set COPPICE_MCP_CONFORMANCE to the folder .tools, after scripts/install-tools conformance")
	}
	s := newWorld(t).serveHTTP()
	// The suite cannot send a token.
	target, _ := url.Parse(s.url)
	proxy := httptest.NewServer(&httputil.ReverseProxy{FlushInterval: -1, Rewrite: func(r *httputil.ProxyRequest) {
		r.SetURL(target)
		r.Out.Host = r.In.Host
		r.Out.Header.Set("Authorization", "Bearer "+s.token)
		if r.Out.Body != nil {
			// The reply's first flush closes the request's body. If the transport is still
			// reading that, it drops the connection.
			body, _ := io.ReadAll(r.In.Body)
			r.Out.Body = io.NopCloser(bytes.NewReader(body))
		}
	}})
	defer proxy.Close()
	out := run(s.command("env", suite+"/node/bin/node", suite+"/conformance/node_modules/.bin/conformance", "server", "--url", proxy.URL+"/mcp", "--suite", "all"))
	for _, scenario := range conformanceScenarios {
		if !regexp.MustCompile(`✓ ` + scenario + `: [1-9]\d* passed, 0 failed`).MatchString(out.stdout) {
			t.Errorf("%s did not pass:\n%s%s", scenario, out.stdout, out.stderr)
		}
	}
}
