package workspace

import (
	"context"
	"fmt"
	"testing"
	"testing/synctest"
)

func TestSharedWorkStopsOnlyWhenAllHaveLeft(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		runs, finish, results := 0, make(chan struct{}), make(chan string)
		shared := share(func(ctx context.Context) (int, error) {
			runs++
			select {
			case <-finish:
			case <-ctx.Done():
			}
			return runs, ctx.Err()
		})
		join := func() (leave func()) {
			ctx, leave := context.WithCancel(t.Context())
			go func() { results <- fmt.Sprint(shared(ctx)) }()
			synctest.Wait()
			return leave
		}
		join()()
		got := []string{<-results}
		leave, _ := join(), join()
		leave()
		got = append(got, <-results)
		close(finish)
		if got = append(got, <-results); fmt.Sprint(got) != "[0 context canceled 0 context canceled 2 <nil>]" {
			t.Errorf("the callers got %q", got)
		}
	})
}
