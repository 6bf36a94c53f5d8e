//go:build !unix

package queue

import "errors"

func (Queue) createTicket(Entry) (*Ticket, error) {
	return nil, errors.New("tasks run on Linux and macOS only; on Windows, use WSL")
}

// Alive is false on this system, where no task can start.
func (Queue) Alive(Entry) bool { return false }

// Send does nothing on this system.
func (Queue) Send(Entry, Signal) {}
