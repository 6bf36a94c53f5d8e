package workspace

import (
	"context"
	"sync"
)

// share is sync.OnceValues for work that can be cancelled. One caller's cancel does not fail the others: the work
// stops only when all have left, and the last to leave waits for that. A later caller then starts it again.
func share[T any](work func(context.Context) (T, error)) func(context.Context) (T, error) {
	type run struct {
		callers int
		cancel  context.CancelFunc
		done    chan struct{}
		value   T
		err     error
	}
	var mu sync.Mutex
	var current *run
	return func(ctx context.Context) (none T, err error) {
		mu.Lock()
		if current == nil {
			running, cancel := context.WithCancel(context.WithoutCancel(ctx))
			r := &run{cancel: cancel, done: make(chan struct{})}
			current = r
			go func() {
				defer close(r.done)
				defer cancel()
				r.value, r.err = work(running)
			}()
		}
		r := current
		r.callers++
		mu.Unlock()
		select {
		case <-r.done:
			return r.value, r.err
		case <-ctx.Done():
		}
		mu.Lock()
		r.callers--
		last := r.callers == 0
		if last {
			current = nil
		}
		mu.Unlock()
		if last {
			r.cancel()
			<-r.done
		}
		return none, context.Cause(ctx)
	}
}
