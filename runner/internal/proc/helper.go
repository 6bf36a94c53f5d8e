package proc

import (
	"os"
	"os/exec"
	"slices"
)

// detachScript is the shell script that Detach runs. The shell exits at once, and leaves the program with
// one socket for its input and output.
const detachScript = `"$0" "$@" <&1 &`

func inNewSession(program string, args ...string) *exec.Cmd {
	cmd := exec.Command(program, args...) //nolint:noctx // it outlives every context
	cmd.Dir, cmd.SysProcAttr = string(os.PathSeparator), newSession()
	return cmd
}

// StartHelper starts this program again, outside every task's family, and returns its process id.
func StartHelper(env []string, args ...string) (pid int, err error) {
	program, err := os.Executable()
	if err != nil {
		return 0, err
	}
	cmd := inNewSession(program, args...)
	cmd.Env = slices.Concat(env, []string{MarkVariable + "="})
	if err := cmd.Start(); err != nil {
		return 0, err
	}
	go func() { _ = cmd.Wait() }()
	return cmd.Process.Pid, nil
}
