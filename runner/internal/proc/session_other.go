//go:build !unix

package proc

import "syscall"

func newSession() *syscall.SysProcAttr { return nil }

// Demote does nothing on this system.
func Demote(int) {}
