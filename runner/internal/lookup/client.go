package lookup

import (
	"context"
	"errors"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/coppice/coppice/runner/internal/state"
	"github.com/coppice/coppice/runner/internal/store"
	"github.com/coppice/coppice/runner/task"
)

// A Client is one caller of a server. It remembers what it started, so that its "latest" cannot change another's task.
// A nil Client has started nothing.
type Client struct {
	Kind ClientKind

	mu sync.Mutex
	// tasks has the newest task in each project.
	tasks []started
	batch started
}

// A ClientKind says whether a server has other clients, and whether it can tell them apart.
type ClientKind int

// The kinds of client. Sessionless stands for all the callers who cannot be told apart.
const (
	SoleClient ClientKind = iota
	SessionClient
	Sessionless
)

type started struct {
	id, project string
	at          time.Time
}

// Note records tasks whose latest turn the client has started. As in lists, a further turn makes a task the newest.
func (c *Client) Note(tasks ...*state.Task) {
	if c == nil {
		return
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, t := range tasks {
		now := started{t.ID, t.Project(), t.Turn().Submitted}
		if i := slices.IndexFunc(c.tasks, func(s started) bool { return s.project == now.project }); i < 0 {
			c.tasks = append(c.tasks, now)
		} else if !now.at.Before(c.tasks[i].at) {
			c.tasks[i] = now
		}
		if t.Batch != nil && !now.at.Before(c.batch.at) {
			c.batch = started{id: t.Batch.ID, at: now.at}
		}
	}
}

func (c *Client) newest() (tasks []started, batch string) {
	if c == nil {
		return nil, ""
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	return slices.Clone(c.tasks), c.batch.id
}

var errManyClients = errors.New("this call has no session, so the latest may be another client's; give its id")

// OwnTask returns the id of the client's newest task if ref is "latest" and it has started any, and else ref.
// A task in the repository of cwd, if that is given, comes first.
func (f *Finder) OwnTask(ctx context.Context, c *Client, ref, cwd string) (string, error) {
	tasks, _ := c.newest()
	if strings.TrimSpace(ref) != store.Latest || len(tasks) == 0 {
		return ref, nil
	}
	if c.Kind == Sessionless {
		return "", task.Invalid("", "%w", errManyClients)
	}
	own := slices.MaxFunc(tasks, func(a, b started) int { return a.at.Compare(b.at) })
	if cwd != "" {
		project, _ := f.Project(ctx, cwd) // the call itself refuses a bad folder
		if i := slices.IndexFunc(tasks, func(s started) bool { return s.project == project }); i >= 0 {
			own = tasks[i]
		}
	}
	if _, err := f.Store.Get(own.id); errors.Is(err, store.ErrNotFound) {
		return "", task.Refuse(task.RefusedNotFound, "the latest task that you started, %s, is gone", own.id).
			Do(task.ActionList, "", "to see what there is")
	}
	return own.id, nil
}

// OwnBatch is OwnTask for a batch.
func (c *Client) OwnBatch(ref string) (string, error) {
	_, batch := c.newest()
	switch {
	case strings.TrimSpace(ref) != store.Latest || batch == "":
		return ref, nil
	case c.Kind == Sessionless:
		return "", task.Invalid("", "%w", errManyClients)
	}
	return batch, nil
}

// CheckUnnamedCancel refuses a cancel that names no task, if the task that it would pick may be another client's.
func (c *Client) CheckUnnamedCancel() error {
	if c == nil || c.Kind == SoleClient {
		return nil
	}
	return task.Invalid("task_id", "this server has many clients, so name the task to cancel")
}
