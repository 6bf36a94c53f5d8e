//go:build unix

package git

import (
	"os/exec"
	"syscall"
)

// isolate takes git off the terminal, so that it cannot prompt and Ctrl-C does not stop it half way. Cancelling
// sends SIGTERM, on which git removes its lock files.
func isolate(cmd *exec.Cmd) {
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	cmd.Cancel = func() error { return syscall.Kill(-cmd.Process.Pid, syscall.SIGTERM) }
}
