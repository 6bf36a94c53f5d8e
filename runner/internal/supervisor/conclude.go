package supervisor

import (
	"context"
	"log/slog"
	"slices"
	"strings"

	"github.com/coppice/coppice/runner/internal/backend"
	"github.com/coppice/coppice/runner/internal/notify"
	"github.com/coppice/coppice/runner/internal/schema"
	"github.com/coppice/coppice/runner/internal/text"
	"github.com/coppice/coppice/runner/task"
)

const maxResponse = 20_000

// conclude audits the turn and records its result. No agent may be running.
func (r *run) conclude(ctx context.Context, outcome backend.Outcome) error {
	r.logInterruption(outcome.Reason)
	if outcome.Reason == task.ConversationLost {
		r.record.ConversationID = ""
	}
	result := r.describe(outcome)
	r.checkOutput(result, outcome)
	r.audit(ctx, result)
	r.completeRecipe(result)
	r.measure(ctx)
	if r.lookout != nil {
		r.lookout.Close()
	}
	result.Status, result.Review, result.Worktree = result.FinishedReason.Status(), r.record.Review, r.record.WorktreeInfo()
	result.Warnings = text.List(slices.Concat(r.turn.Warnings, outcome.Warnings, result.Warnings, r.log.Problems()))
	r.offerResume(result, outcome)
	result.DurationSeconds = r.turn.Elapsed()
	slog.Info("turn ended", "task", r.record.ID, "status", result.Status, "reason", result.FinishedReason)

	// The record goes last: whoever sees the turn ended finds the transcript whole.
	r.log.Log("task_end", struct {
		Status task.Status `json:"status"`
	}{result.Status})
	r.log.Finish(result)
	r.turn.Status, r.turn.Result, r.turn.Yield = result.Status, result, task.Yield{}
	r.alertToEnd(result)
	defer notify.Wake(r.store)
	return r.store.Save(r.record)
}

func (r *run) logInterruption(reason task.Reason) {
	if reason == task.Cancelled {
		r.log.Log("abort", struct{}{})
	} else if kind, isTimeout := strings.CutSuffix(string(reason), "_timeout"); isTimeout {
		r.log.Log("timeout", struct {
			Kind string `json:"kind"`
		}{kind})
	}
}

func (r *run) describe(o backend.Outcome) *task.Result {
	answer := strings.TrimRight(o.Answer, " \t\r\n")
	response := text.Tail(answer, maxResponse)
	result := &task.Result{
		TaskID: r.record.ID, Name: r.record.Name, Backend: r.turn.Settings.Backend, Cwd: r.record.WorkDir(), Prompt: r.turn.Prompt,
		FinishedReason: o.Reason, Error: o.Error, ExitCode: o.ExitCode, Notes: strings.TrimSpace(r.notes.String()),
		Answer: &task.Answer{Response: response, ResponseTruncated: len(response) < len(answer), ResponseEmpty: answer == ""},
		Yield:  r.turn.Yield, Verify: r.verify, Usage: o.Usage, NumTurns: o.Turns, ConversationID: r.record.ConversationID,
		DeniedActions: text.List(o.Denied), AutoApproveApplied: r.turn.AutoApproved, ReadOnlyBy: r.turn.ReadOnlyBy,
		StreamFile: r.record.StreamFile, TranscriptFile: r.record.TranscriptFile,
	}
	if len(r.stints) > 0 {
		result.Model = r.stints[len(r.stints)-1].Model
	}
	if len(r.stints) > 1 {
		result.WorkedBy = r.stints
	}
	if result.NumTurns == 0 {
		result.NumTurns = len(r.record.Turns)
	}
	if result.ResponseEmpty {
		result.ResponseEmptyNote = "the agent gave no final answer; files_touched and the transcript show what it did"
	}
	if o.Reason == task.Crashed && r.turn.ReadOnlyBy == task.GuardKernel {
		result.Warnings = []string{"the kernel refused any write outside the agent's own state folders; if it needs another, " +
			"add that to confine_writable in the config, or set confine to false"}
	}
	if o.Reason == task.Quota {
		result.QuotaNote = "The account is out of quota or rate-limited, so an immediate retry will fail too. Wait for the reset, or use another model or back end; general_task's fallback does that for you."
	}
	return result
}

func (r *run) checkOutput(result *task.Result, o backend.Outcome) {
	result.StructuredOutput = o.StructuredOutput
	if r.turn.OutputSchema == nil || result.FinishedReason != task.Completed {
		return
	}
	var err error
	if result.StructuredOutput, err = schema.Output(r.turn.OutputSchema, o.StructuredOutput, o.Answer); err != nil {
		fail(result, task.InvalidOutput, err.Error())
	}
}

// fail overturns a success. An earlier failure stays the reason.
func fail(result *task.Result, reason task.Reason, message string) {
	if result.FinishedReason == task.Completed {
		result.FinishedReason, result.Error = reason, message
	}
}
