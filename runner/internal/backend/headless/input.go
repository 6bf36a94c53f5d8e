package headless

import (
	"bytes"
	"sync"
)

// An input is an agent's stdin. A write to it never waits for the agent, and keeps its order.
type input struct {
	changed *sync.Cond
	unread  bytes.Buffer
	closed  bool
}

func newInput() *input { return &input{changed: sync.NewCond(new(sync.Mutex))} }

// write does nothing after close.
func (in *input) write(data []byte) {
	in.changed.L.Lock()
	defer in.changed.L.Unlock()
	if !in.closed {
		in.unread.Write(data)
		in.changed.Broadcast()
	}
}

// close ends the input after what has been written.
func (in *input) close() {
	in.changed.L.Lock()
	defer in.changed.L.Unlock()
	in.closed = true
	in.changed.Broadcast()
}

func (in *input) Read(p []byte) (int, error) {
	in.changed.L.Lock()
	defer in.changed.L.Unlock()
	for in.unread.Len() == 0 && !in.closed {
		in.changed.Wait()
	}
	return in.unread.Read(p)
}
