package demo

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	"github.com/mark3labs/mcp-go/client"
	"github.com/mark3labs/mcp-go/client/transport"
	"github.com/mark3labs/mcp-go/mcp"

	"github.com/coppice/coppice/runner/task"
)

// A scratch is a temporary home folder with a repository and a server of its own. It shares
// nothing with the user but PATH. Once err is set, it calls and says nothing more.
type scratch struct {
	out          io.Writer
	dir, program string
	client       *client.Client
	err          error
}

func newScratch(out io.Writer) (*scratch, error) {
	program, err := os.Executable()
	if err != nil {
		return nil, err
	}
	dir, err := os.MkdirTemp("", "coppice-demo-")
	if err != nil {
		return nil, err
	}
	return &scratch{out: out, dir: dir, program: program}, nil
}

// write makes files, which are named from the scratch home.
func (s *scratch) write(files map[string]string) error {
	for name, content := range files {
		if err := os.MkdirAll(filepath.Join(s.dir, filepath.Dir(name)), 0o700); err != nil {
			return err
		}
		if err := os.WriteFile(filepath.Join(s.dir, name), []byte(content), 0o600); err != nil {
			return err
		}
	}
	return nil
}

// startServer starts the MCP server, with env added to its environment and to that of its tasks.
func (s *scratch) startServer(ctx context.Context, env ...string) error {
	// An interrupt must not kill the server: close lets it cancel its tasks first.
	server := s.command(context.WithoutCancel(ctx), s.program, "serve")
	server.Env = append(server.Env, env...)
	start := transport.WithCommandFunc(func(context.Context, string, []string, []string) (*exec.Cmd, error) {
		return server, nil
	})
	var err error
	if s.client, err = client.NewStdioMCPClientWithOptions(s.program, nil, nil, start); err != nil {
		return err
	}
	hello := mcp.InitializeParams{ClientInfo: mcp.Implementation{Name: "coppice-demo", Version: "1"}}
	_, err = s.client.Initialize(ctx, mcp.InitializeRequest{Params: hello})
	return err
}

// closeServer ends the server, and leaves its tasks running. It may be called twice.
func (s *scratch) closeServer() {
	if s.client != nil {
		_ = s.client.Close()
	}
}

// close waits for any task that is left, since it would outlive the server.
func (s *scratch) close() error {
	if s.client != nil {
		s.closeServer()
		_ = s.command(context.Background(), s.program, "wait").Run()
	}
	return errors.Join(s.err, os.RemoveAll(s.dir))
}

func (s *scratch) command(ctx context.Context, program string, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(ctx, program, args...)
	cmd.Dir = filepath.Join(s.dir, "shop")
	cmd.Env = []string{"PATH=" + os.Getenv("PATH"), "HOME=" + s.dir, "GIT_CONFIG_NOSYSTEM=1"}
	return cmd
}

// shell runs a command as the user would, and returns its output.
func (s *scratch) shell(ctx context.Context, command string) string {
	out, err := s.command(ctx, "sh", "-c", command).CombinedOutput()
	if err != nil && s.err == nil {
		s.err = fmt.Errorf("%s: %w: %s", command, err, out)
	}
	return string(out)
}

// call calls a tool as the lead agent would. A refused merge is a reply, not an error.
func call[Reply any](ctx context.Context, s *scratch, tool string, arguments any) (reply Reply) {
	if s.err != nil {
		return reply
	}
	result, err := s.client.CallTool(ctx, mcp.CallToolRequest{Params: mcp.CallToolParams{Name: tool, Arguments: arguments}})
	if err != nil {
		s.err = fmt.Errorf("%s: %w", tool, err)
		return reply
	}
	text := mcp.GetTextFromContent(result.Content[0])
	err = json.Unmarshal([]byte(text), &reply)
	if merge, _ := any(reply).(task.Merge); err != nil || result.IsError && merge.Refused == "" {
		s.err = fmt.Errorf("%s: %s", tool, text)
	}
	return reply
}

func (s *scratch) say(format string, args ...any) {
	if s.err == nil {
		_, _ = fmt.Fprintf(s.out, format+"\n", args...)
	}
}

func (s *scratch) quote(text string) {
	s.say("   %s", strings.ReplaceAll(strings.TrimSuffix(text, "\n"), "\n", "\n   "))
}

// expect fails the demo where Coppice did not do what the narration says.
func (s *scratch) expect(what string, got, want any) {
	if s.err == nil && fmt.Sprint(got) != fmt.Sprint(want) {
		s.err = fmt.Errorf("%s: got %v, want %v", what, got, want)
	}
}
