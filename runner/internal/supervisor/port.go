package supervisor

import (
	"context"
	"math/rand/v2"
	"net"
	"strconv"
)

// choosePort gives the task a port that nothing listens on and no other running
// task was given. It keeps the last turn's if it can, since setup may have
// written that into a file.
func (r *run) choosePort(ctx context.Context) {
	taken := map[int]bool{0: true}
	admitted, _ := r.store.Queue.Admitted(r.store.Config.MaxParallel)
	for _, entry := range admitted {
		if other, err := r.store.Load(entry.Task); err == nil && other.ID != r.record.ID {
			taken[other.Port] = true
		}
	}
	for range 100 {
		if !taken[r.record.Port] && isFree(ctx, r.record.Port) {
			return
		}
		// These lie below the ports that the system gives to outgoing connections.
		r.record.Port = 20_000 + rand.IntN(10_000)
	}
}

func isFree(ctx context.Context, port int) bool {
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", "127.0.0.1:"+strconv.Itoa(port))
	return err == nil && listener.Close() == nil
}
