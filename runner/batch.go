package runner

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/coppice/coppice/runner/text"

	"github.com/coppice/coppice/runner/internal/config"
	"github.com/coppice/coppice/runner/internal/watch"
	"github.com/coppice/coppice/runner/param"
	"github.com/coppice/coppice/runner/task"
)

// Batch starts a plan and, unless it is a background or dry run, waits for it. follow,
// which may be nil, is given a line whenever a task's state changes. If ctx ends during
// the wait, the batch is cancelled and its work is kept.
func (r *Runner) Batch(ctx context.Context, req task.BatchRequest, follow func(text string)) (*task.Waited, error) {
	if err := param.Check(&req); err != nil {
		return nil, err
	}
	until := watch.Deadline(req.WaitMS)
	members, err := r.submitter.Batch(ctx, req)
	switch {
	case err != nil:
		return nil, err
	case req.DryRun:
		return watch.Planned(members), nil
	}
	clientOf(ctx).Note(members...)
	if req.Background {
		until = time.Now()
	}
	return r.watcher.AwaitBatch(ctx, members, until, req.IgnoreAttention, follow)
}

// ParseBatch reads a plan that a person saved: a BatchRequest in JSON or TOML, or
// a JSON list of tasks.
func ParseBatch(data []byte) (req task.BatchRequest, err error) {
	if data, err = config.DecodeText(data); err != nil {
		return req, err
	}
	switch trimmed := bytes.TrimSpace(data); {
	case jsonList().Match(trimmed):
		data = slices.Concat([]byte(`{"tasks":`), data, []byte("}"))
	case !bytes.HasPrefix(trimmed, []byte("{")):
		var document map[string]any
		if err := config.Decode(data, &document); err != nil {
			return req, err
		}
		if data, err = json.Marshal(document); err != nil {
			return req, err
		}
	}
	if malformed, ok := errors.AsType[*json.SyntaxError](json.Unmarshal(data, new(json.RawMessage))); ok {
		return req, fmt.Errorf("line %d: %w", 1+bytes.Count(data[:malformed.Offset], []byte("\n")), malformed)
	}
	// A plan that Plan made also has these, which are only for people to read.
	remarks := []param.Param{
		{Name: "summary", Field: new(string)},
		{Name: "risks", Field: new([]string)},
		{Name: "open_questions", Field: new([]string)},
	}
	return req, param.Decode(data, append(param.Of(&req), remarks...))
}

// jsonList tells a list of objects from TOML's [[tasks]].
var jsonList = text.Pattern(`^\[\s*[{\]]`)
