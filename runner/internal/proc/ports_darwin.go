package proc

import (
	"context"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"
)

func owner(pid int) int {
	info, err := unix.SysctlKinfoProc("kern.proc.pid", pid)
	if err != nil {
		return -1
	}
	return int(info.Eproc.Ucred.Uid)
}

// Listeners returns the TCP ports that a process listens on at 127.0.0.1.
func Listeners(ctx context.Context, pid int) (ports []int) {
	argv := []string{"/usr/sbin/lsof", "-nPa", "-p", strconv.Itoa(pid), "-iTCP", "-sTCP:LISTEN", "-Fn"}
	out, _, _ := Ask(ctx, Command{Argv: argv})
	for line := range strings.FieldsSeq(out) {
		if port, err := strconv.Atoi(strings.TrimPrefix(line, "n127.0.0.1:")); err == nil {
			ports = append(ports, port)
		}
	}
	return ports
}
