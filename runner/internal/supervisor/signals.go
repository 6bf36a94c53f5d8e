package supervisor

import (
	"context"
	"fmt"
	"os"
	"os/signal"
	"syscall"

	"github.com/coppice/coppice/runner/internal/queue"
	"github.com/coppice/coppice/runner/task"
)

// signals has the messages from the control pipe that do not end the turn.
type signals struct{ queueMoved, acknowledged, message, answer chan struct{} }

// wakeUp leaves a signal, unless one is there.
func wakeUp(to chan<- struct{}) {
	select {
	case to <- struct{}{}:
	default:
	}
}

// listen reads the control pipe, and interrupts the turn when that or a signal asks for it.
func listen(ticket *queue.Ticket, interrupt context.CancelCauseFunc) signals {
	s := signals{make(chan struct{}, 1), make(chan struct{}, 1), make(chan struct{}, 1), make(chan struct{}, 1)}
	system := make(chan os.Signal, 1)
	signal.Notify(system, syscall.SIGTERM, syscall.SIGINT, syscall.SIGHUP)
	go func() {
		message := fmt.Sprintf("task was cancelled: its supervisor got the signal %q", <-system)
		interrupt(interruption{task.Cancelled, message})
	}()
	go func() {
		for next, err := ticket.Next(); err == nil; next, err = ticket.Next() {
			switch next {
			case queue.Cancel:
				interrupt(interruption{task.Cancelled, "task was cancelled"})
			case queue.Acknowledge:
				wakeUp(s.acknowledged)
			case queue.Message:
				wakeUp(s.message)
			case queue.Answer:
				wakeUp(s.answer)
			default:
				wakeUp(s.queueMoved)
			}
		}
	}()
	return s
}
