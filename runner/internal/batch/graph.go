package batch

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/coppice/coppice/runner/task"
)

// A graph is a plan's tasks, by their indexes, and what each depends on.
type graph struct {
	tasks []task.BatchTask
	needs [][]int
}

func newGraph(tasks []task.BatchTask) (graph, error) {
	g, named := graph{tasks, make([][]int, len(tasks))}, map[string]int{}
	for i, t := range tasks {
		name := strings.TrimSpace(t.Name)
		if first, taken := named[name]; taken && name != "" {
			return g, fmt.Errorf("tasks[%d] and tasks[%d] are both named %q", first, i, name)
		}
		named[name] = i
	}
	for i, t := range tasks {
		for _, name := range t.DependsOn {
			needed, known := named[strings.TrimSpace(name)]
			if !known {
				return g, fmt.Errorf("%s: depends_on: no task of the batch is named %q", g.label(i), name)
			}
			g.needs[i] = append(g.needs[i], needed)
		}
		slices.Sort(g.needs[i])
		g.needs[i] = slices.Compact(g.needs[i])
	}
	return g, nil
}

func (g graph) label(i int) string {
	return cmp.Or(strings.TrimSpace(g.tasks[i].Name), fmt.Sprintf("tasks[%d]", i))
}

// order goes depth first, so that what an urgent task depends on is as urgent.
func (g graph) order() (order []int, err error) {
	var trail []int
	var visit func(i int) error
	visit = func(i int) error {
		if from := slices.Index(trail, i); from >= 0 {
			var names []string
			for _, step := range append(trail[from:], i) {
				names = append(names, g.label(step))
			}
			return task.Invalid("depends_on", "there is a cycle: %s", strings.Join(names, " -> "))
		} else if slices.Contains(order, i) {
			return nil
		}
		trail = append(trail, i)
		for _, needed := range g.needs[i] {
			if err := visit(needed); err != nil {
				return err
			}
		}
		trail, order = trail[:len(trail)-1], append(order, i)
		return nil
	}
	for _, priority := range []string{"high", "normal", "low"} {
		for i, t := range g.tasks {
			if cmp.Or(t.Priority, "normal") != priority {
				continue
			}
			if err := visit(i); err != nil {
				return nil, err
			}
		}
	}
	return order, nil
}
