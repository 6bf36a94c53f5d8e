package proc

import (
	"os"
	"os/exec"
	"slices"
)

// StartHelper starts this program again in a session of its own and in no task's family,
// and returns its process id.
func StartHelper(env []string, args ...string) (pid int, err error) {
	program, err := os.Executable()
	if err != nil {
		return 0, err
	}
	cmd := exec.Command(program, args...) //nolint:noctx // it outlives every context
	cmd.Dir, cmd.SysProcAttr, cmd.Env = string(os.PathSeparator), NewSession(), slices.Concat(env, []string{MarkVariable + "="})
	if err := cmd.Start(); err != nil {
		return 0, err
	}
	go func() { _ = cmd.Wait() }()
	return cmd.Process.Pid, nil
}
