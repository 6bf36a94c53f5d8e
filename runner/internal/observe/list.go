package observe

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"strconv"

	"github.com/coppice/coppice/runner/internal/store"
	"github.com/coppice/coppice/runner/internal/supervisor"
	"github.com/coppice/coppice/runner/internal/text"
	"github.com/coppice/coppice/runner/internal/transcript"
	"github.com/coppice/coppice/runner/task"
)

// List returns one page of tasks, by their latest turn, newest first.
func (o Observer) List(ctx context.Context, req task.ListRequest) (*task.List, error) {
	if req.All {
		return o.list(ctx, nil, req)
	}
	projects, err := o.Finder.Projects(ctx, req.Cwd)
	if err != nil {
		return nil, err
	}
	list, err := o.list(ctx, projects, req)
	if err == nil && len(list.Tasks) == 0 && req.Cursor == "" && o.elsewhere() != "" {
		list.Warnings = append(list.Warnings, o.elsewhere())
	}
	return list, err
}

func (o Observer) list(ctx context.Context, projects []string, req task.ListRequest) (*task.List, error) {
	from, err := strconv.ParseInt(cmp.Or(req.Cursor, strconv.Itoa(math.MaxInt)), 10, 64)
	if err != nil {
		return nil, fmt.Errorf("cursor: %q is not a next_cursor of list_tasks", req.Cursor)
	}
	newest, err := o.Store.Newest(projects...)
	if err != nil {
		return nil, err
	}
	list := &task.List{Tasks: []task.Summary{}, Warnings: []string{}}
	limit, room := *cmp.Or(req.Limit, new(20)), text.ReplyBytes
	for listed := range newest {
		if listed.Order > from {
			continue
		}
		r, err := supervisor.Settle(ctx, o.Store, listed.ID)
		if errors.Is(err, store.ErrNotFound) || err == nil && !o.matches(r, req) {
			continue
		}
		if room < 2000 || limit > 0 && len(list.Tasks) == limit {
			list.NextCursor = strconv.FormatInt(listed.Order, 10)
			break
		}
		if err != nil {
			list.Warnings, room = append(list.Warnings, err.Error()), room-len(err.Error())
		} else {
			summary := o.summarize(r)
			list.Tasks, room = append(list.Tasks, summary), room-len(text.JSON(summary))
		}
	}
	return list, ctx.Err()
}

func (o Observer) matches(r *store.Record, req task.ListRequest) bool {
	return (req.Status == "" || req.Status == r.Turn().Status) &&
		(req.Review == "" || req.Review == r.Review) && o.Store.Config.Permits(r.Cwd)
}

// summarize counts a running turn's tokens so far.
func (o Observer) summarize(r *store.Record) task.Summary {
	summary := r.Summary()
	if summary.Status == task.Running {
		if progress := transcript.ReadProgress(o.Store.Transcript(r).Progress); len(progress.Since(r.Turn().Offset)) > 0 {
			summary.TotalTokens = progress.Tokens
		}
	}
	return summary
}
