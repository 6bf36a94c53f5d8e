package mcp

import (
	"bytes"
	"context"
	"crypto/sha256"
	"crypto/subtle"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/mark3labs/mcp-go/mcp"
	"github.com/mark3labs/mcp-go/server"

	"github.com/coppice/coppice/runner"
)

const maxRequest = 8 << 20

// ServeHTTP speaks streamable HTTP at /mcp, and serves /metrics, until ctx ends. Every
// request needs the bearer token.
func ServeHTTP(ctx context.Context, r *runner.Runner, o Options, listener net.Listener, token string) error {
	o.shared = true
	s, err := newServer(r, o)
	if err != nil {
		return err
	}
	if token == "" {
		return errors.New("a token is required")
	}
	defer sweep(ctx, r)()
	routes := http.NewServeMux()
	// Nothing is ever sent unasked, so there is no stream to listen on.
	routes.Handle("/mcp", detachCalls(r, server.NewStreamableHTTPServer(s,
		server.WithStateful(true), server.WithDisableStreaming(true), server.WithSessionIdleTTL(48*time.Hour))))
	routes.HandleFunc("GET /metrics", func(w http.ResponseWriter, req *http.Request) {
		metrics, err := r.Metrics(req.Context())
		if err != nil {
			http.Error(w, err.Error(), http.StatusInternalServerError)
			return
		}
		w.Header().Set("Content-Type", "text/plain; version=0.0.4; charset=utf-8")
		_, _ = io.WriteString(w, metrics.Prometheus())
	})
	web := &http.Server{Handler: authorize(token, routes), ReadHeaderTimeout: 10 * time.Second, ConnContext: probeOften}
	failed := make(chan error, 1)
	go func() { failed <- web.Serve(listener) }()
	select {
	case err := <-failed:
		return err
	case <-ctx.Done():
	}
	r.StopWaiting()
	deadline, stop := context.WithTimeout(context.WithoutCancel(ctx), 10*time.Second)
	defer stop()
	if web.Shutdown(deadline) != nil {
		return web.Close()
	}
	return nil
}

func authorize(token string, next http.Handler) http.Handler {
	want := sha256.Sum256([]byte(token))
	return http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
		scheme, given, _ := strings.Cut(req.Header.Get("Authorization"), " ")
		switch got := sha256.Sum256([]byte(given)); {
		case isForeign(req.Header.Get("Origin")):
			http.Error(w, "a page of another origin may not call this server", http.StatusForbidden)
		case !strings.EqualFold(scheme, "Bearer") || subtle.ConstantTimeCompare(got[:], want[:]) == 0:
			w.Header().Set("WWW-Authenticate", "Bearer")
			http.Error(w, "send the header Authorization: Bearer TOKEN", http.StatusUnauthorized)
		default:
			next.ServeHTTP(w, req)
		}
	})
}

func isForeign(origin string) bool {
	u, err := url.Parse(origin)
	return origin != "" && (err != nil || u.Hostname() != "localhost" && !net.ParseIP(u.Hostname()).IsLoopback())
}

// detachCalls lets a tool call go on when its connection drops: only a cancel notification
// stops it. It also answers the methods of MCP Events.
func detachCalls(r *runner.Runner, next http.Handler) http.Handler {
	events := withEvents(r, func(context.Context, json.RawMessage) mcp.JSONRPCMessage { return nil })
	var open connections
	return http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
		body, err := io.ReadAll(http.MaxBytesReader(w, req.Body, maxRequest))
		if err != nil {
			why := fmt.Sprintf("the message was cut short, or is over the limit of %d MiB", maxRequest>>20)
			http.Error(w, why, http.StatusRequestEntityTooLarge)
			return
		}
		if reply := events(req.Context(), body); reply != nil {
			w.Header().Set("Content-Type", "application/json")
			_ = json.NewEncoder(w).Encode(reply)
			return
		}
		var call struct {
			ID     mcp.RequestId `json:"id"`
			Method mcp.MCPMethod `json:"method"`
		}
		_ = json.Unmarshal(body, &call)
		req.Body = io.NopCloser(bytes.NewReader(body))
		sessionless := req.Header.Get(server.HeaderKeySessionID) == "" ||
			req.Header.Get(server.HeaderKeyProtocolVersion) >= mcp.ProtocolVersion20260728
		switch {
		case call.Method == "notifications/cancelled" && sessionless:
			// Without a session, the request id could name another client's call.
			w.WriteHeader(http.StatusAccepted)
			return
		case call.Method == mcp.MethodToolsCall:
			c := newConnection(req.Context(), w, body)
			if !sessionless {
				defer open.claim(req.Header.Get(server.HeaderKeySessionID)+" "+call.ID.String(), c)()
			}
			ctx, cancel := context.WithCancel(context.WithValue(context.WithoutCancel(req.Context()), connectionKey{}, c))
			defer cancel()
			w, req = c, req.WithContext(ctx)
		}
		next.ServeHTTP(w, req)
	})
}
