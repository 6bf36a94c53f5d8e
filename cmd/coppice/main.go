// Coppice hands coding tasks to sub-agents, each in its own git worktree, and
// says exactly what they changed. It is an MCP server and a command line.
package main

import (
	"os"

	"github.com/coppice/coppice/cmd/coppice/internal/cli"
	"github.com/coppice/coppice/runner"
)

func main() {
	runner.Supervise()
	os.Exit(cli.Main(os.Args[1:]))
}
