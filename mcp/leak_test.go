//go:build unix

package mcp_test

import (
	"bufio"
	"fmt"
	"io"
	"os"
	"strings"
	"testing"

	"go.uber.org/goleak"

	"github.com/coppice/coppice/mcp"
	"github.com/coppice/coppice/runner"
)

func TestMain(m *testing.M) {
	runner.Supervise()
	goleak.VerifyTestMain(m)
}

// This is also the proof that a program can embed the server as the docs say.
func TestAnEmbeddedServerLeavesNoGoroutine(t *testing.T) {
	home := t.TempDir()
	config := "default_backend = 'sh'\n[backends.sh]\ntype = 'command'\nargv = ['/bin/sh']\n"
	if err := os.WriteFile(home+"/config.toml", []byte(config), 0o600); err != nil {
		t.Fatal(err)
	}
	for _, entry := range os.Environ() {
		if name, _, _ := strings.Cut(entry, "="); strings.HasPrefix(name, "COPPICE_") || strings.HasPrefix(name, "AGY_") {
			t.Setenv(name, "")
		}
	}
	for name, value := range map[string]string{
		"HOME": home, "COPPICE_HOME": home, "COPPICE_CONFIG": home + "/config.toml", "AGY_MCP_CWD": t.TempDir(),
		"GIT_CONFIG_NOSYSTEM": "1", "GORACE": "atexit_sleep_ms=0",
	} {
		t.Setenv(name, value)
	}
	r, err := runner.Open()
	if err != nil {
		t.Fatal(err)
	}
	defer r.Close()
	in, requests := io.Pipe()
	replies, out := io.Pipe()
	go func() { _ = out.CloseWithError(mcp.ServeStdio(t.Context(), r, mcp.Options{Version: "test"}, in, out)) }()

	lines := bufio.NewScanner(replies)
	for script, want := range map[string]string{"echo hello": "completed", "exit 1": "crashed", "kill -9 $PPID; read _ </dev/zero": "lost"} {
		_, _ = fmt.Fprintf(requests, `{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"_meta":{"progressToken":1},"name":"general_task","arguments":{"prompt":%q}}}`+"\n", script)
		for lines.Scan() && strings.Contains(lines.Text(), "notifications/progress") {
			continue
		}
		if !strings.Contains(lines.Text(), `"finished_reason":"`+want) {
			t.Errorf("%s: %s", script, lines.Text())
		}
	}
	_ = requests.Close()
	if lines.Scan() || lines.Err() != nil {
		t.Errorf("after the input ended: %q, %v", lines.Text(), lines.Err())
	}
}
