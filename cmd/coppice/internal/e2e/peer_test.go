//go:build unix

package e2e

import (
	"bufio"
	"context"
	"encoding/json"
	"io"
	"maps"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/coppice/coppice/runner/task"
)

// A peer is a client on either transport and of either era, whose test reads all that the server sends, in order.
type peer struct {
	t            *testing.T
	name         string
	capabilities args
	// modern is protocol 2026-07-28.
	modern bool

	// write sends a message. Over HTTP its connection drops when ctx ends.
	write  func(ctx context.Context, message args)
	inbox  chan envelope
	lastID int
}

// An envelope is any message from the server.
type envelope struct {
	ID     int
	Method string
	Params struct {
		RequestID int
		shownForm
	}
	Result struct {
		StructuredContent json.RawMessage
		RequestState      string
		InputRequests     map[string]struct{ Params shownForm }
	}
	Error struct{ Message string }
}

type shownForm struct {
	Message         string
	RequestedSchema json.RawMessage
}

func (p peer) overStdio(w *world) *peer {
	cmd := w.command("coppice", "serve")
	stdin, err := cmd.StdinPipe()
	must(w.t, err)
	stdout, err := cmd.StdoutPipe()
	must(w.t, err)
	must(w.t, cmd.Start())
	w.t.Cleanup(func() { _, _ = stdin.Close(), cmd.Wait() })
	p.t, p.inbox = w.t, make(chan envelope, 100)
	p.write = func(_ context.Context, message args) { _ = json.NewEncoder(stdin).Encode(message) }
	go p.read(stdout)
	return p.initialize()
}

// overHTTP begins a new session.
func (p peer) overHTTP(s *site) *peer {
	session := ""
	p.t, p.inbox = s.t, make(chan envelope, 100)
	p.write = func(ctx context.Context, message args) {
		req, _ := http.NewRequestWithContext(ctx, http.MethodPost, s.url+"/mcp", strings.NewReader(asJSON(message)))
		req.Header = http.Header{
			"Authorization": {"Bearer " + s.token}, "Content-Type": {"application/json"}, "Mcp-Session-Id": {session},
		}
		if p.modern {
			req.Header.Set("Mcp-Protocol-Version", "2026-07-28")
			req.Header.Set("Mcp-Method", "tools/call")
			req.Header.Set("Mcp-Name", message["params"].(args)["name"].(string))
		}
		greets := message["method"] == "initialize"
		go func() {
			if response, err := http.DefaultClient.Do(req); err == nil {
				defer func() { _ = response.Body.Close() }()
				if greets {
					session = response.Header.Get("Mcp-Session-Id")
				}
				if response.StatusCode == http.StatusOK {
					p.read(response.Body)
				}
			}
		}()
	}
	return p.initialize()
}

func (p *peer) read(from io.Reader) {
	for lines := bufio.NewScanner(from); lines.Scan(); {
		var e envelope
		if json.Unmarshal([]byte(strings.TrimPrefix(lines.Text(), "data: ")), &e) == nil {
			p.inbox <- e
		}
	}
}

func (p *peer) initialize() *peer {
	if !p.modern {
		p.send(args{"id": 0, "method": "initialize", "params": args{
			"protocolVersion": "2025-11-25", "capabilities": p.capabilities, "clientInfo": args{"name": p.name},
		}})
		p.next()
	}
	return p
}

// send returns what drops the message's connection.
func (p *peer) send(message args) (drop func()) {
	ctx, drop := context.WithCancel(p.t.Context())
	message["jsonrpc"] = "2.0"
	p.write(ctx, message)
	return drop
}

// begin calls a tool. more has further params.
func (p *peer) begin(tool string, arguments args, more ...args) (drop func()) {
	p.lastID++
	params := args{"name": tool, "arguments": arguments}
	if p.modern {
		capabilities := args{}
		maps.Copy(capabilities, p.capabilities)
		params["_meta"] = args{
			"io.modelcontextprotocol/protocolVersion": "2026-07-28", "io.modelcontextprotocol/clientCapabilities": capabilities,
			"io.modelcontextprotocol/clientInfo": args{"name": p.name, "version": "1"},
		}
	}
	for _, m := range more {
		maps.Copy(params, m)
	}
	return p.send(args{"id": p.lastID, "method": "tools/call", "params": params})
}

func (p *peer) next() (e envelope) {
	p.t.Helper()
	select {
	case e = <-p.inbox:
	case <-time.After(patience):
		p.t.Fatal("the server sent nothing")
	}
	return e
}

// An anyReply has the fields of every reply that these tests read.
type anyReply struct {
	task.Result
	MessageID string `json:"message_id"`
	BatchID   string `json:"batch_id"`
	Tasks     []task.Summary
	Hint      string
}

// reply reads the next message, which must be the result of the last call.
func (p *peer) reply() (reply anyReply) {
	p.t.Helper()
	e := p.next()
	if e.ID != p.lastID || json.Unmarshal(e.Result.StructuredContent, &reply) != nil {
		p.t.Fatalf("not the result of call %d: %s", p.lastID, asJSON(e))
	}
	return reply
}

func (p *peer) call(tool string, arguments args, more ...args) anyReply {
	p.t.Helper()
	p.begin(tool, arguments, more...)
	return p.reply()
}

func (p *peer) cancel(id int) {
	p.send(args{"method": "notifications/cancelled", "params": args{"requestId": id}})
}
