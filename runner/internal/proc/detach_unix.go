//go:build unix

package proc

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"strings"
	"syscall"

	"golang.org/x/sys/unix"
)

// accepted ends a detached process's output if it has taken its message.
const accepted = "\x00"

// A Detached is this program, started again and waiting in Receive.
type Detached struct {
	shell  *exec.Cmd
	socket *os.File
}

// Detach starts this program again as nobody's child, since some clients end their MCP server's whole
// process tree when they quit. The caller must call Close.
func Detach(env []string, args ...string) (*Detached, error) {
	program, err := os.Executable()
	if err != nil {
		return nil, err
	}
	ours, theirs, err := SocketPair()
	if err != nil {
		return nil, err
	}
	defer theirs.Close()
	shell := inNewSession("/bin/sh", append([]string{"-c", detachScript, program}, args...)...)
	shell.Env, shell.Stdout, shell.Stderr = env, theirs, theirs
	if err := shell.Start(); err != nil {
		return nil, errors.Join(err, ours.Close())
	}
	return &Detached{shell, ours}, nil
}

// SocketPair returns the two ends of a new connection.
func SocketPair() (a, b *os.File, err error) {
	syscall.ForkLock.RLock()
	defer syscall.ForkLock.RUnlock()
	fds, err := unix.Socketpair(unix.AF_UNIX, unix.SOCK_STREAM, 0)
	if err != nil {
		return nil, nil, os.NewSyscallError("socketpair", err)
	}
	unix.CloseOnExec(fds[0])
	unix.CloseOnExec(fds[1])
	return os.NewFile(uintptr(fds[0]), "socket"), os.NewFile(uintptr(fds[1]), "socket"), nil
}

// Send gives the process its message and open files, and waits until it has accepted them. If it does
// not, the error is what it printed.
func (d *Detached) Send(message []byte, files []*os.File) error {
	err := d.write(message, files)
	_ = unix.Shutdown(int(d.socket.Fd()), unix.SHUT_WR)
	output, _ := io.ReadAll(d.socket)
	if bytes.HasSuffix(output, []byte(accepted)) {
		return nil
	}
	if complaint := strings.TrimSpace(string(output)); complaint != "" {
		return errors.New(complaint)
	}
	return cmp.Or(err, errors.New("it ended without an answer"))
}

// write sends one byte with each file, one with none, and then the message.
func (d *Detached) write(message []byte, files []*os.File) error {
	for _, file := range files {
		if err := unix.Sendmsg(int(d.socket.Fd()), []byte{1}, unix.UnixRights(int(file.Fd())), nil, 0); err != nil {
			return os.NewSyscallError("sendmsg", err)
		}
	}
	_, err := d.socket.Write(append([]byte{0}, message...))
	return err
}

// Close lets go of the process, which ends if it was sent nothing.
func (d *Detached) Close() { _, _ = d.socket.Close(), d.shell.Wait() }

// Receive returns what Send sent to this process. If the sender closed without sending, the error is io.EOF.
func Receive() (message []byte, files []*os.File, err error) {
	_, _ = unix.Setsid() // it has been in the shell's session
	for {
		var more [1]byte
		control := make([]byte, unix.CmsgSpace(4))
		n, controlLen, _, _, err := unix.Recvmsg(unix.Stdin, more[:], control, 0)
		switch {
		case errors.Is(err, unix.EINTR):
			continue
		case err != nil:
			return nil, nil, os.NewSyscallError("recvmsg", err)
		case n == 0:
			return nil, nil, io.EOF
		case more[0] == 0:
			message, err = io.ReadAll(os.Stdin)
			return message, files, err
		}
		file, err := parseFile(control[:controlLen])
		if err != nil {
			return nil, nil, err
		}
		files = append(files, file)
	}
}

func parseFile(control []byte) (*os.File, error) {
	if messages, _ := unix.ParseSocketControlMessage(control); len(messages) == 1 {
		if fds, _ := unix.ParseUnixRights(&messages[0]); len(fds) == 1 {
			unix.CloseOnExec(fds[0])
			return os.NewFile(uintptr(fds[0]), "received file"), nil
		}
	}
	return nil, fmt.Errorf("receive a file: %w", unix.EMFILE)
}

// Accept ends the sender's Send with success, and sends this process's output to log from now on.
func Accept(log *os.File) error {
	for _, output := range []int{unix.Stdout, unix.Stderr} {
		if err := unix.Dup2(int(log.Fd()), output); err != nil {
			return os.NewSyscallError("dup2", err)
		}
	}
	// The sender may have died, which changes nothing.
	_, _ = os.Stdin.WriteString(accepted)
	_ = unix.Shutdown(unix.Stdin, unix.SHUT_WR)
	return nil
}
