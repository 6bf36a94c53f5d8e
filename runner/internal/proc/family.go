// Package proc runs programs and ends every process that they started.
package proc

import (
	"fmt"
	"os"
	"slices"
	"sync/atomic"
	"syscall"
	"time"
)

const (
	// MarkVariable holds a Family's mark in the environment of its members.
	MarkVariable = "COPPICE_RUN"
	// SupervisorCommand is a supervisor's first argument. A task outlives whoever
	// started it, so a supervisor belongs to no family but its own.
	SupervisorCommand = "_supervise"
	// KeeperCommand is the same for the process that tends a pool of worktrees.
	KeeperCommand = "_keep"
	// CourierCommand is the same for the process that sends webhooks.
	CourierCommand = "_deliver"
	// Grace is the time between SIGTERM and SIGKILL.
	Grace = 5 * time.Second
)

// An Identity names one process for ever: a process id alone can be reused.
type Identity struct {
	PID int `json:"pid"`
	// Birth tells apart processes with one id, across reboots too.
	Birth string `json:"birth"`
}

// A Family is a program and all that it started.
type Family struct {
	// Mark is a random word that members inherit. It finds those whose parents
	// have died.
	Mark   string   `json:"mark"`
	Leader Identity `json:"leader,omitzero"`
}

type process struct {
	Identity
	parent, session int
	zombie          bool
}

// adopting is set once orphans become this process's children. All its children
// then count as the running program's family, so it must start nothing else.
var adopting atomic.Bool

// members returns the living processes of the family. With own set, the caller
// is the family's parent.
func (f Family) members(own bool) ([]process, error) {
	table, err := processes()
	if err != nil {
		return nil, fmt.Errorf("list processes: %w", err)
	}
	self, adopted := os.Getpid(), own && adopting.Load()
	table = slices.DeleteFunc(table, func(p process) bool { return p.zombie || p.PID == self })
	var family []process
	pids, sessions := map[int]bool{self: adopted}, map[int]bool{}
	for round, grew := 0, true; grew; round++ {
		grew = false
		table = slices.DeleteFunc(table, func(p process) bool {
			related := p.Identity == f.Leader || pids[p.parent] || sessions[p.session] ||
				round == 0 && !adopted && f.Mark != "" && slices.Contains(environment(p.PID), MarkVariable+"="+f.Mark)
			if related && !standsAlone(p.PID) {
				family, grew = append(family, p), true
				pids[p.PID], sessions[p.session] = true, p.session > 0
			}
			return related
		})
	}
	return family, nil
}

func standsAlone(pid int) bool {
	args := arguments(pid)
	return len(args) > 1 && (args[1] == SupervisorCommand || args[1] == KeeperCommand || args[1] == CourierCommand)
}

// End ends a family whose parent has died: SIGTERM, then SIGKILL after Grace.
func (f Family) End() error {
	return f.end(false, func(waited time.Duration) bool { return waited >= Grace })
}

func (f Family) end(own bool, enough func(waited time.Duration) bool) error {
	start, warned := time.Now(), map[Identity]bool{}
	for pause := time.Millisecond; ; pause = min(2*pause, 50*time.Millisecond) {
		family, err := f.members(own)
		if err != nil || len(family) == 0 {
			return err
		}
		waited := time.Since(start)
		if waited > 2*Grace {
			return fmt.Errorf("process %d would not end", family[0].PID)
		}
		for _, p := range family {
			if enough(waited) {
				p.signal(syscall.SIGKILL)
			} else if !warned[p.Identity] {
				warned[p.Identity] = true
				p.signal(syscall.SIGTERM)
			}
		}
		time.Sleep(pause)
	}
}

// signal takes a handle first and checks it after, so that on Linux a process
// that has just been given the same id cannot be hit.
func (id Identity) signal(signal syscall.Signal) {
	handle, err := os.FindProcess(id.PID)
	if err != nil {
		return
	}
	if now, ok := lookUp(id.PID); ok && now.Identity == id {
		_ = handle.Signal(signal)
	}
	_ = handle.Release()
}
