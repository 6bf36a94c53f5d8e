//go:build unix

package e2e

import (
	"bufio"
	"encoding/json"
	"io"
	"maps"
	"os"
	"os/exec"
	"reflect"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/coppice/coppice/runner/task"
)

type args = map[string]any

// A client speaks raw JSON-RPC to a server process. It fails the test on any line
// of output that is not protocol, and on any result that breaks the common rules.
type client struct {
	t     *testing.T
	cmd   *exec.Cmd
	stdin io.WriteCloser
	log   string
	gone  chan struct{}
	hello json.RawMessage

	mu       sync.Mutex
	lastID   int
	waiting  map[int]chan message
	progress chan message
}

type message struct {
	Version string          `json:"jsonrpc"`
	ID      *int            `json:"id"`
	Method  string          `json:"method"`
	Result  json.RawMessage `json:"result"`
	Error   struct {
		Code    int
		Message string
	}
	Params struct {
		ProgressToken string
		Progress      int
		Message       string
	}
}

func (w *world) serve() *client { return w.serveTo("test") }

func (w *world) serveTo(clientName string) *client {
	w.t.Helper()
	c := w.connect(w.command("coppice", "serve"))
	c.hello = c.await(c.send("initialize", args{
		"protocolVersion": "2025-06-18", "capabilities": args{},
		"clientInfo": args{"name": clientName, "version": "1"},
	})).Result
	c.notify("notifications/initialized", args{})
	return c
}

func (w *world) connect(cmd *exec.Cmd) *client {
	w.t.Helper()
	log, err := os.CreateTemp(w.dir, "server-*.log")
	must(w.t, err)
	defer log.Close()
	c := &client{
		t: w.t, cmd: cmd, log: log.Name(), gone: make(chan struct{}),
		waiting: map[int]chan message{}, progress: make(chan message, 10_000),
	}
	cmd.Stderr = log
	c.stdin, err = cmd.StdinPipe()
	must(w.t, err)
	stdout, err := cmd.StdoutPipe()
	must(w.t, err)
	must(w.t, cmd.Start())
	go c.listen(stdout)
	w.t.Cleanup(c.quit)
	return c
}

func (c *client) listen(stdout io.Reader) {
	defer close(c.gone)
	reader := bufio.NewReader(stdout)
	for line, err := reader.ReadBytes('\n'); err == nil; line, err = reader.ReadBytes('\n') {
		var m message
		if err := json.Unmarshal(line, &m); err != nil || m.Version != "2.0" {
			c.t.Errorf("stdout has a line that is not protocol: %.300q", line)
		}
		if m.ID == nil {
			c.progress <- m
			continue
		}
		c.mu.Lock()
		c.waiting[*m.ID] <- m
		c.mu.Unlock()
	}
	_ = c.cmd.Wait()
}

// quit closes the server's input and waits for it to exit.
func (c *client) quit() {
	_ = c.stdin.Close()
	<-c.gone
}

func (c *client) kill() {
	_ = c.cmd.Process.Kill()
	<-c.gone
}

// A pending is a request whose reply has not been read.
type pending struct {
	id    int
	reply chan message
}

func (c *client) send(method string, params args) pending {
	c.mu.Lock()
	c.lastID++
	p := pending{c.lastID, make(chan message, 1)}
	c.waiting[p.id] = p.reply
	c.mu.Unlock()
	_ = json.NewEncoder(c.stdin).Encode(args{"jsonrpc": "2.0", "id": p.id, "method": method, "params": params})
	return p
}

func (c *client) notify(method string, params args) {
	_ = json.NewEncoder(c.stdin).Encode(args{"jsonrpc": "2.0", "method": method, "params": params})
}

func (c *client) await(p pending) message {
	c.t.Helper()
	select {
	case m := <-p.reply:
		return m
	case <-c.gone:
		if len(p.reply) > 0 {
			return <-p.reply
		}
	case <-time.After(patience):
	}
	log, _ := os.ReadFile(c.log)
	c.t.Fatalf("request %d got no reply; the server's log:\n%s", p.id, log)
	return message{}
}

func (c *client) begin(tool string, arguments ...args) pending {
	all := args{}
	for _, more := range arguments {
		maps.Copy(all, more)
	}
	return c.send("tools/call", args{"name": tool, "arguments": all})
}

type toolResult struct {
	text    string
	isError bool
	fields  args
}

// refusedCall reports whether the call itself was turned down.
func (r toolResult) refusedCall() bool { return r.isError && len(r.fields) == 1 }

func (c *client) result(p pending) toolResult {
	c.t.Helper()
	m := c.await(p)
	var raw struct {
		Content           []struct{ Text string }
		StructuredContent args
		IsError           bool
	}
	if json.Unmarshal(m.Result, &raw) != nil || len(raw.Content) != 1 {
		c.t.Fatalf("not a tool result: %s%s", m.Result, m.Error.Message)
	}
	r := toolResult{text: raw.Content[0].Text, isError: raw.IsError}
	err := json.Unmarshal([]byte(r.text), &r.fields)
	if err != nil || !reflect.DeepEqual(r.fields, raw.StructuredContent) {
		c.t.Errorf("the text and the structure differ: %s", m.Result)
	}
	checkNoNull(c.t, "", r.fields)
	return r
}

func checkNoNull(t *testing.T, key string, value any) {
	t.Helper()
	switch value := value.(type) {
	case nil:
		if key != "exit_code" {
			t.Errorf("the result field %q is null", key)
		}
	case []any:
		for _, item := range value {
			checkNoNull(t, key, item)
		}
	case args:
		for key, field := range value {
			checkNoNull(t, key, field)
		}
	}
}

func decode[Reply any](c *client, p pending) *Reply {
	c.t.Helper()
	r, reply := c.result(p), new(Reply)
	if r.refusedCall() {
		c.t.Fatalf("the call was refused: %s", r.text)
	}
	must(c.t, json.Unmarshal([]byte(r.text), reply))
	outcome, canFail := any(reply).(interface{ Failed() bool })
	if failed := canFail && outcome.Failed(); failed != r.isError {
		c.t.Errorf("isError is %t for %s", r.isError, r.text)
	}
	return reply
}

func call[Reply any](c *client, tool string, arguments ...args) *Reply {
	c.t.Helper()
	return decode[Reply](c, c.begin(tool, arguments...))
}

// refusal makes a call that must be turned down, and returns why it was.
func (c *client) refusal(tool string, arguments ...args) string {
	c.t.Helper()
	r := c.result(c.begin(tool, arguments...))
	if !r.refusedCall() {
		c.t.Fatalf("%s %.300v was not refused: %s", tool, arguments, r.text)
	}
	return r.fields["error"].(string)
}

var (
	isolated = args{"worktree": true}
	onAgy    = args{"backend": "agy"}
)

func (c *client) run(prompt string, more ...args) *task.Result {
	c.t.Helper()
	return call[task.Result](c, "general_task", append(more, args{"prompt": prompt})...)
}

// work runs a script in a worktree, where it must succeed.
func (c *client) work(script string, more ...args) *task.Result {
	c.t.Helper()
	r := c.run(script, append(more, isolated)...)
	ended(c.t, r, task.Success, task.Completed)
	return r
}

func (c *client) start(prompt string, more ...args) *task.Handle {
	c.t.Helper()
	return call[task.Handle](c, "general_task", append(more, args{"prompt": prompt, "background": true})...)
}

// hold starts a script, and returns once that has run and the agent sits waiting.
func (c *client) hold(script, wait string, more ...args) *task.Handle {
	c.t.Helper()
	h := c.start(script+"\necho holding; "+wait, more...)
	c.held(h.TaskID)
	return h
}

// held follows a transcript until the agent has said "holding".
func (c *client) held(id string) {
	c.t.Helper()
	const words = "\nholding\n"
	for seen, cursor := "", int64(0); !strings.Contains(seen, words); {
		w := c.watch(id, args{"cursor": cursor, "wait_ms": patience.Milliseconds()})
		if seen, cursor = seen+w.Content, w.NextCursor; w.Content == "" {
			c.t.Fatalf("%s never said %q:\n%s", id, words, seen)
		}
	}
}

func (c *client) watch(id string, more ...args) *task.Watch {
	c.t.Helper()
	w := call[task.Watch](c, "watch_task", append(more, args{"task_id": id})...)
	if !w.Found {
		c.t.Fatalf("%s was not found: %s", id, w.Hint)
	}
	if w.Result != nil {
		w.Result.TaskID, w.Result.Status = w.TaskID, w.Status
	}
	return w
}

func (c *client) wait(id string) *task.Result {
	c.t.Helper()
	return c.watch(id, args{"wait": true}).Result
}

func (c *client) cancel(id string) *task.Result {
	c.t.Helper()
	return c.watch(id, args{"cancel": true}).Result
}

func (c *client) list(more ...args) []task.Summary {
	c.t.Helper()
	return call[task.List](c, "list_tasks", more...).Tasks
}

func (c *client) diff(id string, more ...args) *task.Diff {
	c.t.Helper()
	return call[task.Diff](c, "diff_task", append(more, args{"task_id": id})...)
}

func (c *client) merge(id string, more ...args) *task.Merge {
	c.t.Helper()
	return call[task.Merge](c, "merge_task", append(more, args{"task_id": id})...)
}

// land is merge where it must succeed.
func (c *client) land(id string, more ...args) *task.Merge {
	c.t.Helper()
	m := c.merge(id, more...)
	if !m.Merged {
		c.t.Fatalf("not merged: %s: %s", m.Refused, m.Error)
	}
	return m
}

func (c *client) discard(id string, more ...args) *task.Discard {
	c.t.Helper()
	return call[task.Discard](c, "discard_task", append(more, args{"task_id": id})...)
}

// refusesMerge checks that a merge is refused for these paths and changes nothing.
func (w *world) refusesMerge(c *client, id string, more args, want task.Code, wantPaths ...task.Path) *task.Merge {
	w.t.Helper()
	before := w.fingerprint()
	m := c.merge(id, more)
	if m.Merged || m.Refused != want || m.Error == "" {
		w.t.Fatalf("merged %t, refused %q (%s); want %q", m.Merged, m.Refused, m.Error, want)
	}
	same(w.t, "the refusal's paths", m.Paths, paths(wantPaths...))
	same(w.t, "the checkout after a refusal", w.fingerprint(), before)
	return m
}
