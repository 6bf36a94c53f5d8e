// Package batch checks and orders a plan of tasks, and reads how its tasks stand. No
// process runs a batch: each task waits in the queue for those that it depends on.
//
// It may import store, state, the registry of back ends and the leaves.
package batch

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"

	"github.com/coppice/coppice/audit"
	"github.com/coppice/coppice/runner/internal/backend/registry"
	"github.com/coppice/coppice/runner/param"
	"github.com/coppice/coppice/runner/task"
	"github.com/coppice/coppice/runner/text"
)

// An Item is one task to start: a task of the plan, or one attempt at it.
type Item struct {
	Request task.Request
	// Label names it in the plan's terms.
	Label string
	// AttemptOf is set where it has rivals.
	AttemptOf string
	// After has the indexes of the items that it depends on.
	After []int
}

// Order returns a plan's items, each after those that it depends on, and else by priority.
func Order(req task.BatchRequest) ([]Item, error) {
	if len(req.Tasks) == 0 || len(req.Tasks) > task.MaxBatchTasks {
		return nil, task.Invalid("tasks", "a batch takes from 1 to %d tasks, not %d",
			task.MaxBatchTasks, len(req.Tasks))
	}
	g, err := newGraph(req.Tasks)
	if err != nil {
		return nil, err
	}
	order, err := g.order()
	if err != nil {
		return nil, err
	}
	var items []Item
	itemsOf := map[int][]int{}
	for _, i := range order {
		var after []int
		for _, needed := range g.needs[i] {
			after = append(after, itemsOf[needed]...)
		}
		attempts, err := expand(req, i, after)
		if err != nil {
			return nil, task.Within(g.label(i), err)
		}
		for _, item := range attempts {
			name := item.Request.Name
			if name != "" && slices.ContainsFunc(items, func(other Item) bool { return other.Request.Name == name }) {
				return nil, task.Invalid("tasks", "%q is the name of a task and of an attempt", name)
			}
			item.Label = g.label(i)
			itemsOf[i], items = append(itemsOf[i], len(items)), append(items, item)
		}
	}
	if len(items) > task.MaxBatchTasks {
		return nil, task.Invalid("attempts", "with them the batch has %d tasks; the limit is %d",
			len(items), task.MaxBatchTasks)
	}
	return items, nil
}

// expand returns the attempts at the plan's ith task.
func expand(req task.BatchRequest, i int, after []int) (items []Item, err error) {
	t, defaults := req.Tasks[i], req.Options
	if t.Backend != "" && t.Backend != defaults.Backend {
		defaults.Model, defaults.Across = "", nil
	}
	o, name := param.Inherit(t.Options, defaults), strings.TrimSpace(t.Name)
	count := cmp.Or(o.Attempts, len(o.Across), 1)
	if len(t.Across) > count {
		return nil, task.Invalid("across", "it has %d entries for %d attempts", len(t.Across), count)
	}
	for n := range count {
		item := Item{After: after, Request: task.Request{
			Prompt: t.Prompt, Name: name, Cwd: req.Cwd, Base: req.Base, Worktree: true, DryRun: req.DryRun,
			Brief: o.Brief, Settings: o.Settings,
		}}
		if len(o.Across) > 0 {
			backend, model := registry.Split(o.Across[n%len(o.Across)])
			if backend != "" && backend != o.Backend {
				item.Request.Backend, item.Request.Model = backend, ""
			}
			item.Request.Model = cmp.Or(model, item.Request.Model)
		}
		if count > 1 {
			item.AttemptOf = cmp.Or(name, fmt.Sprintf("tasks[%d]", i))
		}
		if count > 1 && name != "" {
			item.Request.Name = fmt.Sprintf("%s.%d", name, n+1)
		}
		items = append(items, item)
	}
	return items, nil
}

// CheckScopes returns an error if two items that may run side by side could edit one file.
// Their scopes are relative to subdir, which is below the folder root.
func CheckScopes(ctx context.Context, items []Item, root, subdir string) error {
	scopes, follows := make([]audit.Scope, len(items)), make([]map[int]bool, len(items))
	for i, item := range items {
		var err error
		if scopes[i], err = audit.ParseScope(subdir, item.Request.EditScope); err != nil {
			return task.Within(item.Label, task.About("edit_scope", err))
		}
		follows[i] = map[int]bool{}
		for _, earlier := range item.After {
			follows[i][earlier] = true
			maps.Copy(follows[i], follows[earlier])
		}
	}
	overlaps, err := audit.Overlaps(ctx, scopes, os.DirFS(root))
	if err != nil {
		return err
	}
	var clashes []string
	for pair, patterns := range overlaps {
		if earlier, later := items[pair[0]].Label, items[pair[1]].Label; !follows[pair[1]][pair[0]] && earlier != later {
			clashes = append(clashes, fmt.Sprintf("%s (%s) and %s (%s)", earlier, patterns[0], later, patterns[1]))
		}
	}
	slices.Sort(clashes)
	if len(clashes) > 0 {
		return task.Invalid("edit_scope", "these may run side by side and edit the same files: %s",
			text.Some(slices.Compact(clashes))).Advise("narrow them").Advise("order them with depends_on").
			Give("allow_overlap", "true", "to run them all the same")
	}
	return nil
}
