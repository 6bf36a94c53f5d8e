package merge

import (
	"context"
	"slices"
	"strings"

	"github.com/coppice/coppice/runner/internal/batch"
	"github.com/coppice/coppice/runner/internal/state"
	"github.com/coppice/coppice/runner/internal/store"
	"github.com/coppice/coppice/runner/task"
)

// maxListed is as many tasks as a batch may have.
const maxListed = 100

// listedTasks finds the tasks that a call names, and puts each after those that it depends on.
func (mr *Merger) listedTasks(ctx context.Context, names []string) (batch.Members, error) {
	if len(names) > maxListed {
		return nil, task.Invalid("task_ids", "one merge takes at most %d tasks", maxListed)
	}
	var members batch.Members
	for _, name := range names {
		if name = strings.TrimSpace(name); name == "" || name == store.Latest {
			return nil, task.Invalid("task_ids", "give each task by its id or name, not as %q", name)
		}
		t, err := mr.Finder.Find(ctx, name, "")
		if err != nil {
			return nil, task.About("task_ids", err)
		}
		if err := checkListed(t, members); err != nil {
			return nil, err
		}
		members = append(members, t)
	}
	return inDependencyOrder(members), nil
}

// checkListed refuses a task that cannot be in one list with the others.
func checkListed(t *state.Task, others batch.Members) error {
	if t.Worktree == nil {
		return task.Invalid("task_ids", "%s ran in place, so its changes are in the checkout already", t.Label())
	}
	for _, other := range others {
		switch {
		case other.ID == t.ID:
			return task.Invalid("task_ids", "%s is named twice", t.Label())
		case other.Repo.CommonDir != t.Repo.CommonDir:
			return task.Invalid("task_ids", "%s and %s are of different repositories; merge each repository's tasks "+
				"by themselves", other.Label(), t.Label())
		case areRivals(t, other):
			return task.Invalid("task_ids", "%s and %s are attempts at one task; name only one", other.Label(), t.Label())
		}
	}
	return nil
}

func areRivals(a, b *state.Task) bool {
	return a.Batch != nil && b.Batch != nil && a.Batch.ID == b.Batch.ID &&
		a.Batch.AttemptOf != "" && a.Batch.AttemptOf == b.Batch.AttemptOf
}

// inDependencyOrder keeps the order of tasks, but moves a dependency to before the first that needs it.
func inDependencyOrder(members batch.Members) (ordered batch.Members) {
	seen := map[string]bool{}
	var add func(id string)
	add = func(id string) {
		i := members.Index(id)
		if i < 0 || seen[id] {
			return
		}
		seen[id] = true
		for _, dependency := range dependencies(members[i]) {
			add(dependency)
		}
		ordered = append(ordered, members[i])
	}
	for _, t := range members {
		add(t.ID)
	}
	return ordered
}

// dependencies returns the ids of the tasks that t was built on, or is to be.
func dependencies(t *state.Task) (ids []string) {
	if t.Batch != nil {
		ids = slices.Clone(t.Batch.DependsOn)
	}
	for _, d := range t.Worktree.Dependencies {
		ids = append(ids, d.Task)
	}
	return ids
}
