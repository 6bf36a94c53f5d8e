//go:build !unix

package proc

import "syscall"

// NewSession has nothing to ask for on this system.
func NewSession() *syscall.SysProcAttr { return nil }

// Demote does nothing on this system.
func Demote(int) {}
