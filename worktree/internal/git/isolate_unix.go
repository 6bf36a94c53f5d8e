//go:build unix

package git

import (
	"os/exec"
	"syscall"
)

// isolate takes git off the terminal, so that it cannot prompt and Ctrl-C does
// not stop it half way. It is cancelled with SIGTERM, on which it drops its locks.
func isolate(cmd *exec.Cmd) {
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	cmd.Cancel = func() error { return syscall.Kill(-cmd.Process.Pid, syscall.SIGTERM) }
}
