package proc

import (
	"os"
	"os/exec"
	"slices"
)

// Self returns the command that runs this program again, in a session of its own.
func Self(args ...string) (*exec.Cmd, error) {
	program, err := os.Executable()
	if err != nil {
		return nil, err
	}
	cmd := exec.Command(program, args...) //nolint:noctx // it outlives every context
	cmd.Dir, cmd.SysProcAttr = string(os.PathSeparator), newSession()
	return cmd, nil
}

// StartHelper starts this program again, outside every task's family, and returns its process id.
func StartHelper(env []string, args ...string) (pid int, err error) {
	cmd, err := Self(args...)
	if err != nil {
		return 0, err
	}
	cmd.Env = slices.Concat(env, []string{MarkVariable + "="})
	if err := cmd.Start(); err != nil {
		return 0, err
	}
	go func() { _ = cmd.Wait() }()
	return cmd.Process.Pid, nil
}
