package supervisor

import (
	"cmp"
	"context"
	"fmt"
	"strings"

	"github.com/coppice/coppice/runner/internal/backend"
	"github.com/coppice/coppice/runner/internal/schema"
	"github.com/coppice/coppice/runner/task"
)

// runRecipe asks each part in turn, and stops at the first that fails.
func (h *host) runRecipe(ctx context.Context, agent backend.Backend, request backend.Request) (outcome backend.Outcome) {
	parts, notes := append([]string{request.Prompt}, h.orders.Recipe.MoreParts...), ""
	h.outputs = nil
	if len(parts) == 1 {
		outcome = h.askAndRepair(ctx, agent, request)
		h.outputs = append(h.outputs, outcome.StructuredOutput)
		return outcome
	}
	for i, part := range parts {
		request.Prompt, h.stage = part, fmt.Sprintf("part %d of %d", i+1, len(parts))
		h.Emit(backend.StepStart{ID: backend.OwnStep, Kind: task.PhaseStep, Label: h.stage})
		if outcome = h.askAndRepair(ctx, agent, request).After(outcome); outcome.Reason != task.Completed {
			outcome.Answer = notes + outcome.Answer
			return outcome
		}
		h.outputs = append(h.outputs, outcome.StructuredOutput)
		if h.orders.Recipe.Combine != "" {
			note, whole := h.orders.Recipe.Note(i+1, outcome.Answer)
			notes += note
			if !whole {
				outcome.Warnings = append(outcome.Warnings,
					"the notes on a part were too long to combine whole; the transcript has them")
			}
		}
	}
	if h.orders.Recipe.Combine == "" {
		return outcome
	}
	request.Prompt, h.stage = h.orders.Recipe.Combine+"\n\n"+notes, "the turn that combines the parts"
	if outcome = h.askAndRepair(ctx, agent, request).After(outcome); outcome.Reason != task.Completed {
		outcome.Answer = notes + outcome.Answer
	}
	return outcome
}

// askAndRepair gives an answer that does not pass one more try.
func (h *host) askAndRepair(ctx context.Context, agent backend.Backend, request backend.Request) backend.Outcome {
	first := h.runPastRefusals(ctx, agent, request)
	fault := h.checkAnswer(ctx, request, &first)
	if fault == nil {
		return first
	}
	h.Emit(backend.Note{Text: "the answer does not pass, so it goes back once: " + fault.Error()})
	repair := "Your answer cannot be used: " + fault.Error() + "\nGive the whole of it again, mended."
	request.ConversationID = h.task().ConversationID
	if request.ConversationID != "" {
		request.Prompt = repair
	} else {
		request.Prompt += "\n\nYou answered:\n" + first.Answer + "\n\n" + repair
	}
	second := h.runPastRefusals(ctx, agent, request).After(first)
	if fault := h.checkAnswer(ctx, request, &second); fault != nil {
		second.Reason, second.Error = task.InvalidOutput, "even after a repair turn: "+fault.Error()
	}
	if second.Reason != task.Completed {
		second.Answer = strings.TrimSpace(first.Answer + "\n\n" + second.Answer)
	}
	return second
}

// checkAnswer returns what is wrong with an answer, and then leaves no structured output in the outcome.
func (h *host) checkAnswer(ctx context.Context, request backend.Request, o *backend.Outcome) error {
	if o.Reason == task.Completed && o.StructuredOutput == nil && strings.TrimSpace(o.Answer) == "" {
		o.Reason, o.Error = task.EmptyAnswer, "the agent gave no answer"
	}
	if request.OutputSchema == nil || o.Reason != task.Completed {
		return nil
	}
	output, err := schema.Output(request.OutputSchema, o.StructuredOutput, o.Answer)
	if err == nil {
		err = h.orders.Recipe.Check(ctx, h.store, h.task(), output)
	}
	if err != nil {
		o.Answer, output = cmp.Or(o.Answer, string(o.StructuredOutput)), nil
	}
	o.StructuredOutput = output
	return err
}

// completeRecipe comes after the audit, so that a turn which fails the audit gives no verdict.
func (r *run) completeRecipe(result *task.Result) {
	if r.orders.Recipe == nil {
		return
	}
	result.StructuredOutput = nil // the recipe's own fields have it
	if result.FinishedReason != task.Completed {
		if r.stage != "" {
			result.Error = "in " + r.stage + ": " + result.Error
			r.orders.Recipe.Salvage(r.store, r.outputs, result)
		}
	} else if err := r.orders.Recipe.Complete(r.store, r.outputs, result); err != nil {
		fail(result, task.InvalidOutput, "the answer cannot be read: "+err.Error())
	} else if r.turn().OutputSchema != nil {
		result.Answer = &task.Answer{Response: result.Response, ResponseEmpty: result.Response == ""}
	}
}
