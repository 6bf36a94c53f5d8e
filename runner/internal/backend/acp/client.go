package acp

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"log/slog"
	"sync"
	"time"

	sdk "github.com/coder/acp-go-sdk"

	"github.com/coppice/coppice/runner/internal/backend"
	"github.com/coppice/coppice/runner/internal/backend/opencode"
	"github.com/coppice/coppice/runner/internal/proc"
	"github.com/coppice/coppice/runner/task"
)

// grace is how long an agent gets to end by itself, and so to save its session.
const grace = 2 * time.Second

// A client is one turn's connection.
type client struct {
	program    agent
	credential string
	request    backend.Request
	host       backend.Host
	conn       *sdk.Connection
	// hangUp ends the conversation.
	hangUp context.CancelFunc

	// mu guards the rest: requests for permission come on goroutines of their own.
	mu sync.Mutex
	t  *backend.Recorder
	// prompted is false after the turn, and while a loaded session's history is replayed.
	prompted  bool
	cancelled <-chan struct{}
	calls     map[sdk.ToolCallId]*call
	cost      float64
	// trouble is a failure that agy told of in words, and has not got past.
	trouble      task.Reason
	troubleWords string
}

func newClient(a agent, r backend.Request, host backend.Host, credential string) *client {
	c := &client{program: a, credential: credential, request: r, host: host, calls: map[sdk.ToolCallId]*call{}}
	c.t = backend.NewRecorder(a.Program, r, host, func() { c.hangUp() })
	return c
}

// connect runs the agent for as long as talk lasts. It returns the agent's exit only
// if that is what ended the talk.
func (c *client) connect(ctx context.Context, talk func(context.Context) error) (*proc.Exit, error) {
	path, err := c.program.Locate()
	if err != nil {
		return nil, err
	}
	stdin, toAgent := io.Pipe()
	fromAgent, stdout := io.Pipe()
	c.conn = sdk.NewConnection(c.handle, toAgent, fromAgent)
	c.conn.SetLogger(slog.New(slog.DiscardHandler))
	alive, kill := context.WithCancel(context.WithoutCancel(ctx))
	defer kill()
	ctx, c.hangUp = context.WithCancel(ctx)
	defer c.hangUp()
	// An agent that does not read its input must not hold up a cancel.
	defer context.AfterFunc(ctx, func() { time.AfterFunc(grace, kill) })()

	var exit proc.Exit
	var startErr error
	var running sync.WaitGroup
	running.Go(func() {
		exit, startErr = c.host.Exec(alive, backend.Process{
			Argv: append([]string{path}, c.program.Args...), Env: c.program.Env, Stdin: stdin,
			Output: func(line proc.Line) { c.read(line, stdout) },
		})
		_, _ = stdout.Close(), stdin.Close()
	})
	err = talk(ctx)
	died := false
	select {
	case <-c.conn.Done():
		died = err != nil
	default:
	}
	_, _ = toAgent.Close(), fromAgent.Close()
	c.hangUp()
	running.Wait()
	if startErr != nil {
		return nil, fmt.Errorf("cannot start %s: %w", path, startErr)
	} else if died {
		return &exit, err
	}
	return nil, err
}

// read takes updates as they come, which keeps them in order with everything else. The
// library would queue them, and hang up on an agent that filled its queue.
func (c *client) read(line proc.Line, library io.Writer) {
	var m struct {
		Version string          `json:"jsonrpc"`
		Method  string          `json:"method"`
		Params  json.RawMessage `json:"params"`
	}
	if !line.Stderr && json.Unmarshal([]byte(line.Text), &m) == nil && m.Version != "" && m.Method != sdk.ClientMethodSessionUpdate {
		_, _ = io.WriteString(library, line.Text+"\n")
		return
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	var news sdk.SessionNotification
	switch {
	case line.Stderr:
		opencode.ReadLog(c.t, line.Text)
	case line.Cut:
		c.t.Abort(task.Crashed, fmt.Sprintf("%s sent a message of more than %d MiB", c.program.Name, proc.MaxLine>>20))
	case m.Method == "":
		c.t.Note(line.Text)
	case c.prompted && json.Unmarshal(m.Params, &news) == nil:
		c.t.Recovered()
		c.update(news.Update)
	}
}

// handle offers no files or terminals: the agent uses its own.
func (c *client) handle(_ context.Context, method string, params json.RawMessage) (any, *sdk.RequestError) {
	if method != sdk.ClientMethodSessionRequestPermission {
		return nil, sdk.NewMethodNotFound(method)
	}
	var request sdk.RequestPermissionRequest
	if err := json.Unmarshal(params, &request); err != nil {
		return nil, sdk.NewInvalidParams(err.Error())
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	return sdk.RequestPermissionResponse{Outcome: c.answer(request)}, nil
}
