package proc

import (
	"cmp"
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
	// Stdin may be nil, for no input. A file is given to the program itself.
	Stdin io.Reader
	// Mark is the Family's mark; a new one is made if it is empty.
	Mark string
	// Abrupt has the program killed with no SIGTERM when it is stopped. Commands that it runs in sessions of their
	// own still get one.
	Abrupt bool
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

// pipeGrace replaces Grace for processes that outlive the program and keep its output open, since they
// hold up the result.
const pipeGrace = time.Second

// Run runs c until it exits or ctx ends, and returns only when its whole family
// has gone. The error is set only if the program could not be started.
func Run(ctx context.Context, c Command) (Exit, error) {
	if ctx.Err() != nil {
		return Exit{}, context.Cause(ctx)
	}
	family := Family{Mark: cmp.Or(c.Mark, rand.Text())}
	cmd := exec.Command(c.Argv[0], c.Argv[1:]...) //nolint:noctx // ctx must end the family, not one process
	cmd.Dir, cmd.SysProcAttr = c.Dir, newSession()
	cmd.Env = slices.Concat(c.Env, []string{MarkVariable + "=" + family.Mark})
	if file, ok := c.Stdin.(*os.File); ok {
		cmd.Stdin = file
	}
	stdin, outputs, err := start(cmd)
	defer func() { _, _ = outputs[0].Close(), outputs[1].Close() }()
	if err != nil {
		return Exit{}, err
	}
	defer reapOrphans(cmd.Process.Pid)()
	leader, _ := lookUp(cmd.Process.Pid)
	family.Leader = leader.Identity
	if c.Started != nil {
		c.Started(family.Leader)
	}
	if stdin != nil {
		go feed(stdin, c.Stdin)
	}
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
		exit.Leftover = family.end(true, func() time.Duration {
			if open.Load() > 0 {
				return pipeGrace
			}
			return Grace
		})
	case <-ctx.Done():
		if c.Abrupt {
			family.killLeadersSession()
		}
		exit.Leftover = family.end(true, fullGrace)
		_ = cmd.Process.Kill()
		<-exited
	}
	for _, pipe := range outputs {
		_ = pipe.SetReadDeadline(time.Now())
	}
	readers.Wait()
	exit.read(cmd.ProcessState)
	return exit, nil
}

func (e *Exit) read(state *os.ProcessState) {
	e.How = state.String()
	if code := state.ExitCode(); code >= 0 {
		e.Code = &code
	}
}

func feed(stdin io.WriteCloser, input io.Reader) {
	if input != nil {
		_, _ = io.Copy(stdin, input)
	}
	_ = stdin.Close()
}

// start makes the output pipes itself, since with those of os/exec, Wait would either hang while another
// process holds them, or close them before they are read. The caller closes outputs, even on an error.
func start(cmd *exec.Cmd) (stdin io.WriteCloser, outputs [2]*os.File, err error) {
	for i, stream := range []*io.Writer{&cmd.Stdout, &cmd.Stderr} {
		reader, writer, err := os.Pipe()
		if err != nil {
			return nil, outputs, err
		}
		defer writer.Close()
		outputs[i], *stream = reader, writer
	}
	if cmd.Stdin == nil {
		if stdin, err = cmd.StdinPipe(); err != nil {
			return nil, outputs, err
		}
	}
	return stdin, outputs, cmd.Start()
}

// read passes the lines of both outputs to c.Output. open counts the outputs that have not ended.
func (c Command) read(outputs [2]*os.File) (open *atomic.Int32, readers *sync.WaitGroup) {
	open, readers = new(atomic.Int32), new(sync.WaitGroup)
	var oneAtATime sync.Mutex
	for i, pipe := range outputs {
		lines := splitter{stderr: i == 1, active: c.Active, deliver: func(line Line) {
			oneAtATime.Lock()
			defer oneAtATime.Unlock()
			c.Output(line)
		}}
		open.Add(1)
		readers.Go(func() {
			lines.drain(pipe)
			open.Add(-1)
		})
	}
	return open, readers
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
	switch {
	case err != nil:
	case ctx.Err() != nil:
		err = context.Cause(ctx)
	case !exit.OK():
		err = errors.New(exit.How)
	}
	return out.String(), diagnostics.String(), err
}
