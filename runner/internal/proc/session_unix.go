//go:build unix

package proc

import "syscall"

// NewSession starts a process away from the caller's terminal and process group.
func NewSession() *syscall.SysProcAttr { return &syscall.SysProcAttr{Setsid: true} }
