//go:build !unix

package proc

import "syscall"

// newSession has nothing to ask for on this system.
func newSession() *syscall.SysProcAttr { return nil }

// Demote does nothing on this system.
func Demote(int) {}
