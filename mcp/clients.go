package mcp

import (
	"context"
	"slices"
	"sync"

	"github.com/mark3labs/mcp-go/mcp"
	"github.com/mark3labs/mcp-go/server"

	"github.com/coppice/coppice/runner"
)

// A client is the one of a server on stdio, or else a session, or all callers who have none.
type client struct {
	tasks *runner.Client

	mu sync.Mutex
	// asked has the latest requests that were put to the user.
	asked []askedRequest
}

type askedRequest struct{ program, taskID, requestID string }

type clientKey struct{}

func clientOf(ctx context.Context) *client { return ctx.Value(clientKey{}).(*client) }

func (c *client) noteAsked(ctx context.Context, f *form) {
	const kept = 1000
	c.mu.Lock()
	defer c.mu.Unlock()
	c.asked = append(c.asked[max(0, len(c.asked)-kept):], askedRequest{clientName(ctx), f.TaskID, f.RequestID})
}

func (c *client) wasAsked(ctx context.Context, f *form) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	return slices.Contains(c.asked, askedRequest{clientName(ctx), f.TaskID, f.RequestID})
}

// trackClients returns the options that give each tool call its client.
func trackClients(o Options) []server.ServerOption {
	var clients sync.Map
	hooks := &server.Hooks{}
	hooks.AddOnUnregisterSession(func(_ context.Context, session server.ClientSession) {
		if id := session.SessionID(); id != "" {
			clients.Delete(id)
		}
	})
	identify := func(next server.ToolHandlerFunc) server.ToolHandlerFunc {
		return func(ctx context.Context, call mcp.CallToolRequest) (*mcp.CallToolResult, error) {
			id, kind := "", runner.SoleClient
			if o.shared {
				kind = runner.Sessionless
				if session := server.ClientSessionFromContext(ctx); session != nil && session.SessionID() != "" {
					id, kind = session.SessionID(), runner.SessionClient
				}
			}
			known, _ := clients.LoadOrStore(id, &client{tasks: runner.NewClient(kind)})
			c := known.(*client)
			return next(runner.WithClient(context.WithValue(ctx, clientKey{}, c), c.tasks), call)
		}
	}
	return []server.ServerOption{server.WithHooks(hooks), server.WithToolHandlerMiddleware(identify)}
}

func clientName(ctx context.Context) string {
	if session, ok := server.ClientSessionFromContext(ctx).(server.SessionWithClientInfo); ok {
		return session.GetClientInfo().Name
	}
	return ""
}
