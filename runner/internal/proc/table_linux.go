package proc

import (
	"bytes"
	"errors"
	"os"
	"os/signal"
	"strconv"
	"strings"
	"sync"

	"golang.org/x/sys/unix"
)

// AdoptOrphans makes this process the parent of its descendants' orphans, so that none can escape its family.
// Only a process that runs one program at a time may call it.
func AdoptOrphans() {
	adopting.Store(unix.Prctl(unix.PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0) == nil)
}

// reapOrphans collects adopted processes as they die, until stop is called. The
// leader is left to os/exec.
func reapOrphans(leader int) (stop func()) {
	if !adopting.Load() {
		return func() {}
	}
	deaths, done := make(chan os.Signal, 1), make(chan struct{})
	signal.Notify(deaths, unix.SIGCHLD)
	go func() {
		defer close(done)
		for range deaths {
			if p, _ := lookUp(leader); p.zombie || childless() {
				continue // the usual signal is the leader's own, and is not worth reading all of /proc
			}
			table, _ := processes()
			for _, p := range table {
				if p.zombie && p.parent == os.Getpid() && p.PID != leader {
					_, _ = unix.Wait4(p.PID, nil, unix.WNOHANG, nil)
				}
			}
		}
	}()
	return func() {
		signal.Stop(deaths)
		close(deaths)
		<-done
	}
}

// childless reports whether this process has no child, living or dead.
func childless() bool {
	err := unix.Waitid(unix.P_ALL, 0, nil, unix.WEXITED|unix.WNOHANG|unix.WNOWAIT|unix.WALL, nil)
	return errors.Is(err, unix.ECHILD)
}

func processes() ([]process, error) {
	entries, err := os.ReadDir("/proc")
	var table []process
	for _, entry := range entries {
		if pid, err := strconv.Atoi(entry.Name()); err == nil {
			if p, ok := lookUp(pid); ok {
				table = append(table, p)
			}
		}
	}
	return table, err
}

var bootID = sync.OnceValue(func() string {
	id, _ := os.ReadFile("/proc/sys/kernel/random/boot_id")
	return strings.TrimSpace(string(id))
})

func lookUp(pid int) (process, bool) {
	stat := readProc(pid, "stat")
	// The name, in brackets, can hold anything; proc(5) numbers what follows from 3.
	fields := strings.Fields(string(stat[bytes.LastIndexByte(stat, ')')+1:]))
	if len(fields) < 20 {
		return process{}, false
	}
	state, threads, started := fields[0], fields[17], fields[19]
	p := process{Identity: Identity{PID: pid, Birth: bootID() + "/" + started}, zombie: state == "Z" && threads == "1"}
	p.parent, _ = strconv.Atoi(fields[1])
	p.session, _ = strconv.Atoi(fields[3])
	return p, true
}

func arguments(pid int) []string   { return strings.Split(string(readProc(pid, "cmdline")), "\x00") }
func environment(pid int) []string { return strings.Split(string(readProc(pid, "environ")), "\x00") }

func readProc(pid int, name string) []byte {
	data, _ := os.ReadFile("/proc/" + strconv.Itoa(pid) + "/" + name)
	return data
}
