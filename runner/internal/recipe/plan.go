package recipe

import (
	"context"
	"encoding/json"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/coppice/coppice/runner/internal/batch"
	"github.com/coppice/coppice/runner/internal/config"
	"github.com/coppice/coppice/runner/internal/state"
	"github.com/coppice/coppice/runner/internal/store"
	"github.com/coppice/coppice/runner/param"
	"github.com/coppice/coppice/runner/task"
	"github.com/coppice/coppice/runner/text"
)

const planOrders = `Plan the work below for a team of coding agents, and change nothing yourself. The plan must name real files.

Each task goes to one agent, who works in a copy of the repository, sees only its own prompt and cannot ask questions. So:
- Write each prompt as a whole brief: what to do, where, and why.
- Give each task a short name of letters, digits and hyphens, and an edit_scope: the files, folders or globs that it may change, relative to the current folder.
- Tasks run side by side unless depends_on orders them. Two that may run side by side must not share a file in their scopes.
- A task starts from the results of those that it depends on. Use depends_on only for that, or to share a file.
- Prefer few tasks, each of which leaves the code working. One is enough for small work.`

const planSchema = `{"type":"object","additionalProperties":false,"required":["summary","tasks","risks","open_questions"],"properties":{
"summary":{"type":"string"},
"tasks":{"type":"array","minItems":1,"items":{"type":"object","additionalProperties":false,"required":["name","prompt","edit_scope"],"properties":{
	"name":{"type":"string"},"prompt":{"type":"string"},"edit_scope":{"type":"array","minItems":1,"items":{"type":"string"}},
	"depends_on":{"type":"array","items":{"type":"string"}},"acceptance":{"type":"array","items":{"type":"string"}}}}},
"risks":{"type":"array","items":{"type":"string"}},
"open_questions":{"type":"array","items":{"type":"string"}}}}`

type planJob struct{ Markdown bool }

// Plan returns the task that makes a plan. An agent that cannot open files gets their names.
func Plan(ctx context.Context, c config.Config, req task.PlanRequest, promptOnly bool) (task.Request, *Job, error) {
	code := "Read the code first."
	if promptOnly {
		names, err := fileNames(ctx, c, req.Cwd)
		if err != nil {
			return task.Request{}, nil, err
		}
		shown := text.Fit(names, 200_000)
		code = labelled(fmt.Sprintf("These are %d of the folder's %d files", len(shown), len(names)),
			strings.Join(shown, "\n"))
	}
	r := explore(req.Ask, []byte(planSchema), planOrders, code,
		labelled("The goal", req.Goal), labelled("Constraints", req.Constraints),
		labelled("The finished work must meet these, so share them out as the tasks' acceptance",
			bullets(req.Acceptance)))
	r.ContextFiles = req.ContextFiles
	return r, &Job{Title: "Plan: " + req.Goal, Plan: &planJob{req.Format == "markdown"}}, nil
}

// fileNames lists the files under cwd, the shallowest first.
func fileNames(ctx context.Context, c config.Config, cwd string) (names []string, err error) {
	if cwd, err = c.WorkDir(cwd); err != nil {
		return nil, err
	}
	root, visible, err := listFiles(ctx, c, cwd)
	for _, path := range visible {
		if name, inside := config.Within(cwd, filepath.Join(root, path)); inside {
			names = append(names, task.Path(filepath.ToSlash(name)).String())
		}
	}
	slices.SortStableFunc(names, func(a, b string) int { return strings.Count(a, "/") - strings.Count(b, "/") })
	return names, err
}

// checkPlan applies the rules of a batch that starts in the same folder.
func checkPlan(ctx context.Context, s *store.Store, planner *state.Task, output json.RawMessage) error {
	var req task.BatchRequest
	if err := json.Unmarshal(output, &req); err != nil {
		return err
	}
	if err := param.Check(&req); err != nil {
		return err
	}
	for _, t := range req.Tasks {
		if err := store.CheckName(t.Name); err != nil {
			return err
		}
		id, _ := s.Aliased(store.NameAlias(planner.Project(), t.Name))
		if other, err := s.Get(id); err == nil && (!other.Finished() || other.Review() == task.Pending) {
			return task.Invalid("name", "%q is in use by another task; choose another", t.Name)
		}
	}
	items, err := batch.Order(req)
	if err != nil {
		return err
	}
	root := planner.Cwd
	if planner.Repo != nil {
		root = planner.Repo.Root
	}
	return batch.CheckScopes(ctx, items, root, planner.Subdir)
}

func (j planJob) complete(output json.RawMessage, result *task.Result) error {
	plan := &task.Plan{}
	if err := json.Unmarshal(output, plan); err != nil {
		return err
	}
	result.Plan, result.Response = plan, plan.Summary
	if !j.Markdown {
		return nil
	}
	sections := []string{"# Plan", plan.Summary}
	for i, t := range plan.Tasks {
		sections = append(sections, fmt.Sprintf("## %d. %s", i+1, t.Name), t.Prompt,
			labelled("May change", bullets(t.EditScope)), labelled("After", bullets(t.DependsOn)),
			labelled("Done when", bullets(t.Acceptance)))
	}
	if len(plan.Risks) > 0 {
		sections = append(sections, "## Risks", bullets(plan.Risks))
	}
	if len(plan.OpenQuestions) > 0 {
		sections = append(sections, "## Open questions", bullets(plan.OpenQuestions))
	}
	result.Response = join(sections...)
	return nil
}
