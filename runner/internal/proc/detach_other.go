//go:build !unix

package proc

import (
	"errors"
	"os"
)

// A Detached cannot be started on this system.
type Detached struct{}

// Detach fails on this system.
func Detach([]string, ...string) (*Detached, error) { return nil, errors.ErrUnsupported }

// Send fails on this system.
func (*Detached) Send([]byte, []*os.File) error { return errors.ErrUnsupported }

// Close does nothing on this system.
func (*Detached) Close() {}

// Receive fails on this system.
func Receive() ([]byte, []*os.File, error) { return nil, nil, errors.ErrUnsupported }

// Accept fails on this system.
func Accept(*os.File) error { return errors.ErrUnsupported }

// SocketPair fails on this system.
func SocketPair() (a, b *os.File, err error) { return nil, nil, errors.ErrUnsupported }
