package supervisor

import (
	"cmp"
	"context"
	"log/slog"
	"slices"
	"strings"

	"github.com/coppice/coppice/runner/internal/backend"
	"github.com/coppice/coppice/runner/internal/notify"
	"github.com/coppice/coppice/runner/internal/schema"
	"github.com/coppice/coppice/runner/internal/state"
	"github.com/coppice/coppice/runner/task"
	"github.com/coppice/coppice/runner/text"
)

// maxResponse is how many characters of the answer a record keeps. The transcript has it whole.
const maxResponse = 20_000

// end audits the turn and records its result. No agent may be running. If cancel has ended, no turn follows on.
func (r *run) end(cancel context.Context, outcome backend.Outcome) error {
	ctx := context.WithoutCancel(cancel)
	if r.turn().Phase == state.Verifying || len(r.unsaved) > 0 {
		r.note((*state.Task).Audit) // the audit reads the record; otherwise the last save will do
	}
	r.logInterruption(outcome.Reason)
	result := r.describe(outcome)
	r.checkOutput(result, outcome)
	r.audit(ctx, result)
	r.addAuditBeforeWait(result)
	r.describeQuota(result)
	r.completeRecipe(result)
	diffLines := r.countDiffLines(ctx)
	defer func() {
		if r.outside != nil && r.next == nil {
			r.outside.Close()
		}
	}()
	r.offerResume(ctx, result, outcome)
	result.DurationSeconds = r.turn().Elapsed()

	defer notify.StartSender(r.store)
	defer r.tellBatch()
	return r.update(func(t *state.Task) error {
		r.giveUpRequests(t)
		result.Warnings = text.List(distinct(t.Turn().Warnings, outcome.Warnings, result.Warnings, r.log.Problems()))
		t.Turn().DiffLines = diffLines
		t.Turn().Lineage.Conversation, t.Turn().Lineage.Mark = t.ConversationID, outcome.Mark
		if err := t.Audit(); err != nil {
			return err
		}
		if err := t.End(result); err != nil {
			return err
		}
		slog.Info("turn ended", "task", t.ID, "status", result.Status, "reason", result.FinishedReason)
		// These come before the save: whoever sees that the turn has ended finds the transcript whole.
		r.log.Log("task_end", struct {
			Status task.Status `json:"status"`
		}{result.Status})
		if cancel.Err() == nil {
			if err := r.followOn(t); err != nil || !t.Finished() {
				return err
			}
		}
		r.giveUpMessages(t)
		r.log.Finish(result)
		r.postAlert(t)
		return nil
	})
}

// distinct joins lists, and leaves out what repeats.
func distinct(lists ...[]string) (joined []string) {
	for _, item := range slices.Concat(lists...) {
		if !slices.Contains(joined, item) {
			joined = append(joined, item)
		}
	}
	return joined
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
	t, turn := r.task(), r.turn()
	answer := strings.TrimRight(o.Answer, " \t\r\n")
	response := text.Tail(answer, maxResponse)
	result := &task.Result{
		TaskID: t.ID, Name: t.Name, Backend: turn.Settings.Backend, Cwd: t.WorkDir(), Prompt: turn.Prompt,
		FinishedReason: o.Reason, Error: o.Error, ExitCode: o.ExitCode, Notes: strings.TrimSpace(r.stderr.String()),
		Answer:       &task.Answer{Response: response, ResponseTruncated: response != answer, ResponseEmpty: answer == ""},
		RecipeOutput: turn.RecipeOutput, Verify: r.verify, Usage: o.Usage, NumTurns: cmp.Or(o.Turns, len(t.Turns)),
		DeniedActions:      text.List(backend.AddDenials(r.earlierDenied, o.Denied...)),
		AutoApproveApplied: turn.AutoApproved, ReadOnlyBy: turn.ReadOnlyBy,
		StreamFile: t.StreamFile, TranscriptFile: t.TranscriptFile,
	}
	if len(r.backendRuns) > 0 {
		result.Model = turn.ModelID
	}
	if len(r.backendRuns) > 1 {
		result.WorkedBy = r.backendRuns
	}
	if result.ResponseEmpty {
		result.ResponseEmptyNote = "the agent gave no final answer; files_touched and the transcript show what it did"
	}
	if o.Reason == task.Crashed && turn.ReadOnlyBy == task.GuardKernel {
		result.Warnings = []string{"the kernel refused any write outside the agent's own state folders; if it needs " +
			"another, add that to confine_writable in the config, or set confine to false"}
	}
	return result
}

func (r *run) checkOutput(result *task.Result, o backend.Outcome) {
	result.StructuredOutput = o.StructuredOutput
	if r.turn().OutputSchema == nil || result.FinishedReason != task.Completed {
		return
	}
	var err error
	if result.StructuredOutput, err = schema.Output(r.turn().OutputSchema, o.StructuredOutput, o.Answer); err != nil {
		fail(result, task.InvalidOutput, err.Error())
	}
}

// fail overturns a success. An earlier failure stays the reason.
func fail(result *task.Result, reason task.Reason, message string) {
	if result.FinishedReason == task.Completed {
		result.FinishedReason, result.Error = reason, message
	}
}
