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

// grace is how long an agent gets to save its session and exit by itself.
const grace = 2 * time.Second

// A client is one turn's connection.
type client struct {
	program    agent
	credential string
	request    backend.Request
	host       backend.Host
	conn       *sdk.Connection
	session    sdk.SessionId
	// hangUp gives the agent time to stop by itself, and kill none.
	hangUp, kill  context.CancelFunc
	promptWritten chan struct{}
	// asking counts the calls of Host.Ask.
	asking sync.WaitGroup

	// mu guards the rest: requests for permission come on goroutines of their own.
	mu       sync.Mutex
	recorder *backend.Recorder
	// prompted is false after the turn, and while a loaded session's history is replayed.
	prompted bool
	// hasPrompt says that the host was told that the conversation has the prompt.
	hasPrompt bool
	cancelled <-chan struct{}
	inbox     inbox
	calls     map[sdk.ToolCallId]*call
	// speech is the id of the message that the agent is writing, if it gives one.
	speech sdk.MessageId
	cost   float64
	// untold has the reasons for refusals that the model has not been given.
	untold []backend.Answer
	// failure is a failure that agy reported as message text, and has not recovered from.
	failure     task.Reason
	failureText string
}

func newClient(a agent, r backend.Request, host backend.Host, credential string) *client {
	c := &client{program: a, credential: credential, request: r, host: host, calls: map[sdk.ToolCallId]*call{}}
	c.promptWritten, c.inbox.news = make(chan struct{}, 1), make(chan struct{}, 1)
	c.recorder = backend.NewRecorder(a.Program, r, host, func() { c.hangUp() })
	return c
}

// connect runs the agent until talk returns. It returns the agent's Exit only if the agent died and
// that made talk fail.
func (c *client) connect(ctx context.Context, talk func(context.Context) error) (*proc.Exit, error) {
	path, err := c.program.Locate()
	if err != nil {
		return nil, err
	}
	stdin, toAgent := io.Pipe()
	fromAgent, stdout := io.Pipe()
	c.conn = sdk.NewConnection(c.handle, promptWriter{toAgent, c.promptWritten}, fromAgent)
	c.conn.SetLogger(slog.New(slog.DiscardHandler))
	alive, kill := context.WithCancel(context.WithoutCancel(ctx))
	defer kill()
	c.kill = kill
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
	agentDied := err != nil && isClosed(c.conn.Done())
	_, _ = toAgent.Close(), fromAgent.Close()
	c.hangUp()
	running.Wait()
	c.mu.Lock()
	c.prompted = false // so that no more is asked
	c.mu.Unlock()
	c.asking.Wait()
	if startErr != nil {
		return nil, fmt.Errorf("cannot start %s: %w", path, startErr)
	}
	if agentDied {
		return &exit, err
	}
	return nil, err
}

func isClosed(done <-chan struct{}) bool {
	select {
	case <-done:
		return true
	default:
		return false
	}
}

// read handles session updates itself, in order, and passes other messages to the library. The library
// would queue the updates, and disconnect an agent that filled its queue.
func (c *client) read(line proc.Line, library io.Writer) {
	var m struct {
		Version string          `json:"jsonrpc"`
		Method  string          `json:"method"`
		Params  json.RawMessage `json:"params"`
	}
	if !line.Stderr && json.Unmarshal([]byte(line.Text), &m) == nil && m.Version != "" &&
		m.Method != sdk.ClientMethodSessionUpdate {
		_, _ = io.WriteString(library, line.Text+"\n")
		return
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	var news sdk.SessionNotification
	switch {
	case line.Stderr:
		opencode.ReadLog(c.recorder, line.Text)
	case line.Cut:
		c.recorder.Abort(task.Crashed,
			fmt.Sprintf("%s sent a message of more than %d MiB", c.program.Name, proc.MaxLine>>20))
	case m.Method == "":
		c.recorder.Note(line.Text)
	case c.prompted && json.Unmarshal(m.Params, &news) == nil:
		c.recorder.Recovered()
		c.update(news.Update)
	}
}

// handle offers no files or terminals: the agent uses its own.
func (c *client) handle(ctx context.Context, method string, params json.RawMessage) (any, *sdk.RequestError) {
	switch method {
	case sdk.ClientMethodSessionRequestPermission:
		var request sdk.RequestPermissionRequest
		if err := json.Unmarshal(params, &request); err != nil {
			return nil, sdk.NewInvalidParams(err.Error())
		}
		return sdk.RequestPermissionResponse{Outcome: c.permit(ctx, request)}, nil
	case sdk.ClientMethodElicitationCreate:
		var request form
		if err := json.Unmarshal(params, &request); err != nil {
			return nil, sdk.NewInvalidParams(err.Error())
		}
		return c.fillIn(ctx, request), nil
	}
	return nil, sdk.NewMethodNotFound(method)
}
