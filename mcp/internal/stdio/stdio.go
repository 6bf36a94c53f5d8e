// Package stdio carries an mcp-go server over a pair of pipes.
//
// mcp-go's own transport does not do for tasks: blocked calls use up its 100 workers, it takes
// messages of any size, and it ends a call in the same way whether the client cancelled it or
// went away. Of Coppice it imports only runner/text.
package stdio

import (
	"bufio"
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"sync"

	"github.com/mark3labs/mcp-go/mcp"
	"github.com/mark3labs/mcp-go/server"
)

// A Handler answers one message, or returns nil for a notification.
type Handler = func(context.Context, json.RawMessage) mcp.JSONRPCMessage

type connection struct {
	handle  Handler
	client  *session
	replies chan mcp.JSONRPCMessage
	// calls is the context of tool calls, which outlives the input. others is that of other requests.
	calls, others context.Context
	handlers      sync.WaitGroup
	// cancels holds a context.CancelFunc for each request's id.
	cancels sync.Map
}

// Serve handles each request in a goroutine of its own. When in or ctx ends it
// calls onClose, which must make blocked calls return, and sends their replies.
func Serve(
	ctx context.Context, s *server.MCPServer, handle Handler, in io.Reader, out io.Writer, onClose func(),
) error {
	replies := make(chan mcp.JSONRPCMessage, 64)
	client := &session{
		SessionWithClientInfo: server.NewInProcessSession("stdio", nil),
		notifications:         make(chan mcp.JSONRPCNotification, 1024), out: replies,
	}
	client.Initialize() // the newest protocol has no handshake
	if err := s.RegisterSession(ctx, client); err != nil {
		return err
	}
	defer s.UnregisterSession(ctx, client.SessionID())
	calls := s.WithContext(context.WithoutCancel(ctx), client)
	others, endOthers := context.WithCancel(calls)
	c := &connection{handle: handle, client: client, replies: replies, calls: calls, others: others}
	var writer sync.WaitGroup
	writer.Go(func() { write(out, client.notifications, c.replies) })

	err := c.dispatchAll(ctx, in)
	onClose()
	endOthers()
	c.handlers.Wait()
	close(c.replies)
	writer.Wait()
	return err
}

func (c *connection) dispatchAll(ctx context.Context, in io.Reader) error {
	// A read of in cannot be interrupted, but a read of a pipe can.
	piped, feed := io.Pipe()
	go func() {
		_, err := io.Copy(feed, in)
		feed.CloseWithError(err)
	}()
	defer context.AfterFunc(ctx, func() { _ = piped.Close() })()
	for reader := bufio.NewReaderSize(piped, 1<<16); ; {
		next, err := read(reader)
		if ctx.Err() != nil {
			return nil
		}
		c.dispatch(next)
		if errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
	}
}

func (c *connection) dispatch(m message) {
	if m.oversized {
		c.replies <- mcp.NewJSONRPCError(m.guessID(), mcp.INVALID_REQUEST,
			fmt.Sprintf("the message is over the limit of %d MiB", maxMessage>>20), nil)
		return
	}
	if len(bytes.TrimSpace(m.data)) == 0 {
		return
	}
	var header struct {
		ID     json.RawMessage `json:"id"`
		Method mcp.MCPMethod   `json:"method"`
		Result json.RawMessage `json:"result"`
		Error  json.RawMessage `json:"error"`
		Params struct {
			RequestID json.RawMessage `json:"requestId"`
		} `json:"params"`
	}
	_ = json.Unmarshal(m.data, &header) // the server reports what is malformed
	if header.Method == "" && (header.Result != nil || header.Error != nil) {
		c.client.deliver(header.ID, header.Result)
		return
	}
	cancelNamed, running := c.cancels.Load(string(header.Params.RequestID))
	if running && header.Method == mcp.MethodNotificationCancelled {
		cancelNamed.(context.CancelFunc)()
	}
	// Handle a handshake in order, since later messages depend on it.
	if header.ID == nil || header.Method == mcp.MethodInitialize {
		if reply := c.handle(c.calls, m.data); reply != nil {
			c.replies <- reply
		}
		return
	}
	parent := c.others
	if header.Method == mcp.MethodToolsCall {
		parent = c.calls
	}
	ctx, cancel := context.WithCancel(parent)
	_, duplicate := c.cancels.LoadOrStore(string(header.ID), cancel)
	c.handlers.Go(func() {
		defer cancel()
		reply := c.handle(ctx, m.data)
		if !duplicate {
			c.cancels.Delete(string(header.ID))
		}
		// A request that the client cancelled gets no reply.
		if cancelled := ctx.Err() != nil && parent.Err() == nil; reply != nil && !cancelled {
			c.replies <- reply
		}
	})
}

// write sends a call's notifications before its reply. It goes on after an error,
// so that no handler is left blocked when the client has gone.
func write(out io.Writer, notifications <-chan mcp.JSONRPCNotification, replies <-chan mcp.JSONRPCMessage) {
	encoder := json.NewEncoder(out)
	for {
		select {
		case notification := <-notifications:
			_ = encoder.Encode(notification)
		case reply, open := <-replies:
			if !open {
				return
			}
			for range len(notifications) {
				_ = encoder.Encode(<-notifications)
			}
			_ = encoder.Encode(reply)
		}
	}
}
