package mcp

import (
	"bytes"
	"context"
	"encoding/json"
	"net"
	"net/http"
	"sync"
	"sync/atomic"
	"time"

	"github.com/mark3labs/mcp-go/mcp"
	"github.com/mark3labs/mcp-go/server"

	"github.com/coppice/coppice/runner"
)

// A connection is the HTTP request that carries one tool call.
type connection struct {
	http.ResponseWriter
	body []byte
	// up ends when the client has gone, and current when it has repeated the call under the same id.
	up, current   context.Context
	drop, replace context.CancelFunc
	served        chan struct{}
	// formID is the id of the last elicitation that was sent.
	formID atomic.Int64
}

type connectionKey struct{}

func newConnection(ctx context.Context, w http.ResponseWriter, body []byte) *connection {
	c := &connection{ResponseWriter: w, body: body, served: make(chan struct{})}
	c.up, c.drop = context.WithCancel(ctx)
	c.current, c.replace = context.WithCancel(context.Background())
	return c
}

// connectionOf returns nil on stdio.
func connectionOf(ctx context.Context) *connection {
	c, _ := ctx.Value(connectionKey{}).(*connection)
	return c
}

// Write notes an elicitation's id, which is needed to withdraw it, and which mcp-go does not tell.
func (c *connection) Write(event []byte) (int, error) {
	var request struct {
		ID     int64         `json:"id"`
		Method mcp.MCPMethod `json:"method"`
	}
	if data, isEvent := bytes.CutPrefix(event, []byte("event: message\ndata: ")); isEvent &&
		json.Unmarshal(data, &request) == nil && request.Method == mcp.MethodElicitationCreate {
		c.formID.Store(request.ID)
	}
	return c.ResponseWriter.Write(event)
}

func (c *connection) Flush() { _ = http.NewResponseController(c.ResponseWriter).Flush() }

// withdrawForm tells the client to close the last form. On stdio, where c is nil, the transport does that.
func (c *connection) withdrawForm(ctx context.Context) {
	if c == nil {
		return
	}
	if id := c.formID.Swap(0); id != 0 {
		_ = server.ServerFromContext(ctx).SendNotificationToClient(ctx, string(mcp.MethodNotificationCancelled),
			map[string]any{"requestId": id})
	}
}

// untilReplaced returns a context that also ends when the call is repeated under the same id.
func untilReplaced(ctx context.Context) (_ context.Context, stop func() bool) {
	c := connectionOf(ctx)
	if c == nil {
		return ctx, func() bool { return false }
	}
	ctx, cancel := context.WithCancelCause(ctx)
	return ctx, context.AfterFunc(c.current, func() { cancel(runner.ErrReplaced) })
}

// connections has the calls that are being served, by session and id.
type connections struct{ byID sync.Map }

// claim lets a call replace the one that has its id, if that has dropped or is the same message. mcp-go refuses
// an id that is in use.
func (open *connections) claim(id string, c *connection) (release func()) {
	for {
		other, inUse := open.byID.LoadOrStore(id, c)
		if !inUse {
			return func() {
				open.byID.Delete(id)
				close(c.served)
			}
		}
		earlier := other.(*connection)
		if earlier.up.Err() == nil && !bytes.Equal(earlier.body, c.body) {
			return func() {}
		}
		earlier.drop()
		earlier.replace()
		<-earlier.served
	}
}

// probeOften finds out within about a second that a client has given up a connection without saying so.
func probeOften(ctx context.Context, conn net.Conn) context.Context {
	if tcp, ok := conn.(*net.TCPConn); ok {
		_ = tcp.SetKeepAliveConfig(net.KeepAliveConfig{Enable: true, Idle: time.Second, Interval: time.Second, Count: 120})
	}
	return ctx
}
