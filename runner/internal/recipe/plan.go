package recipe

import (
	"cmp"
	"encoding/json"
	"fmt"

	"github.com/coppice/coppice/runner/internal/batch"
	"github.com/coppice/coppice/runner/internal/store"
	"github.com/coppice/coppice/runner/param"
	"github.com/coppice/coppice/runner/task"
	"github.com/coppice/coppice/worktree"
)

const planOrders = `Plan the work below for a team of coding agents, and change nothing yourself. Read the code first, so that the plan names real files.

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

// Plan returns the task that makes a plan.
func Plan(req task.PlanRequest) (task.Request, *Job) {
	r := explore(req.Ask, planSchema, planOrders, labelled("The goal", req.Goal), labelled("Constraints", req.Constraints),
		labelled("The finished work must meet these, so share them out as the tasks' acceptance", bullets(req.Acceptance)))
	r.ContextFiles = req.ContextFiles
	return r, &Job{Title: "Plan: " + req.Goal, Plan: &planJob{req.Format == "markdown"}}
}

// checkPlan applies the rules of a batch that starts in the same folder.
func checkPlan(s *store.Store, r *store.Record, output json.RawMessage) error {
	var req task.BatchRequest
	if err := cmp.Or(json.Unmarshal(output, &req), param.Check(&req)); err != nil {
		return err
	}
	for _, t := range req.Tasks {
		if err := store.CheckName(t.Name); err != nil {
			return err
		}
		id, _ := s.Aliased(store.NameAlias(r.Project(), t.Name))
		if other, err := s.Load(id); err == nil && (!other.Finished() || other.Review == task.Pending) {
			return fmt.Errorf("name: %q is in use by another task; choose another", t.Name)
		}
	}
	items, err := batch.Order(req)
	if err != nil {
		return err
	}
	return batch.CheckScopes(items, cmp.Or(r.Repo, &worktree.Repo{Root: r.Cwd}).Root, r.Subdir)
}

func (j planJob) complete(output json.RawMessage, result *task.Result) error {
	plan := &task.WorkPlan{}
	if err := json.Unmarshal(output, plan); err != nil {
		return err
	}
	if result.Plan, result.Response = plan, plan.Summary; !j.Markdown {
		return nil
	}
	sections := []string{"# Plan", plan.Summary}
	for i, t := range plan.Tasks {
		sections = append(sections, fmt.Sprintf("## %d. %s", i+1, t.Name), t.Prompt,
			labelled("May change", bullets(t.EditScope)), labelled("After", bullets(t.DependsOn)), labelled("Done when", bullets(t.Acceptance)))
	}
	for _, section := range [][2]string{{"## Risks", bullets(plan.Risks)}, {"## Open questions", bullets(plan.OpenQuestions)}} {
		if section[1] != "" {
			sections = append(sections, section[:]...)
		}
	}
	result.Response = join(sections...)
	return nil
}
