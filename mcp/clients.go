package mcp

import (
	"context"
	"sync"

	"github.com/mark3labs/mcp-go/mcp"
	"github.com/mark3labs/mcp-go/server"

	"github.com/coppice/coppice/runner"
)

// trackClients returns the options that make each tool call that of a runner.Client: the one of a server on stdio,
// or else that of its session.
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
			id := ""
			if session := server.ClientSessionFromContext(ctx); session != nil && o.shared {
				id = session.SessionID()
			}
			client, _ := clients.LoadOrStore(id, runner.NewClient(o.shared && id == ""))
			return next(runner.WithClient(ctx, client.(*runner.Client)), call)
		}
	}
	return []server.ServerOption{server.WithHooks(hooks), server.WithToolHandlerMiddleware(identify)}
}
