package submit

import (
	"cmp"
	"context"
	"errors"
	"strings"

	"github.com/coppice/coppice/runner/internal/control"
	"github.com/coppice/coppice/runner/internal/state"
	"github.com/coppice/coppice/runner/task"
)

// Message sends a message to a task's running turn, or starts a turn with it, or withdraws one.
func (sub *Submitter) Message(ctx context.Context, req task.MessageRequest) (*task.MessageReceipt, error) {
	switch {
	case req.Withdraw != "" && (req.Text != "" || req.Delivery != ""):
		return nil, task.Invalid("withdraw", "it takes back a message, so give no text or delivery with it")
	case req.Withdraw == "" && strings.TrimSpace(req.Text) == "":
		return nil, task.Invalid("text", "the message is empty")
	}
	// The turn may end, or another begin, between any two steps.
	for ref := req.TaskID; ; {
		t, err := sub.Finder.Find(ctx, ref, "")
		if err != nil {
			return nil, task.About("task_id", err)
		}
		if ref = t.ID; req.Withdraw != "" {
			return control.Withdraw(sub.Finder.Store, t.ID, req.Withdraw)
		}
		receipt, err := sub.message(ctx, t, req)
		if !errors.Is(err, control.ErrFinished) && !errors.Is(err, errOvertaken) {
			return receipt, err
		}
	}
}

// errOvertaken is the error for a task that was given another turn while a message was on its way to start one.
var errOvertaken = errors.New("the task has another turn")

func (sub *Submitter) message(ctx context.Context, t *state.Task, req task.MessageRequest) (*task.MessageReceipt, error) {
	last := t.Turn()
	s := sub.newSubmission(task.Request{Prompt: req.Text, ContinueTask: t.ID, ReadOnly: last.ReadOnly, Exec: last.Exec})
	s.task, s.messageAfter = t, len(t.Turns)
	if err := s.checkMessage(); err != nil {
		return nil, err
	}
	if !t.Finished() {
		receipt, err := control.Post(s.store, t.ID, s.relocate("text", req.Text), cmp.Or(req.Delivery, task.DeliverSteer))
		if err == nil {
			receipt.Warnings = s.turn.Warnings
		}
		return receipt, err
	}
	if _, err := s.submit(ctx); err != nil {
		return nil, err
	}
	return &task.MessageReceipt{
		TaskID: t.ID, MessageID: s.turn.Messages[0], Delivery: task.DeliverQueue, Status: s.turn.Status(),
		Note: "the task had finished, so it is a further turn", Warnings: s.turn.Warnings,
	}, nil
}

// checkMessage refuses a message that the task cannot take.
func (s *submission) checkMessage() error {
	switch t := s.task; {
	case len(t.Turns) != s.messageAfter:
		return errOvertaken
	case t.Review() == task.Discarded:
		return refuseDiscarded("task_id", t)
	case t.Turn().Exec != "" && s.config.DenyAutoApprove:
		return task.Invalid("task_id", "the message would run the shell command of %s again, and "+
			"AGY_MCP_DENY_AUTO_APPROVE is set", t.Label())
	}
	return nil
}

// postMessage lists the message that is the new turn's prompt, until the agent takes it.
func (s *submission) postMessage(t *state.Task) error {
	if s.messageAfter == 0 {
		return nil
	}
	if _, err := t.Inbox.Post(s.inWorktree(s.req.Prompt), task.DeliverQueue); err != nil {
		return err
	}
	t.TakeAsPrompt()
	return nil
}
