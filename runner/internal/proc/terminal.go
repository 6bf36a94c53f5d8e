package proc

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"os/signal"
	"slices"
	"syscall"
	"time"

	"golang.org/x/term"
)

// Only a process in a terminal's session can give a program that terminal, with its keys, size and job control. So a
// detached process, in RunOnTerminal, has one that is there, in LendTerminal, start the program. A socket links the
// two, and each ends the program's family if the other dies.

// A launch is the one message to the lender. It has bytes, since JSON would alter a string that is not UTF-8.
type launch struct {
	Argv, Env [][]byte
	Dir       string
	Family    Family
}

// A report is a message from the lender: that the program has started, and then how it ended.
type report struct {
	Leader   Identity
	Code     *int
	How      string
	NotBegun string
}

// ErrTerminalGone is the error for a terminal that has closed, or whose lender has died.
var ErrTerminalGone = errors.New("the terminal was closed, or the command in it was killed")

// RunOnTerminal is Run on the terminal at the other end of link, whose session is given. Of c's functions it calls
// only Started.
func RunOnTerminal(ctx context.Context, link *os.File, session int, c Command) (Exit, error) {
	if ctx.Err() != nil {
		return Exit{}, context.Cause(ctx)
	}
	family := Family{Mark: c.Mark, Terminal: session}
	env := slices.Concat(c.Env, []string{MarkVariable + "=" + c.Mark})
	if json.NewEncoder(link).Encode(launch{convert[[]byte](c.Argv), convert[[]byte](env), c.Dir, family}) != nil {
		return Exit{}, ErrTerminalGone
	}
	reports := readReports(link)
	var last report
	for linked := true; linked && last.How+last.NotBegun == "" && ctx.Err() == nil; {
		select {
		case <-ctx.Done():
		case last, linked = <-reports:
			if last.Leader.PID != 0 {
				family.Leader = last.Leader
				c.Started(last.Leader)
			}
		}
	}
	patience := time.After(Grace + time.Second)
	exit := Exit{Code: last.Code, How: last.How, Leftover: family.End()}
	// The lender can find orphans that have dropped the mark, unless Ctrl-Z has stopped it.
	for linked := true; linked; {
		select {
		case _, linked = <-reports:
		case <-patience:
			linked = false
		}
	}
	switch {
	case last.NotBegun != "":
		return exit, errors.New(last.NotBegun)
	case last.How == "":
		return exit, ErrTerminalGone
	}
	return exit, nil
}

// readReports closes its channel when the lender has no more to do.
func readReports(link *os.File) <-chan report {
	reports := make(chan report, 2)
	go func() {
		defer close(reports)
		for decoder := json.NewDecoder(link); ; {
			var next report
			if decoder.Decode(&next) != nil {
				return
			}
			if reports <- next; next.Leader.PID == 0 {
				return
			}
		}
	}()
	return reports
}

// plainScreen leaves the alternate screen, shows the cursor, and turns off the reports of mouse, focus, paste and keys.
const plainScreen = "\x1b[?1049l\x1b[?25h\x1b[?1000;1002;1003;1004;1006;2004l\x1b[<u\x1b[0m"

// LendTerminal runs on this process's terminal the program that comes over link, if one does, and returns when its
// family has gone. This process must have no other child. From the program's start, Ctrl-C reaches none of this
// process's handlers: it is the program's, and afterwards has its default effect.
func LendTerminal(link *os.File) {
	var order launch
	if json.NewDecoder(link).Decode(&order) != nil {
		return
	}
	keys := make(chan os.Signal, 1)
	signal.Reset(os.Interrupt)
	signal.Notify(keys, os.Interrupt, syscall.SIGQUIT)
	defer signal.Stop(keys)

	terminal, send := int(os.Stdin.Fd()), json.NewEncoder(link).Encode
	modes, err := term.GetState(terminal)
	if err != nil {
		_ = send(report{})
		return
	}
	exit, err := order.run(link, func(leader Identity) { _ = send(report{Leader: leader}) })
	if err != nil {
		_ = send(report{NotBegun: err.Error()})
		return
	}
	if exit.Code == nil {
		fmt.Print(plainScreen) // it may have had no time to
	}
	if term.Restore(terminal, modes) != nil {
		exit = Exit{} // a program may take the end of its input for a wish to quit, and exit with 0
	}
	_ = send(report{Code: exit.Code, How: exit.How})
}

// run keeps the program in this process's group, so that Ctrl-Z and fg stop and continue both.
func (l launch) run(link *os.File, started func(Identity)) (exit Exit, err error) {
	AdoptOrphans()
	argv := convert[string](l.Argv)
	cmd := exec.Command(argv[0], argv[1:]...) //nolint:noctx // the link ends the family
	cmd.Dir, cmd.Env = l.Dir, convert[string](l.Env)
	cmd.Stdin, cmd.Stdout, cmd.Stderr = os.Stdin, os.Stdout, os.Stderr
	if err := cmd.Start(); err != nil {
		return exit, err
	}
	defer reapOrphans(cmd.Process.Pid)()
	leader, _ := lookUp(cmd.Process.Pid)
	l.Family.Leader = leader.Identity
	started(leader.Identity)
	exited, unlinked := make(chan struct{}), make(chan struct{})
	go func() {
		_ = cmd.Wait()
		close(exited)
	}()
	go func() {
		_, _ = io.Copy(io.Discard, link)
		close(unlinked)
	}()
	select {
	case <-exited:
	case <-unlinked:
	}
	_ = l.Family.end(true, fullGrace) // the other side looks again, and reports what is left
	<-exited
	exit.read(cmd.ProcessState)
	return exit, nil
}

func convert[To, From string | []byte](from []From) (to []To) {
	for _, item := range from {
		to = append(to, To(item))
	}
	return to
}
