package proc

import (
	"encoding/binary"
	"fmt"
	"strings"

	"golang.org/x/sys/unix"
)

func processes() ([]process, error) {
	infos, err := unix.SysctlKinfoProcSlice("kern.proc.all")
	table := make([]process, len(infos))
	for i := range infos {
		table[i] = describe(&infos[i])
	}
	return table, err
}

func lookUp(pid int) (process, bool) {
	info, err := unix.SysctlKinfoProc("kern.proc.pid", pid)
	if err != nil {
		return process{}, false
	}
	return describe(info), true
}

func describe(info *unix.KinfoProc) process {
	const zombieState = 5
	pid, started := int(info.Proc.P_pid), info.Proc.P_starttime
	session, _ := unix.Getsid(pid)
	return process{
		Identity: Identity{PID: pid, Birth: fmt.Sprintf("%d.%06d", started.Sec, started.Usec)},
		parent:   int(info.Eproc.Ppid), session: session, zombie: info.Proc.P_stat == zombieState,
	}
}

func arguments(pid int) []string {
	args, _ := startedWith(pid)
	return args
}

func environment(pid int) []string {
	_, env := startedWith(pid)
	return env
}

// startedWith parses kern.procargs2: a count, the program's path, padding, the
// arguments and then the environment.
func startedWith(pid int) (args, env []string) {
	data, err := unix.SysctlRaw("kern.procargs2", pid)
	if err != nil || len(data) < 4 {
		return nil, nil
	}
	_, rest, _ := strings.Cut(string(data[4:]), "\x00")
	words := strings.Split(strings.TrimLeft(rest, "\x00"), "\x00")
	count := min(int(binary.NativeEndian.Uint32(data)), len(words))
	return words[:count], words[count:]
}
