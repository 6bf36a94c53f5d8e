package stdio

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"

	"github.com/mark3labs/mcp-go/mcp"
	"github.com/mark3labs/mcp-go/server"
)

// A session is the one client. It is mcp-go's in-process session with a longer buffer, and with elicitation
// that goes over the pipes.
type session struct {
	server.SessionWithClientInfo
	notifications chan mcp.JSONRPCNotification
	out           chan<- mcp.JSONRPCMessage

	lastID atomic.Int64
	// awaited holds a channel for the result of each request that was sent, by id.
	awaited sync.Map
}

func (s *session) NotificationChannel() chan<- mcp.JSONRPCNotification { return s.notifications }

// RequestElicitation withdraws the request if ctx ends first.
func (s *session) RequestElicitation(
	ctx context.Context, request mcp.ElicitationRequest,
) (*mcp.ElicitationResult, error) {
	id, results := s.lastID.Add(1), make(chan json.RawMessage, 1)
	s.awaited.Store(fmt.Sprint(id), results)
	defer s.awaited.Delete(fmt.Sprint(id))
	s.out <- mcp.JSONRPCRequest{
		JSONRPC: mcp.JSONRPC_VERSION, ID: mcp.NewRequestId(id), Params: request.Params,
		Request: mcp.Request{Method: string(mcp.MethodElicitationCreate)},
	}
	select {
	case data := <-results:
		var result mcp.ElicitationResult
		if json.Unmarshal(data, &result) != nil {
			return nil, errors.New("the client gave no result")
		}
		return &result, nil
	case <-ctx.Done():
		s.out <- map[string]any{
			"jsonrpc": mcp.JSONRPC_VERSION, "method": mcp.MethodNotificationCancelled, "params": map[string]any{"requestId": id},
		}
		return nil, ctx.Err()
	}
}

// deliver takes a response's result, which an error does not have. One that comes too late is dropped.
func (s *session) deliver(id, result json.RawMessage) {
	if results, awaited := s.awaited.LoadAndDelete(string(id)); awaited {
		results.(chan json.RawMessage) <- result
	}
}
