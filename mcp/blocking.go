package mcp

import (
	"cmp"
	"context"
	"encoding/json"

	"github.com/coppice/coppice/runner"
	"github.com/coppice/coppice/runner/param"
	"github.com/coppice/coppice/runner/task"
	"github.com/coppice/coppice/runner/text"
)

const repeatedWarning = "an identical call lost its connection, and this is its reply; nothing was done twice"

// blocking makes a call that starts tasks and waits for them. It starts them once, however often it is repeated
// or entered again, and its wait_ms is inside its client's deadline unless it has its own.
func blocking[Request, Reply any](
	r *runner.Runner, start func(context.Context, Request, func(string)) (Reply, error),
) func(context.Context, Request) (any, error) {
	return func(ctx context.Context, req Request) (any, error) {
		if err := param.Check(&req); err != nil {
			return nil, err
		}
		ctx, stop := untilReplaced(ctx)
		defer stop()
		waitMS := argument[*int](&req, "wait_ms")
		limit := cmp.Or(*waitMS, r.DefaultWait(clientName(ctx)))
		if *argument[bool](&req, "background") {
			limit = new(0)
		}
		w, err := newWait(ctx, r, limit)
		if err != nil {
			return nil, err
		}
		if w.Form != nil && w.Started == (runner.Started{}) {
			return nil, errBadState
		}
		call, err := r.OpenCall(ctx, originOf(ctx, req, w.Started))
		if err != nil {
			return nil, err
		}
		defer call.Close()
		w.Repeated = w.Repeated || call.Repeated
		return w.run(ctx, func() (any, error) {
			if w.Started = call.Started(); w.Started != (runner.Started{}) {
				return call.Rejoin(ctx, w.remaining(), *argument[bool](&req, "ignore_attention"), follower(ctx))
			}
			*waitMS = w.remaining()
			defer func() { w.Started = call.Started() }()
			return start(call.Starting(ctx), req, follower(ctx))
		})
	}
}

// argument points to a request's argument, or to a zero value if it has none of that name.
func argument[T any](request any, name string) *T {
	for _, p := range param.Of(request) {
		if p.Name == name {
			return p.Field.(*T)
		}
	}
	return new(T)
}

// originOf gives two calls one key if the same program makes them with the same arguments, in any order and
// apart from wait_ms. The session is no part of it, since a client that reconnects gets a new one.
func originOf(ctx context.Context, request any, started runner.Started) runner.CallOrigin {
	c := connectionOf(ctx)
	if c == nil {
		return runner.CallOrigin{Started: started}
	}
	var arguments map[string]any
	_ = json.Unmarshal(text.JSON(request), &arguments)
	delete(arguments, "wait_ms")
	key := text.JSON([]any{clientName(ctx), paramsOf(ctx).Name, arguments})
	return runner.CallOrigin{Connection: c.up, Key: string(key), Started: started}
}

// messaging sends a message once, however often the call is repeated.
func messaging(r *runner.Runner) func(context.Context, task.MessageRequest) (any, error) {
	return func(ctx context.Context, req task.MessageRequest) (any, error) {
		call, err := r.OpenCall(ctx, originOf(ctx, req, runner.Started{}))
		if err != nil {
			return nil, err
		}
		defer call.Close()
		receipt, err := call.Message(ctx, req)
		if err == nil && call.Repeated {
			addWarning(receipt, repeatedWarning)
		}
		return receipt, err
	}
}

// waitForTasks asks the user nothing in a call that changes something, since that reply must be read.
func waitForTasks(r *runner.Runner) func(context.Context, task.WaitRequest) (any, error) {
	return func(ctx context.Context, req task.WaitRequest) (any, error) {
		req.WaitMS = cmp.Or(req.WaitMS, r.DefaultWait(clientName(ctx)))
		if req.Cancel || req.Acknowledge || param.Check(&req) != nil {
			return r.Wait(ctx, req, follower(ctx))
		}
		ctx, stop := untilReplaced(ctx)
		defer stop()
		w, err := newWait(ctx, r, req.WaitMS)
		if err != nil {
			return nil, err
		}
		return w.run(ctx, func() (any, error) {
			if req.WaitMS = w.remaining(); w.BatchID != "" || w.TaskIDs != nil {
				req.BatchID, req.TaskIDs = w.BatchID, w.TaskIDs
			}
			waited, err := r.Wait(ctx, req, follower(ctx))
			if err == nil {
				w.keepTo(waited)
			}
			return waited, err
		})
	}
}

// keepTo makes the wait go on with the same tasks, whatever "latest" or "all" means by then.
func (w *wait) keepTo(waited *task.Waited) {
	same := task.WaitRequest{BatchID: waited.BatchID}
	for _, t := range waited.Tasks {
		if waited.BatchID == "" {
			same.TaskIDs = append(same.TaskIDs, t.TaskID)
		}
	}
	if param.Check(&same) == nil { // there may be too many to name
		w.BatchID, w.TaskIDs = same.BatchID, same.TaskIDs
	}
}

// watching serves both of watch_task's jobs: a task's history, and its present state.
func watching(r *runner.Runner) func(context.Context, watchRequest) (any, error) {
	return func(ctx context.Context, req watchRequest) (any, error) {
		if req.History || req.BatchID != "" {
			return historyPage(ctx, r, req)
		}
		return watchTask(ctx, r, req.WatchRequest)
	}
}

func watchTask(ctx context.Context, r *runner.Runner, req task.WatchRequest) (any, error) {
	if req.Wait || req.Cancel {
		req.WaitMS = cmp.Or(req.WaitMS, r.DefaultWait(clientName(ctx)))
	}
	if req.Cancel || req.Acknowledge || param.Check(&req) != nil {
		return r.Watch(ctx, req, follower(ctx))
	}
	ctx, stop := untilReplaced(ctx)
	defer stop()
	if !req.Wait {
		return r.Watch(ctx, req, follower(ctx))
	}
	w, err := newWait(ctx, r, req.WaitMS)
	if err != nil {
		return nil, err
	}
	return w.run(ctx, func() (any, error) {
		if req.WaitMS = w.remaining(); w.Form != nil {
			req.TaskID, req.StreamFile = w.Form.TaskID, ""
		}
		return r.Watch(ctx, req, follower(ctx))
	})
}

// asJob wraps a call that runs as a job, such as a merge. The call waits as long as the client can, unless it has its
// own wait_ms. If the connection ends, the job goes on and the next call gets its result.
func asJob[Request, Reply any](
	r *runner.Runner, call func(context.Context, Request) (Reply, error),
) func(context.Context, Request) (Reply, error) {
	return func(ctx context.Context, req Request) (Reply, error) {
		waitMS := argument[*int](&req, "wait_ms")
		*waitMS = cmp.Or(*waitMS, r.DefaultWait(clientName(ctx)))
		if c := connectionOf(ctx); c != nil {
			ctx = runner.WithConnection(ctx, c.up)
		}
		ctx, stop := untilReplaced(ctx)
		defer stop()
		return call(ctx, req)
	}
}
