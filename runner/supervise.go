package runner

import (
	"context"
	"fmt"
	"os"

	"github.com/coppice/coppice/runner/internal/backend/opencode"
	"github.com/coppice/coppice/runner/internal/config"
	"github.com/coppice/coppice/runner/internal/confine"
	"github.com/coppice/coppice/runner/internal/notify"
	"github.com/coppice/coppice/runner/internal/poolworker"
	"github.com/coppice/coppice/runner/internal/proc"
	"github.com/coppice/coppice/runner/internal/store"
	"github.com/coppice/coppice/runner/internal/supervisor"
)

// Supervise does the work of a supervisor, or of its helper, and exits, if this
// process was started as one. Otherwise it returns at once.
func Supervise() {
	mains := map[string]func([]string) error{
		proc.SupervisorCommand: supervisor.Main, proc.PoolWorkerCommand: poolworker.Main, proc.WebhookSenderCommand: sendWebhooks,
		confine.Command: confine.Main, opencode.GateCommand: opencode.Gate, proc.JobCommand: jobHandlers.Main,
	}
	if len(os.Args) < 3 || mains[os.Args[1]] == nil {
		return
	}
	if err := mains[os.Args[1]](os.Args[2:]); err != nil {
		fmt.Fprintln(os.Stderr, "coppice:", err)
		os.Exit(1)
	}
	os.Exit(0)
}

// sendWebhooks is the main function of the process that sends webhooks.
// args are the config file and the state folder.
func sendWebhooks(args []string) error {
	c := config.Config{Path: args[0], Home: args[len(args)-1]}
	// It needs the config to queue the event of a turn whose supervisor has died.
	_ = config.DecodeFile(c.Path, &c.File)
	return notify.Sender{Store: store.New(c), Guard: notify.SystemGuard(), Current: supervisor.Current}.
		Run(context.Background())
}
