package proc

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"
)

// A Command is a program to run in a session of its own.
type Command struct {
	Argv []string
	Dir  string
	Env  []string
	// Stdin may be nil, for no input.
	Stdin io.Reader
	// Mark is the family's; a new one is made if it is empty.
	Mark string
	// Output gets each line, one call at a time.
	Output func(Line)
	// Active, if set, is called on any output, even part of a line.
	Active func()
	// Started, if set, is called before any output is read.
	Started func(Identity)
	// Exited, if set, is called when the program has exited, before the rest of
	// its family is ended.
	Exited func()
}

// An Exit is how a program ended.
type Exit struct {
	// Code is nil where a signal ended the program.
	Code *int
	// How is the same in words, such as "exit status 2" or "signal: killed".
	How string
	// Leftover is set if some process that it started could not be ended.
	Leftover error
}

// OK reports whether the program exited with status 0.
func (e Exit) OK() bool { return e.Code != nil && *e.Code == 0 }

// pipeGrace replaces Grace for processes that outlive the program and keep its
// output open, since whoever waits for the result is waiting for them.
const pipeGrace = time.Second

// Run runs c until it exits or ctx ends, and returns only when its whole family
// has gone. The error is set only if the program could not be started.
func Run(ctx context.Context, c Command) (Exit, error) {
	if ctx.Err() != nil {
		return Exit{}, context.Cause(ctx)
	}
	family := Family{Mark: c.Mark}
	if family.Mark == "" {
		family.Mark = rand.Text()
	}
	cmd := exec.Command(c.Argv[0], c.Argv[1:]...) //nolint:noctx // ctx must end the family, not one process
	cmd.Dir, cmd.SysProcAttr = c.Dir, newSession()
	cmd.Env = slices.Concat(c.Env, []string{MarkVariable + "=" + family.Mark})
	stdin, outputs, err := start(cmd)
	if err != nil {
		return Exit{}, err
	}
	defer closeAll(stdin, outputs[0], outputs[1])
	defer reapOrphans(cmd.Process.Pid)()
	leader, _ := lookUp(cmd.Process.Pid)
	family.Leader = leader.Identity
	if c.Started != nil {
		c.Started(family.Leader)
	}
	go func() {
		if c.Stdin != nil {
			_, _ = io.Copy(stdin, c.Stdin)
		}
		_ = stdin.Close()
	}()
	open, readers := c.read(outputs)
	exited := make(chan struct{})
	go func() {
		_ = cmd.Wait()
		close(exited)
	}()

	var exit Exit
	select {
	case <-exited:
		if c.Exited != nil {
			c.Exited()
		}
		exit.Leftover = family.end(true, func(waited time.Duration) bool {
			return waited >= Grace || waited >= pipeGrace && open.Load() > 0
		})
	case <-ctx.Done():
		exit.Leftover = family.end(true, func(waited time.Duration) bool { return waited >= Grace })
		_ = cmd.Process.Kill()
		<-exited
	}
	for _, pipe := range outputs {
		_ = pipe.SetReadDeadline(time.Now())
	}
	readers.Wait()
	exit.How = cmd.ProcessState.String()
	if code := cmd.ProcessState.ExitCode(); code >= 0 {
		exit.Code = &code
	}
	return exit, nil
}

// start uses pipes of its own, since os/exec's would make Wait hang on whoever
// else holds them.
func start(cmd *exec.Cmd) (stdin *os.File, outputs [2]*os.File, err error) {
	childIn, stdin, inErr := os.Pipe()
	stdout, childOut, outErr := os.Pipe()
	stderr, childErr, errErr := os.Pipe()
	defer closeAll(childIn, childOut, childErr)
	if err = errors.Join(inErr, outErr, errErr); err == nil {
		cmd.Stdin, cmd.Stdout, cmd.Stderr = childIn, childOut, childErr
		err = cmd.Start()
	}
	if err != nil {
		closeAll(stdin, stdout, stderr)
	}
	return stdin, [2]*os.File{stdout, stderr}, err
}

func (c Command) read(outputs [2]*os.File) (open *atomic.Int32, readers *sync.WaitGroup) {
	open, readers = new(atomic.Int32), new(sync.WaitGroup)
	var oneAtATime sync.Mutex
	for i, pipe := range outputs {
		lines := splitter{stderr: i == 1, active: func() {}, deliver: func(line Line) {
			oneAtATime.Lock()
			defer oneAtATime.Unlock()
			c.Output(line)
		}}
		if c.Active != nil {
			lines.active = c.Active
		}
		open.Add(1)
		readers.Go(func() {
			lines.drain(pipe)
			open.Add(-1)
		})
	}
	return open, readers
}

func closeAll(files ...*os.File) {
	for _, f := range files {
		_ = f.Close()
	}
}

// Ask runs a short command, for 30 seconds at most, and returns the first megabyte
// of each of its outputs.
func Ask(ctx context.Context, c Command) (stdout, stderr string, err error) {
	const limit = 30 * time.Second
	ctx, cancel := context.WithTimeoutCause(ctx, limit, fmt.Errorf("no answer in %s", limit))
	defer cancel()
	var out, diagnostics strings.Builder
	c.Output = func(line Line) {
		to := &out
		if line.Stderr {
			to = &diagnostics
		}
		if to.Len() < 1<<20 {
			to.WriteString(line.Text + "\n")
		}
	}
	exit, err := Run(ctx, c)
	if err == nil && ctx.Err() != nil {
		err = context.Cause(ctx)
	} else if err == nil && !exit.OK() {
		err = errors.New(exit.How)
	}
	return out.String(), diagnostics.String(), err
}
