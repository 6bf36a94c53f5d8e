//go:build !unix

package proc

import "syscall"

func newSession() *syscall.SysProcAttr { return nil }

// LowerPriority does nothing on this system.
func LowerPriority(int) {}

// Session returns 0 on this system.
func Session() int { return 0 }
