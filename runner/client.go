package runner

import (
	"context"
	"slices"

	"github.com/coppice/coppice/runner/internal/lookup"
	"github.com/coppice/coppice/runner/internal/store"
	"github.com/coppice/coppice/runner/task"
)

// A Client is one caller among several. In its calls that change something, "latest" is the newest task or batch
// that it started itself, if it started any.
type Client struct{ own lookup.Client }

// The kinds of client: the only one of its server, one of many, and all the callers who cannot be told apart. Once
// any of the last has started a task, they must name the task to change.
const (
	SoleClient    = lookup.SoleClient
	SessionClient = lookup.SessionClient
	Sessionless   = lookup.Sessionless
)

// NewClient returns a Client of one of those kinds.
func NewClient(kind lookup.ClientKind) *Client { return &Client{lookup.Client{Kind: kind}} }

type clientKey struct{}

// WithClient returns a context for the calls of a client.
func WithClient(ctx context.Context, c *Client) context.Context {
	return context.WithValue(ctx, clientKey{}, &c.own)
}

func clientOf(ctx context.Context) *lookup.Client {
	c, _ := ctx.Value(clientKey{}).(*lookup.Client)
	return c
}

// resolveLatestTask replaces "latest" in an argument by the id of the client's own newest task.
func (r *Runner) resolveLatestTask(ctx context.Context, argument string, ref *string, cwd string) (err error) {
	*ref, err = r.finder.OwnTask(ctx, clientOf(ctx), *ref, cwd)
	return task.About(argument, err)
}

// resolveLatestBatch is resolveLatestTask for a batch.
func resolveLatestBatch(ctx context.Context, ref *string) (err error) {
	*ref, err = clientOf(ctx).OwnBatch(*ref)
	return task.About("batch_id", err)
}

// resolveLatestInWatch leaves a watch that only reads as it is: there "latest" is the newest task of any client.
func (r *Runner) resolveLatestInWatch(ctx context.Context, req *task.WatchRequest) error {
	switch {
	case !req.Cancel && !req.Acknowledge:
		return nil
	case req.StreamFile != "":
		return r.resolveLatestTask(ctx, "stream_file", &req.StreamFile, "")
	case req.TaskID == "" && req.Cancel:
		return clientOf(ctx).CheckUnnamedCancel()
	case req.TaskID == "":
		req.TaskID = store.Latest
	}
	return r.resolveLatestTask(ctx, "task_id", &req.TaskID, "")
}

// resolveLatestInWait is resolveLatestInWatch for a wait.
func (r *Runner) resolveLatestInWait(ctx context.Context, req *task.WaitRequest) error {
	if !req.Cancel && !req.Acknowledge {
		return nil
	}
	req.TaskIDs = slices.Clone(req.TaskIDs)
	for i := range req.TaskIDs {
		if err := r.resolveLatestTask(ctx, "task_ids", &req.TaskIDs[i], ""); err != nil {
			return err
		}
	}
	return resolveLatestBatch(ctx, &req.BatchID)
}
