package main

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/mark3labs/mcp-go/client"
	"github.com/mark3labs/mcp-go/client/transport"
	"github.com/mark3labs/mcp-go/mcp"
)

// agent stands in for agy for both servers. It notes when it starts and ends.
const agent = `#!/bin/sh
case "$1" in --help | --version) echo '  --output-format'; exit ;; esac
date +%s%N >"$HOME/started"
echo edited >>file-1; echo new >new-file
echo '{"event":"result","result":{"status":"SUCCESS","response":"Done."}}'
date +%s%N >"$HOME/exited"
`

// A bench is a scratch home. Its PATH has the stand-in first, so no real agent runs.
type bench struct {
	dir string
	env []string
}

func newBench() *bench {
	dir, err := os.MkdirTemp("", "coppice-bench-")
	must(err)
	b := &bench{dir: dir, env: []string{
		"HOME=" + dir, "PATH=" + dir + ":" + os.Getenv("PATH"), "AGY_BIN=" + dir + "/agy", "COPPICE_HOME=" + dir + "/state", "GIT_CONFIG_NOSYSTEM=1",
	}}
	must(os.WriteFile(dir+"/agy", []byte(agent), 0o700))
	must(os.WriteFile(dir+"/.gitconfig", []byte("[user]\nname = Bench\nemail = bench@example.com\n[gc]\nauto = 0\n"), 0o600))
	b.configure("")
	return b
}

func (b *bench) close() {
	b.rest()
	must(os.RemoveAll(b.dir))
}

func (b *bench) configure(settings string) {
	must(os.MkdirAll(b.dir+"/.config/coppice", 0o700))
	must(os.WriteFile(b.dir+"/.config/coppice/config.toml", []byte(settings+"\n[backends.sh]\ntype = 'command'\nargv = ['sh']\n"), 0o600))
}

func (b *bench) command(dir string, argv ...string) *exec.Cmd {
	cmd := exec.CommandContext(context.Background(), argv[0], argv[1:]...)
	cmd.Dir, cmd.Env = dir, b.env
	return cmd
}

func (b *bench) run(dir string, argv ...string) {
	if out, err := b.command(dir, argv...).CombinedOutput(); err != nil {
		must(fmt.Errorf("%q: %w: %s", argv, err, out))
	}
}

// repository has 20 small files, and as many copies of Go's source as asked for.
func (b *bench) repository(copies int) string {
	goroot, err := exec.CommandContext(context.Background(), "go", "env", "GOROOT").Output()
	must(err)
	dir := filepath.Join(b.dir, fmt.Sprint("repo-", copies))
	must(os.MkdirAll(dir, 0o700))
	b.run(dir, "sh", "-ec", `for i in $(seq 20); do echo $i >file-$i; done
		for i in $(seq $1); do cp -R "$2/src/." src-$i; done
		chmod -R u+w .; git init -q; git add -A; git commit -qm files; git -c pack.window=0 repack -qad; sleep 1; git update-index --refresh`,
		"sh", strconv.Itoa(copies), strings.TrimSpace(string(goroot)))
	return dir
}

// processes returns those of this bench whose first argument is command.
func (b *bench) processes(command string) (pids []int) {
	dirs, _ := filepath.Glob("/proc/[0-9]*")
	for _, dir := range dirs {
		if cmdline, _ := os.ReadFile(dir + "/cmdline"); strings.HasPrefix(string(cmdline), *coppice+"\x00"+command+"\x00") {
			if environ, _ := os.ReadFile(dir + "/environ"); strings.Contains(string(environ), b.env[0]+"\x00") {
				pid, _ := strconv.Atoi(filepath.Base(dir))
				pids = append(pids, pid)
			}
		}
	}
	return pids
}

// rest waits for background work, which would slow whatever is measured next.
func (b *bench) rest() {
	for len(b.processes("_keep"))+len(b.processes("_supervise")) > 0 {
		time.Sleep(20 * time.Millisecond)
	}
	b.run(b.dir, "sync")
}

// noted returns a time that the agent wrote down.
func (b *bench) noted(name string) time.Time {
	text, err := os.ReadFile(filepath.Join(b.dir, name))
	must(err)
	nanoseconds, err := strconv.ParseInt(strings.TrimSpace(string(text)), 10, 64)
	must(err)
	return time.Unix(0, nanoseconds)
}

// megabytes adds up fields of a process's memory summary.
func megabytes(pid int, fields string) (total float64) {
	summary, err := os.ReadFile(fmt.Sprintf("/proc/%d/smaps_rollup", pid))
	must(err)
	for _, match := range regexp.MustCompile(`(?m)^(?:`+fields+`): +(\d+) kB`).FindAllSubmatch(summary, -1) {
		kilobytes, _ := strconv.ParseFloat(string(match[1]), 64)
		total += kilobytes / 1024
	}
	return total
}

// A server is Coppice or the peer, once it has answered initialize.
type server struct {
	*client.Client
	cmd *exec.Cmd
}

func (b *bench) serve(dir string, argv ...string) server {
	s := server{cmd: b.command(dir, argv...)}
	var err error
	s.Client, err = client.NewStdioMCPClientWithOptions(argv[0], nil, nil,
		transport.WithCommandFunc(func(context.Context, string, []string, []string) (*exec.Cmd, error) { return s.cmd, nil }))
	must(err)
	var hello mcp.InitializeRequest
	hello.Params.ProtocolVersion, hello.Params.ClientInfo = "2025-06-18", mcp.Implementation{Name: "bench", Version: "1"}
	_, err = s.Initialize(context.Background(), hello)
	must(err)
	return s
}

func (b *bench) ours(dir string) server   { return b.serve(dir, *coppice, "serve") }
func (b *bench) theirs(dir string) server { return b.serve(dir, "node", *peer) }

func (s server) stop() { _ = s.Close() }

func call[Reply any](s server, tool string, arguments any) (reply Reply) {
	var request mcp.CallToolRequest
	request.Params.Name, request.Params.Arguments = tool, arguments
	result, err := s.CallTool(context.Background(), request)
	must(err)
	if result.IsError || result.StructuredContent == nil {
		must(fmt.Errorf("%s: %s", tool, mcp.GetTextFromContent(result.Content[0])))
	}
	data, err := json.Marshal(result.StructuredContent)
	must(err)
	must(json.Unmarshal(data, &reply))
	return reply
}
