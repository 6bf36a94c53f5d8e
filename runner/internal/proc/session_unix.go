//go:build unix

package proc

import (
	"syscall"

	"golang.org/x/sys/unix"
)

// newSession starts a process away from the caller's terminal and process group.
func newSession() *syscall.SysProcAttr { return &syscall.SysProcAttr{Setsid: true} }

// LowerPriority gives the lowest priority to a child that has a session of its own.
func LowerPriority(child int) { _ = syscall.Setpriority(syscall.PRIO_PGRP, child, 19) }

// Session returns the id of this process's session.
func Session() int {
	id, _ := unix.Getsid(0)
	return id
}
