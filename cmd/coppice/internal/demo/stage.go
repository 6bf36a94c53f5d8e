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

// A stage is a scratch folder with a repository and a server of its own. It shares
// nothing with the user but PATH. After the first error its methods do nothing.
type stage struct {
	out    io.Writer
	dir    string
	repo   string
	env    []string
	client *client.Client
	err    error
}

const config = `default_backend = "shell"

[backends.shell]
type = "command"
argv = ["sh", "-e"]
`

const gitConfig = "[user]\nname = Demo\nemail = demo@example.com\n[init]\ndefaultBranch = main\n"

func newStage(ctx context.Context, out io.Writer, files map[string]string) (*stage, error) {
	dir, err := os.MkdirTemp("", "coppice-demo-")
	if err != nil {
		return nil, err
	}
	s := &stage{out: out, dir: dir, repo: filepath.Join(dir, "shop")}
	s.env = []string{"PATH=" + os.Getenv("PATH"), "HOME=" + dir, "GIT_CONFIG_NOSYSTEM=1"}
	s.write(".config/coppice/config.toml", config)
	s.write(".gitconfig", gitConfig)
	for name, content := range files {
		s.write("shop/"+name, content)
	}
	s.shell(ctx, "git init -q && git add -A && git commit -qm 'Open the shop'")
	if s.err == nil {
		s.err = s.connect(ctx)
	}
	return s, nil
}

func (s *stage) connect(ctx context.Context) error {
	program, err := os.Executable()
	if err != nil {
		return err
	}
	start := func(context.Context, string, []string, []string) (*exec.Cmd, error) {
		server := exec.Command(program, "serve") //nolint:noctx // close ends it, after cancelling its tasks
		server.Dir, server.Env = s.repo, s.env
		return server, nil
	}
	if s.client, err = client.NewStdioMCPClientWithOptions(program, nil, nil, transport.WithCommandFunc(start)); err != nil {
		return err
	}
	var hello mcp.InitializeRequest
	hello.Params.ClientInfo = mcp.Implementation{Name: "coppice-demo", Version: "1"}
	_, err = s.client.Initialize(ctx, hello)
	return err
}

// close waits for any task that is left, since it would outlive the server.
func (s *stage) close() error {
	if s.client != nil {
		_ = s.client.Close()
		if program, err := os.Executable(); err == nil {
			wait := exec.CommandContext(context.Background(), program, "wait")
			wait.Dir, wait.Env = s.repo, s.env
			_ = wait.Run()
		}
	}
	return errors.Join(s.err, os.RemoveAll(s.dir))
}

func (s *stage) write(name, content string) {
	path := filepath.Join(s.dir, filepath.FromSlash(name))
	if s.err == nil {
		s.err = errors.Join(os.MkdirAll(filepath.Dir(path), 0o700), os.WriteFile(path, []byte(content), 0o600))
	}
}

// shell stands for the user at their terminal, and returns what they would see.
func (s *stage) shell(ctx context.Context, command string) string {
	if s.err != nil {
		return ""
	}
	cmd := exec.CommandContext(ctx, "sh", "-c", command)
	cmd.Dir, cmd.Env = s.repo, s.env
	out, err := cmd.CombinedOutput()
	if err != nil {
		s.err = fmt.Errorf("%s: %w: %s", command, err, out)
	}
	return string(out)
}

// call stands for the lead agent.
func call[Reply any](ctx context.Context, s *stage, tool string, arguments any) (reply Reply) {
	if s.err != nil {
		return reply
	}
	var request mcp.CallToolRequest
	request.Params.Name, request.Params.Arguments = tool, arguments
	result, err := s.client.CallTool(ctx, request)
	if err != nil {
		s.err = fmt.Errorf("%s: %w", tool, err)
		return reply
	}
	text := []byte(mcp.GetTextFromContent(result.Content[0]))
	var refusal task.Merge
	if s.err = errors.Join(json.Unmarshal(text, &reply), json.Unmarshal(text, &refusal)); result.IsError && refusal.Refused == "" {
		s.err = fmt.Errorf("%s: %s", tool, text)
	}
	return reply
}

func (s *stage) say(format string, args ...any) {
	if s.err == nil {
		_, _ = fmt.Fprintf(s.out, format+"\n", args...)
	}
}

func (s *stage) quote(text string) {
	for line := range strings.Lines(text) {
		s.say("   %s", strings.TrimRight(line, "\n"))
	}
}

// expect fails the demo where Coppice did not do what the narration says.
func (s *stage) expect(what string, got, want any) {
	if s.err == nil && fmt.Sprint(got) != fmt.Sprint(want) {
		s.err = fmt.Errorf("%s: got %v, want %v", what, got, want)
	}
}
