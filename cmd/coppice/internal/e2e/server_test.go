//go:build unix

package e2e

import (
	"fmt"
	"io"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/coppice/coppice/mcp"
	"github.com/coppice/coppice/runner/task"
)

func TestEveryArgumentOfTheWrongTypeIsRefusedByName(t *testing.T) {
	takesLong(t)
	w := newWorld(t)
	c := w.serve()
	limits := map[string]int{}
	for _, tool := range mcp.Tools() {
		for _, p := range tool.Params {
			limits[tool.Name+"."+p.Name] = p.Max
		}
	}
	_, tools := c.tools()
	for _, tool := range tools {
		valid := args{}
		for _, name := range tool.InputSchema.Required {
			contains(t, tool.Name, c.refusal(tool.Name, valid), "missing required argument: "+name)
			switch items := tool.InputSchema.Properties[name].Items; {
			case items == nil:
				contains(t, tool.Name, c.refusal(tool.Name, valid, args{name: " \n"}), "missing required argument: "+name)
				valid[name] = "true"
			case items.Type == "object":
				valid[name] = []args{{"prompt": "true"}}
			default:
				valid[name] = []string{"src"}
			}
		}
		contains(t, tool.Name, c.refusal(tool.Name, valid, args{"Colour": 1}), "unknown argument: Colour")
		for name, p := range tool.InputSchema.Properties {
			tooLong := 100_001
			if name == "prompt" {
				tooLong = 1_000_001
			}
			bad := map[string][]any{
				"string":  {7, []string{"a"}, "a\x00b", strings.Repeat("x", tooLong)},
				"boolean": {"true", 1},
				"integer": {"1", 1.5, -1, 1e30},
				"array":   {"a", []int{1}, []any{nil}, []string{" "}, slices.Repeat([]string{"a"}, 257)},
				"object":  {"{}", []int{}},
			}[p.Type]
			if limit := limits[tool.Name+"."+name]; p.Type == "integer" && limit > 0 {
				bad = append(bad, limit+1)
			}
			if p.Enum != nil {
				bad = append(bad, "other")
			}
			for _, value := range append(bad, nil) {
				if why := c.refusal(tool.Name, valid, args{name: value}); !strings.HasPrefix(why, name+": ") && !strings.HasPrefix(why, name+"[0]: ") {
					t.Errorf("%s with %s=%.40v: %.200s", tool.Name, name, value, why)
				}
			}
		}
	}
	same(t, "the state folder exists", w.has(w.state), false)
}

func TestBadCallsAreRefusedByNameAndStartNothing(t *testing.T) {
	w := newWorld(t)
	w.sh(`printf 'a\0b' >binary; mkdir ../plain build`)
	c, before := w.serve(), w.fingerprint()
	for _, bad := range []struct {
		tool, want string
		args       args
	}{
		{"general_task", "cwd: ", args{"cwd": "missing"}},
		{"general_task", "cwd: ", args{"cwd": "src/a.txt"}},
		{"general_task", "cwd: ", args{"cwd": ".git"}},
		{"general_task", "cwd: git ignores", args{"cwd": "build", "worktree": true}},
		{"general_task", "worktree: ", args{"cwd": "../plain", "worktree": true}},
		{"general_task", "add_dirs: ", args{"add_dirs": []string{"missing"}}},
		{"general_task", "backend: there is no back end", args{"backend": "rm -rf"}},
		{"general_task", "backend: there is no back end", args{"backend": "command"}},
		{"general_task", "unknown argument: exec", args{"exec": "true"}},
		{"general_task", "model: the sh back end", args{"model": "swift-2-high"}},
		{"general_task", "effort: ", args{"backend": "agy", "model": "swift-2-high", "effort": "low"}},
		{"general_task", "allow_commands: ", args{"backend": "agy", "allow_commands": []string{"go test*"}}},
		{"general_task", "prompt: ", args{"backend": "agy", "prompt": strings.Repeat("x", 191_000)}},
		{"general_task", "edit_scope: an empty list", args{"edit_scope": []string{}}},
		{"general_task", "edit_scope: ", args{"edit_scope": []string{"src/["}}},
		{"general_task", "edit_scope: ", args{"edit_scope": []string{"../elsewhere"}}},
		{"general_task", "edit_scope: ", args{"edit_scope": []string{w.dir + "/repo2/src"}}},
		{"general_task", "name: ", args{"name": "latest"}},
		{"general_task", "name: ", args{"name": "deadbeef"}},
		{"general_task", "name: ", args{"name": "../x"}},
		{"general_task", "continue_task: no such task", args{"continue_task": "nobody"}},
		{"general_task", "context_files: ", args{"context_files": []string{"missing"}}},
		{"general_task", "context_files: ", args{"context_files": []string{"binary"}}},
		{"general_task", "context_files: ", args{"context_files": []string{"src"}}},
		{"general_task", "output_schema ", args{"output_schema": args{"type": "array"}}},
		{"general_task", "output_schema ", args{"output_schema": args{"type": "object", "required": 3}}},
		{"general_task", "output_schema ", args{"output_schema": args{"type": "object", "$ref": "file://" + w.path("src/b.txt")}}},
		{"explore_task", "unknown argument: mode", args{"mode": "auto"}},
		{"watch_task", "cancel: ", args{"wait": true, "cancel": true}},
		{"watch_task", "stream_file: ", args{"stream_file": w.path("src/a.txt")}},
		{"wait_tasks", "task_ids: ", args{"task_ids": []string{"nobody"}}},
		{"wait_tasks", "task_ids: ", args{"cancel": true}},
		{"list_tasks", "cursor: ", args{"cursor": "x"}},
		{"list_models", "backend: ", args{"backend": "nobody"}},
		{"diff_task", "task_id: no such task", args{"task_id": "task_00000000"}},
		{"merge_task", "task_id: no such task", args{"task_id": "latest"}},
	} {
		valid := args{}
		if slices.Contains([]string{"general_task", "explore_task"}, bad.tool) {
			valid["prompt"] = "touch started"
		}
		if why := c.refusal(bad.tool, valid, bad.args); !strings.HasPrefix(why, bad.want) {
			t.Errorf("%s %.100v: %q does not start with %q", bad.tool, bad.args, why, bad.want)
		}
	}
	left, _ := filepath.Glob(w.state + "/[rtqw]*/*")
	same(t, "files in the state folder", left, nil)
	same(t, "the checkout", w.fingerprint(), before)
	same(t, "calls of agy", len(w.agyCalls()), 1) // for its help
}

func TestBlockedCallsDelayNoOther(t *testing.T) {
	w := newWorld(t)
	c := w.serve()
	wait, open := w.gate()
	id := c.hold("", wait).TaskID
	var blocked []pending
	for range 300 {
		blocked = append(blocked, c.begin("wait_tasks", args{"task_ids": []string{id}}))
	}
	same(t, "a task behind the blocked calls", c.work("echo hi").Response, "hi")
	same(t, "replies while the task was held", slices.ContainsFunc(blocked, func(p pending) bool { return len(p.reply) > 0 }), false)
	open()
	for _, p := range blocked {
		same(t, "finished", decode[task.Waited](c, p).Finished, true)
	}
}

func TestProgressFollowsTheTranscript(t *testing.T) {
	w := newWorld(t)
	c := w.serve()
	wait, open := w.gate()
	p := c.send("tools/call", args{
		"name": "general_task", "_meta": args{"progressToken": "token"}, "arguments": args{"prompt": "seq 1 500; " + wait},
	})
	for count, last := 0, ""; last != "499\n500"; {
		m := <-c.progress
		if m.Method != "notifications/progress" || m.Params.ProgressToken != "token" || m.Params.Progress <= count {
			t.Fatalf("after report %d: %+v", count, m)
		}
		count, last = m.Params.Progress, m.Params.Message
	}
	open()
	ended(t, decode[task.Result](c, p), task.Success, task.Completed)
	reports := len(c.progress)
	c.run("seq 1 9")
	same(t, "reports after the reply, or without a token", len(c.progress), reports)
}

func TestCancellingACallCancelsItsTaskButCancellingAWaitDoesNot(t *testing.T) {
	w := newWorld(t)
	c := w.serve()
	run := c.begin("general_task", isolated, args{"name": "job", "prompt": "echo kept >new; echo holding; " + forever})
	eventually(t, "the task exists", func() bool { return len(c.list()) == 1 })
	c.held("job")

	for _, p := range []pending{c.begin("wait_tasks"), c.begin("watch_task", args{"wait": true})} {
		c.notify("notifications/cancelled", args{"requestId": p.id})
	}
	same(t, "status after cancelled waits", c.watch("job", args{"wait_ms": 100}).Status, task.Running)

	c.notify("notifications/cancelled", args{"requestId": run.id})
	r := c.wait("job")
	ended(t, r, task.Error, task.Cancelled)
	same(t, "files_touched", r.FilesTouched, paths("new"))
	c.quit()
	same(t, "replies to the cancelled call", len(run.reply), 0)
}

func TestAServerThatEndsHandsOutHandlesAndItsTasksGoOn(t *testing.T) {
	t.Parallel()
	for name, end := range map[string]func(*client){
		"end of input": (*client).quit,
		"SIGTERM":      func(c *client) { _ = c.cmd.Process.Signal(syscall.SIGTERM); <-c.gone },
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			c := w.serve()
			wait, open := w.gate()
			p := c.begin("general_task", args{"prompt": wait + "; echo survived"})
			eventually(t, "the task exists", func() bool { return len(c.list()) == 1 })
			end(c)
			same(t, "exit status", c.cmd.ProcessState.ExitCode(), 0)
			handle := decode[task.Handle](c, p)
			same(t, "status", handle.Status, task.Running)
			open()
			same(t, "response", w.serve().wait(handle.TaskID).Response, "survived")
		})
	}
}

func TestWaitLimitsReturnAHandle(t *testing.T) {
	w := newWorld(t)
	w.configure("", "[client_wait_ms]\nhasty = 30\n")
	c := w.serveTo("The-Hasty-Client")
	byDefault := call[task.Handle](c, "general_task", args{"prompt": forever})
	asked := call[task.Handle](w.serve(), "explore_task", args{"prompt": forever, "wait_ms": 0})
	for _, h := range []*task.Handle{byDefault, asked} {
		if !h.Started || h.Status != task.Running || h.Note == "" || !w.has(h.StreamFile) || !w.has(h.TranscriptFile) {
			t.Errorf("handle: %+v", h)
		}
		same(t, "a bounded watch", c.watch(h.TaskID, args{"wait": true}).Running, true)
	}
	waited := call[task.Waited](c, "wait_tasks")
	same(t, "a bounded wait", fmt.Sprint(waited.Finished, len(waited.Tasks)), "false 2")
}

func TestGarbageAndHugeMessagesLeaveTheServerServing(t *testing.T) {
	w := newWorld(t, "COPPICE_LOG=debug")
	c := w.connect(w.command("coppice")) // with no command, and no handshake
	_, _ = io.WriteString(c.stdin, "\nnot json\n[1]\n\xff\xfe\n")
	huge := c.await(c.begin("general_task", args{"prompt": strings.Repeat("x", 9<<20)}))
	contains(t, "the reply to a huge message", huge.Error.Message, "limit of 8 MiB")
	same(t, "response", c.run("echo fine").Response, "fine")
	c.quit()
	contains(t, "the log", w.read(c.log), "tool=general_task")
}

func TestTheNewestProtocolNeedsNoHandshake(t *testing.T) {
	w := newWorld(t)
	w.configure("", "[client_wait_ms]\nmodern = 1\n")
	c := w.connect(w.command("coppice", "serve"))
	meta := args{
		"io.modelcontextprotocol/protocolVersion":    "2026-07-28",
		"io.modelcontextprotocol/clientInfo":         args{"name": "modern", "version": "1"},
		"io.modelcontextprotocol/clientCapabilities": args{},
	}
	contains(t, "server/discover", string(c.await(c.send("server/discover", args{"_meta": meta})).Result), "2026-07-28", "wait_tasks")
	p := c.send("tools/call", args{"_meta": meta, "name": "general_task", "arguments": args{"prompt": forever}})
	same(t, "status", decode[task.Handle](c, p).Status, task.Running)
}
