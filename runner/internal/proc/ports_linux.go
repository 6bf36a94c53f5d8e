package proc

import (
	"context"
	"encoding/binary"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"
)

func owner(pid int) int {
	var stat unix.Stat_t
	if unix.Stat("/proc/"+strconv.Itoa(pid), &stat) != nil {
		return -1
	}
	return int(stat.Uid)
}

// Listeners returns the TCP ports that a process listens on at 127.0.0.1.
func Listeners(_ context.Context, pid int) (ports []int) {
	dir := "/proc/" + strconv.Itoa(pid)
	own, _ := os.Readlink("/proc/self/ns/net")
	if theirs, _ := os.Readlink(dir + "/ns/net"); theirs != own {
		return nil // in another network namespace, its port numbers mean nothing here
	}
	files, _ := filepath.Glob(dir + "/fd/*")
	open := map[string]bool{}
	for _, file := range files {
		target, _ := os.Readlink(file)
		open[target] = true
	}
	loopback := fmt.Sprintf("%08X:", binary.NativeEndian.Uint32([]byte{127, 0, 0, 1}))
	for line := range strings.Lines(string(readProc(pid, "net/tcp"))) {
		const address, state, inode, listening = 1, 3, 9, "0A"
		if f := strings.Fields(line); len(f) > inode && f[state] == listening && open["socket:["+f[inode]+"]"] {
			if port, err := strconv.ParseUint(strings.TrimPrefix(f[address], loopback), 16, 16); err == nil {
				ports = append(ports, int(port))
			}
		}
	}
	return ports
}
