package recipe

import (
	"cmp"
	"encoding/json"
	"fmt"

	"github.com/coppice/coppice/runner/task"
)

var methods = map[string]string{
	"auto":      "Choose the way of thinking that suits the problem, and mix safe ideas with bold ones.",
	"divergent": "Go wide. Make each idea differ in kind from the others, and judge none until you have them all.",
	"convergent": "Go deep. Weigh the plausible approaches, drop the weak ones, " +
		"and sharpen the rest until someone could start on them.",
	"scamper": "Take what exists and in turn substitute, combine, adapt, modify, put to another use, " +
		"eliminate and reverse. Say which step gave each idea.",
	"design-thinking": "Start from the people affected and what they need. " +
		"For each idea, say whom it serves and the cheapest way to try it on them.",
	"lateral": "List the assumptions behind the usual approach, and break one for each idea. " +
		"Borrow from unrelated fields.",
}

const ideasSchema = `{"type":"object","required":["ideas"],"properties":{"ideas":{"type":"array","minItems":1,"items":{
"type":"object","required":["title","description","feasibility","impact","novelty"],"properties":{"title":{"type":"string"},"description":{"type":"string"},
"feasibility":{"type":"integer","minimum":1,"maximum":5},"impact":{"type":"integer","minimum":1,"maximum":5},"novelty":{"type":"integer","minimum":1,"maximum":5}}}}}}`

type brainstormJob struct{ Count int }

// Brainstorm returns the task that finds ideas.
func Brainstorm(req task.BrainstormRequest) (task.Request, *Job) {
	count := cmp.Or(req.IdeaCount, 12)
	orders := fmt.Sprintf("Give %d ideas for the problem below, best first. Describe each in a few concrete sentences, "+
		"and score it from 1 (least) to 5 (most). %s",
		count, methods[cmp.Or(req.Methodology, "auto")])
	r := explore(req.Ask, []byte(ideasSchema), orders,
		labelled("The problem", req.Prompt), labelled("Its field", req.Domain), labelled("Constraints", req.Constraints))
	return r, &Job{Title: "Brainstorm: " + req.Prompt, Brainstorm: &brainstormJob{count}}
}

func (j brainstormJob) complete(output json.RawMessage, result *task.Result) error {
	var answer struct {
		Ideas []task.Idea `json:"ideas"`
	}
	if err := json.Unmarshal(output, &answer); err != nil {
		return err
	}
	var titles []string
	for _, idea := range answer.Ideas {
		titles = append(titles, idea.Title)
	}
	result.Ideas, result.Response = answer.Ideas, bullets(titles)
	if len(titles) != j.Count {
		result.Warnings = append(result.Warnings, fmt.Sprintf("the agent gave %d ideas, not %d", len(titles), j.Count))
	}
	return nil
}
