package detached

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"os/signal"
	"runtime/debug"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/coppice/coppice/runner/internal/backend"
	"github.com/coppice/coppice/runner/internal/config"
	"github.com/coppice/coppice/runner/internal/proc"
	"github.com/coppice/coppice/runner/internal/store"
	"github.com/coppice/coppice/runner/task"
	"github.com/coppice/coppice/worktree/mkdir"
)

// orders are what a job's process is sent, so that none of it is on disk.
type orders struct {
	Config  config.Config    `json:"config"`
	Env     proc.Environment `json:"env"`
	Request Value            `json:"request"`
}

// A Handler does one kind of job, in the job's process. ctx ends when the job is cancelled.
type Handler func(ctx context.Context, run *Run) (reply any, err error)

// A Run is a job as its Handler sees it.
type Run struct {
	// Store has the caller's settings.
	Store   *store.Store
	Request Value
	// Earlier is the job that this one repeats, or nil.
	Earlier *Job
	// Memo, if the Handler sets it, is saved in the Result.
	Memo any

	output  *os.File
	printed atomic.Int64
}

// maxOutput is the size in bytes beyond which a job's output is left out.
const maxOutput = 16 << 20

// Print adds to the job's output.
func (r *Run) Print(text string) {
	if total := r.printed.Add(int64(len(text))); total <= maxOutput {
		_, _ = r.output.WriteString(task.Printable(text))
	} else if total-int64(len(text)) <= maxOutput {
		_, _ = r.output.WriteString("[later output is left out]\n")
	}
}

// Emit prints the events of a workspace's setup and checks.
func (r *Run) Emit(event backend.Event) {
	switch event := event.(type) {
	case backend.StepStart:
		r.Print(event.Label + ": " + event.Target + "\n")
	case backend.Text:
		r.Print(event.Text)
	case backend.StepEnd:
		r.Print(fmt.Sprintf("%s after %.1fs\n", event.Output, event.Seconds))
	}
}

// Handlers has the Handler of each kind of job.
type Handlers map[task.JobKind]Handler

var errOtherVersion = errors.New("another version of Coppice is installed than the one that is running; restart that")

// Main is a job's process. args are those after proc.JobCommand: the job's id.
func (h Handlers) Main(args []string) error {
	debug.SetGCPercent(200) // libraries fill half the default heap before main
	message, files, err := proc.Receive()
	if err != nil {
		return fmt.Errorf("receive the job: %w", err)
	}
	var o orders
	if len(files) != 1 || decodeStrictly(message, &o) != nil {
		return errOtherVersion
	}
	pipe := files[0]
	defer pipe.Close()
	o.Env.Apply()
	s := store.New(o.Config)
	mkdir.Never(s.Config.Home)
	j := read(s, args[0])
	if j == nil || h[j.Kind] == nil {
		return errOtherVersion
	}
	output, err := os.OpenFile(j.OutputFile(), os.O_WRONLY|os.O_APPEND, 0)
	if err != nil {
		return err
	}
	defer output.Close()
	ctx, cancel := signal.NotifyContext(context.Background(), syscall.SIGTERM, os.Interrupt)
	defer cancel()
	if err := proc.Accept(output); err != nil {
		return err
	}
	slog.SetDefault(slog.New(slog.NewTextHandler(output, &slog.HandlerOptions{Level: o.Config.Log})))
	go func() {
		_, _ = pipe.Read(make([]byte, 1))
		cancel()
	}()
	go j.cancelIfOrphaned(cancel)
	return j.run(ctx, h[j.Kind], &Run{Store: s, Request: o.Request, Earlier: j.Earlier(), output: output})
}

func (j *Job) run(ctx context.Context, handle Handler, run *Run) error {
	reply, err := handle(ctx, run)
	j.Result = &Result{Status: task.JobEnded, Memo: Encode(run.Memo), After: j.stamps()}
	if ctx.Err() != nil {
		j.Result.Status = task.JobCancelled
	}
	switch {
	case err == nil:
		j.Result.Reply = Encode(reply)
	case ctx.Err() != nil && (errors.Is(err, context.Canceled) || errors.Is(err, context.Cause(ctx))):
		j.Result.Problem = task.Refuse(task.RefusedFailed, "the %s was cancelled; %s", j.Kind, j.describeLandings())
	default:
		j.Result.Problem = task.AsProblem(err)
	}
	return j.end(j.Result)
}

// cancelIfOrphaned stops a job whose files were moved or deleted, since nobody could follow or cancel it any more.
func (j *Job) cancelIfOrphaned(cancel func()) {
	for !missing(j.file("job.json")) && !missing(j.store.JobPipe(j.ID)) {
		time.Sleep(time.Second)
	}
	cancel()
}
