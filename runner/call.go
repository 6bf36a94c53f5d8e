package runner

import (
	"context"
	"errors"
	"os"

	"github.com/coppice/coppice/runner/internal/store"
	"github.com/coppice/coppice/runner/internal/submit"
	"github.com/coppice/coppice/runner/internal/supervisor"
	"github.com/coppice/coppice/runner/internal/watch"
	"github.com/coppice/coppice/runner/task"
	"github.com/coppice/coppice/runner/text"
)

// ErrReplaced is a cause of a context's end that stops a call and does not cancel what it started.
var ErrReplaced = watch.ErrReplaced

// A Started names what a call started. It can go through JSON, and the zero Started is nothing.
type Started = store.Started

// A Call starts its tasks or sends its message once, however often it is made.
type Call struct {
	runner *Runner
	stored *store.Call
	// Repeated says that a call whose connection dropped had done that already.
	Repeated bool
	stop     func() bool
}

// A CallOrigin identifies a call.
type CallOrigin struct {
	// Connection ends when the client's connection drops. Without one the call cannot be repeated.
	Connection context.Context
	// Key is the same for calls that may be repetitions of each other.
	Key string
	// Started is given by a client that carries on with a call.
	Started Started
}

// OpenCall begins a call, which must be closed before its reply is sent. If ctx ends the call has been cancelled,
// and an identical one is new. It is opened all the same, so that what it started before is cancelled too.
func (r *Runner) OpenCall(ctx context.Context, origin CallOrigin) (_ *Call, err error) {
	c := &Call{runner: r, stored: &store.Call{}}
	if origin.Connection == nil {
		err = c.stored.Update(func(n *store.CallNote) { n.Started = origin.Started })
	} else {
		here, _ := os.Getwd() // the arguments mean something else to a server in another folder
		key := string(text.JSON([]string{origin.Key, here, r.config.Cwd}))
		c.stored, err = r.finder.Store.OpenCall(origin.Connection, key, origin.Started)
	}
	if err != nil {
		return nil, err
	}
	c.stop = context.AfterFunc(ctx, func() {
		if !errors.Is(context.Cause(ctx), ErrReplaced) {
			c.stored.Forget()
		}
	})
	if origin.Started == (Started{}) && c.Started() != (Started{}) {
		if c.Repeated, err = submit.WasAdmitted(context.WithoutCancel(ctx), r.finder.Store, c.stored); err != nil {
			c.Close()
			return nil, err
		}
	}
	return c, nil
}

// Close ends the call.
func (c *Call) Close() {
	c.stop()
	c.stored.Close()
}

// Starting returns the context in which to start the call's tasks.
func (c *Call) Starting(ctx context.Context) context.Context { return submit.WithCall(ctx, c.stored) }

// Started returns what the call has started.
func (c *Call) Started() Started { return c.stored.Note().Started }

// Rejoin waits for what the call has started, as Run or Batch did. It returns a task.Reply or a *task.Waited.
func (c *Call) Rejoin(ctx context.Context, waitMS *int, ignoreAttention bool, follow func(string)) (any, error) {
	r, started, until := c.runner, c.Started(), watch.Deadline(waitMS)
	lookUp := context.WithoutCancel(ctx) // the tasks of a cancelled call must be found, to be cancelled
	if started.BatchID != "" {
		members, err := r.finder.Batch(lookUp, started.BatchID)
		if err != nil {
			return nil, err
		}
		clientOf(ctx).Note(members...)
		return r.watcher.AwaitBatch(ctx, members, until, ignoreAttention, follow)
	}
	t, err := r.finder.Find(lookUp, started.TaskID, "")
	if err != nil {
		return nil, err
	}
	if !started.In(t) {
		return nil, task.Refuse(task.RefusedNotFound, "%s has no such turn", t.Label())
	}
	clientOf(ctx).Note(t)
	return r.watcher.Rejoin(ctx, t, started.Turn-1, until, follow)
}

// Message is Runner.Message, unless the message has been sent.
func (c *Call) Message(ctx context.Context, req task.MessageRequest) (*task.MessageReceipt, error) {
	switch note := c.stored.Note(); {
	case note.Receipt != nil:
		receipt := *note.Receipt
		if t, err := supervisor.Current(ctx, c.runner.finder.Store, receipt.TaskID); err == nil {
			receipt.Status = t.Turn().Status()
		}
		c.Repeated = true
		return &receipt, nil
	case note.Sending:
		return nil, task.Refuse(task.RefusedFailed, "the server stopped in the middle of this same call, so it cannot "+
			"tell whether that took effect").Advise("look at the task, and repeat the call if it did not")
	}
	if err := c.stored.Update(func(n *store.CallNote) { n.Sending = true }); err != nil {
		return nil, err
	}
	receipt, err := c.runner.Message(ctx, req)
	if err != nil {
		return nil, err
	}
	_ = c.stored.Update(func(n *store.CallNote) { n.Receipt = receipt }) // it has been sent all the same
	return receipt, nil
}
