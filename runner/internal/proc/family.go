// Package proc runs programs and ends every process that they started. It imports nothing of Coppice's.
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
	// SupervisorCommand is a supervisor's first argument. A task outlives the agent that started it, so
	// a supervisor is never ended with that agent's family.
	SupervisorCommand = "_supervise"
	// PoolWorkerCommand is the same for the process that maintains a pool of worktrees.
	PoolWorkerCommand = "_keep"
	// WebhookSenderCommand is the same for the process that sends webhooks.
	WebhookSenderCommand = "_deliver"
	// JobCommand is the same for the process of a job, such as a merge.
	JobCommand = "_job"
	// Grace is the time between SIGTERM and SIGKILL.
	Grace = 5 * time.Second
)

// An Identity names one process for good, unlike a process id, which can be reused.
type Identity struct {
	PID int `json:"pid"`
	// Birth is the start time, which tells apart processes with the same id, across reboots too.
	Birth string `json:"birth"`
}

// A Family is a program and all the processes that it started.
type Family struct {
	// Mark is a random value of MarkVariable, by which members are found after their parents have died.
	Mark   string   `json:"mark"`
	Leader Identity `json:"leader,omitzero"`
	// Terminal is the session of the person's terminal, if the program runs there. Its other processes are not members.
	Terminal int `json:"terminal,omitempty"`
}

type process struct {
	Identity
	parent, session int
	zombie          bool
}

// adopting is set by AdoptOrphans. Every child of this process then counts as a member of the running program's
// family, so this process must start nothing else meanwhile.
var adopting atomic.Bool

// members returns the living processes of the family. own says that this process started the leader.
func (f Family) members(own bool) ([]process, error) {
	self, adopted := os.Getpid(), own && adopting.Load()
	if adopted && childless() {
		return nil, nil // every member would be a descendant
	}
	table, err := processes()
	if err != nil {
		return nil, fmt.Errorf("list processes: %w", err)
	}
	table = slices.DeleteFunc(table, func(p process) bool { return p.zombie || p.PID == self })
	var family []process
	pids, sessions := map[int]bool{self: adopted}, map[int]bool{}
	for round, grew := 0, true; grew; round++ {
		grew = false
		table = slices.DeleteFunc(table, func(p process) bool {
			related := p.Identity == f.Leader || pids[p.parent] || sessions[p.session] ||
				round == 0 && !adopted && f.Mark != "" && slices.Contains(environment(p.PID), MarkVariable+"="+f.Mark)
			if related && !isHelper(p.PID) {
				family, grew = append(family, p), true
				pids[p.PID], sessions[p.session] = true, p.session > 0 && p.session != f.Terminal
			}
			return related
		})
	}
	return family, nil
}

// isHelper reports whether a process is one of Coppice's detached helpers, or about to become one.
func isHelper(pid int) bool {
	args := arguments(pid)
	if len(args) > 3 && args[2] == detachScript {
		args = args[3:]
	}
	helpers := []string{SupervisorCommand, PoolWorkerCommand, WebhookSenderCommand, JobCommand}
	return len(args) > 1 && slices.Contains(helpers, args[1])
}

// Supervised reports whether the supervisor of the task with this id and the family's mark is alive.
func (f Family) Supervised(id string) bool {
	table, _ := processes()
	return slices.ContainsFunc(table, func(p process) bool {
		args := slices.DeleteFunc(arguments(p.PID), func(arg string) bool { return arg == "" })
		return len(args) == 3 && args[1] == SupervisorCommand && args[2] == id &&
			slices.Contains(environment(p.PID), MarkVariable+"="+f.Mark)
	})
}

// End ends a family whose parent has died: SIGTERM, then SIGKILL after Grace.
func (f Family) End() error { return f.end(false, fullGrace) }

func fullGrace() time.Duration { return Grace }

// end asks grace again at each round, so the time before SIGKILL can change while it waits.
func (f Family) end(own bool, grace func() time.Duration) error {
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
			if waited >= grace() {
				p.signal(syscall.SIGKILL)
			} else if !warned[p.Identity] {
				warned[p.Identity] = true
				p.signal(syscall.SIGTERM)
			}
		}
		time.Sleep(pause)
	}
}

func (f Family) killLeadersSession() {
	family, _ := f.members(true)
	for _, p := range family {
		if p.session == f.Leader.PID {
			p.signal(syscall.SIGKILL)
		}
	}
}

// signal opens a handle to the process before it checks the identity, so that on Linux it cannot hit
// another process that has just been given the same id.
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
