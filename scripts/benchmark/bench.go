package main

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"log"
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
	// copies counts the tasks that copyTask has made.
	copies int
}

func newBench() *bench {
	dir := get(os.MkdirTemp("", "coppice-bench-"))
	b := &bench{dir: dir, env: []string{
		"HOME=" + dir, "PATH=" + dir + ":" + os.Getenv("PATH"), "AGY_BIN=" + dir + "/agy", "COPPICE_HOME=" + dir + "/state",
		"GIT_CONFIG_NOSYSTEM=1",
	}}
	must(os.WriteFile(dir+"/agy", []byte(agent), 0o700))
	b.write(".gitconfig", "[user]\nname = Bench\nemail = bench@example.com\n[gc]\nauto = 0\n")
	b.configure("")
	return b
}

func (b *bench) close() {
	b.waitUntilIdle()
	must(os.RemoveAll(b.dir))
}

func (b *bench) read(name string) string { return string(get(os.ReadFile(filepath.Join(b.dir, name)))) }

func (b *bench) write(name, content string) {
	must(os.MkdirAll(filepath.Join(b.dir, filepath.Dir(name)), 0o700))
	must(os.WriteFile(filepath.Join(b.dir, name), []byte(content), 0o600))
}

func (b *bench) configure(settings string) {
	b.write(".config/coppice/config.toml", settings+"\n[backends.sh]\ntype = 'command'\nargv = ['sh']\n")
}

func (b *bench) command(dir string, argv ...string) *exec.Cmd {
	cmd := exec.CommandContext(context.Background(), argv[0], argv[1:]...)
	cmd.Dir, cmd.Env = dir, b.env
	return cmd
}

func (b *bench) run(dir string, argv ...string) {
	if out, err := b.command(dir, argv...).CombinedOutput(); err != nil {
		log.Panicf("%q: %v: %s", argv, err, out)
	}
}

// repository has 20 small files, and as many copies of Go's source as asked for.
func (b *bench) repository(copies int) string {
	goroot := get(exec.CommandContext(context.Background(), "go", "env", "GOROOT").Output())
	dir := get(os.MkdirTemp(b.dir, "repo-"))
	b.run(dir, "sh", "-ec", `for i in $(seq 20); do echo $i >file-$i; done
		for i in $(seq $1); do cp -R "$2/src/." src-$i; done
		chmod -R u+w .; git init -q; git add -A; git commit -qm files
		git -c pack.window=0 repack -qad; sleep 1; git update-index --refresh`,
		"sh", strconv.Itoa(copies), strings.TrimSpace(string(goroot)))
	return dir
}

// findProcess returns one of findProcesses, or "".
func (b *bench) findProcess(pattern string) string { return cmp.Or(b.findProcesses(pattern)...) }

// findProcesses returns the /proc folders of this bench's Coppice processes whose arguments match a pattern.
func (b *bench) findProcesses(pattern string) (found []string) {
	wanted := regexp.MustCompile("^" + regexp.QuoteMeta(*coppice) + "\x00(?:" + pattern + ")")
	for _, dir := range get(filepath.Glob("/proc/[0-9]*")) {
		if cmdline, _ := os.ReadFile(dir + "/cmdline"); wanted.Match(cmdline) {
			if environ, _ := os.ReadFile(dir + "/environ"); strings.Contains(string(environ), "HOME="+b.dir+"\x00") {
				found = append(found, dir)
			}
		}
	}
	return found
}

// waitUntilIdle waits for background work, which would slow whatever is measured next.
func (b *bench) waitUntilIdle() {
	for b.findProcess("_keep|_supervise") != "" {
		time.Sleep(20 * time.Millisecond)
	}
	b.run(b.dir, "sync")
}

// agentTime returns a time that the agent wrote to a file.
func (b *bench) agentTime(name string) time.Time {
	return time.Unix(0, get(strconv.ParseInt(strings.TrimSpace(b.read(name)), 10, 64)))
}

// megabytes adds up fields of the memory summary in a process's /proc folder.
func megabytes(proc, fields string) (total float64) {
	summary := string(get(os.ReadFile(proc + "/smaps_rollup")))
	for _, match := range regexp.MustCompile(`(?m)^(?:`+fields+`): +(\d+) kB`).FindAllStringSubmatch(summary, -1) {
		total += get(strconv.ParseFloat(match[1], 64)) / 1024
	}
	return total
}

// A server is Coppice or the peer, once it has answered initialize.
type server struct {
	*client.Client
	// dir is where it runs, and proc its folder in /proc.
	dir, proc string
}

func (b *bench) serve(dir string, argv ...string) server {
	cmd := b.command(dir, argv...)
	c := get(client.NewStdioMCPClientWithOptions(argv[0], nil, nil,
		transport.WithCommandFunc(func(context.Context, string, []string, []string) (*exec.Cmd, error) { return cmd, nil })))
	hello := mcp.InitializeParams{ProtocolVersion: "2025-06-18", ClientInfo: mcp.Implementation{Name: "bench", Version: "1"}}
	get(c.Initialize(context.Background(), mcp.InitializeRequest{Params: hello}))
	return server{c, dir, fmt.Sprint("/proc/", cmd.Process.Pid)}
}

func (s server) stop() { _ = s.Close() }

func call[Reply any](s server, tool string, arguments any) (reply Reply) {
	request := mcp.CallToolRequest{Params: mcp.CallToolParams{Name: tool, Arguments: arguments}}
	result := get(s.CallTool(context.Background(), request))
	if result.IsError || result.StructuredContent == nil {
		log.Panicf("%s: %s", tool, mcp.GetTextFromContent(result.Content[0]))
	}
	must(json.Unmarshal(get(json.Marshal(result.StructuredContent)), &reply))
	return reply
}
