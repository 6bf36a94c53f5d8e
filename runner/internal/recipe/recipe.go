// Package recipe makes the read-only tasks that plan, review, digest and brainstorm: their prompts before
// the turn, and their results after it. It may import batch, store and the leaves, but not supervisor.
package recipe

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"github.com/coppice/coppice/runner/internal/state"
	"github.com/coppice/coppice/runner/internal/store"
	"github.com/coppice/coppice/runner/task"
	"github.com/coppice/coppice/runner/text"
)

// A Job is what a supervisor needs to run a recipe. The request's prompt is the first part; each part is a
// conversation of its own. Its field names are the keys by which it is passed to the supervisor.
type Job struct {
	// Title is shown in lists in place of the prompt.
	Title     string
	MoreParts []string
	// Combine, if set, is asked last, with the parts' answers after it.
	Combine string
	// NoteBytes is how much of each part's answer goes into that prompt.
	NoteBytes int
	// RecipeOutput and Warnings are what is known before any agent runs.
	RecipeOutput task.RecipeOutput `json:"Yield"`
	Warnings     []string

	Plan       *planJob
	Review     *reviewJob
	Brainstorm *brainstormJob
}

// Check returns what is wrong with an answer that fits its schema.
func (j *Job) Check(ctx context.Context, s *store.Store, t *state.Task, output json.RawMessage) error {
	if j.Plan != nil {
		return checkPlan(ctx, s, t, output)
	}
	return nil
}

// Complete puts the parts' checked answers into a result.
func (j *Job) Complete(s *store.Store, outputs []json.RawMessage, result *task.Result) error {
	switch {
	case j.Plan != nil:
		return j.Plan.complete(outputs[0], result)
	case j.Review != nil:
		return j.Review.complete(s, outputs, result)
	case j.Brainstorm != nil:
		return j.Brainstorm.complete(outputs[0], result)
	}
	return nil
}

// Salvage puts what the finished parts gave into the result of a turn that failed.
func (j *Job) Salvage(s *store.Store, outputs []json.RawMessage, result *task.Result) {
	if j.Review != nil && len(outputs) > 0 {
		_, _, _ = j.Review.collect(s, outputs, result) // the result already reports a failure
	}
}

// Note formats a part's answer for the combining prompt. whole is false if it was cut.
func (j *Job) Note(part int, answer string) (note string, whole bool) {
	return fmt.Sprintf("<notes part=\"%d\">\n%s\n</notes>\n", part, cut(answer, j.NoteBytes)),
		len(answer) <= j.NoteBytes
}

func explore(ask task.Ask, schema json.RawMessage, paragraphs ...string) task.Request {
	return task.Request{
		ReadOnly: true, Prompt: join(paragraphs...), Cwd: ask.Cwd, Background: ask.Background, WaitMS: ask.WaitMS,
		Settings: task.Settings{Backend: ask.Backend, Model: ask.Model, Effort: ask.Effort},
		Brief:    task.Brief{OutputSchema: schema},
	}
}

func join(paragraphs ...string) string {
	return strings.Join(slices.DeleteFunc(paragraphs, func(p string) bool { return p == "" }), "\n\n")
}

// labelled returns text under a label, or "" if text is empty.
func labelled(label, text string) string {
	if text == "" {
		return ""
	}
	return label + ":\n" + text
}

func bullets(items []string) string {
	if len(items) == 0 {
		return ""
	}
	return "- " + strings.Join(items, "\n- ")
}

// omit notes the files that stay out of the prompt, as many as fit in a reply.
func (j *Job) omit(withheld, skipped []task.Omitted) {
	j.RecipeOutput.Withheld, j.RecipeOutput.WithheldCount = text.Fit(text.List(withheld), 2000), len(withheld)
	j.RecipeOutput.Skipped, j.RecipeOutput.SkippedCount = text.Fit(text.List(skipped), 2000), len(skipped)
}
