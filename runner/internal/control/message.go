package control

import (
	"slices"
	"time"

	"github.com/coppice/coppice/runner/internal/config"
	"github.com/coppice/coppice/runner/internal/queue"
	"github.com/coppice/coppice/runner/internal/state"
	"github.com/coppice/coppice/runner/internal/store"
	"github.com/coppice/coppice/runner/task"
)

// Post leaves a message for a running task.
func Post(s *store.Store, id, text string, delivery task.MessageDelivery) (*task.MessageReceipt, error) {
	receipt := &task.MessageReceipt{TaskID: id, Delivery: delivery}
	_, err := send(s, id, queue.Message, func(t *state.Task) (err error) {
		if !t.Turn().TakesMessages {
			return task.Refuse(task.RefusedRunning, "%s takes no message during this turn", t.Label()).
				Do(task.ActionWait, t.ID, "and send it then").Do(task.ActionCancel, t.ID, "")
		}
		if granted := beyondSender(s.Config, t); granted != "" {
			return task.Invalid("task_id", "%s runs with %s, and AGY_MCP_DENY_AUTO_APPROVE is set", t.Label(), granted).
				Do(task.ActionWait, t.ID, "and send it then")
		}
		if why := t.WhyNotSteer(); delivery == task.DeliverSteer && why != "" {
			receipt.Delivery, receipt.Note = task.DeliverQueue, why+", so it runs as the next turn"
		}
		if turn := t.Turn(); turn.Phase == state.Queued && !turn.NotBefore.IsZero() {
			receipt.Note = "the task waits for its quota until " + turn.NotBefore.Format(time.RFC3339) + ", and so does this"
		}
		receipt.Status = t.Turn().Status()
		receipt.MessageID, err = t.Inbox.Post(text, receipt.Delivery)
		return err
	})
	if err != nil {
		return nil, err
	}
	return receipt, nil
}

// beyondSender names what a running task may do that the sender of a message could not have allowed it.
func beyondSender(sender config.Config, t *state.Task) string {
	turn, commands := t.Turn(), t.Turn().Settings.AllowCommands
	switch {
	case !sender.DenyAutoApprove:
	case turn.AutoApproved:
		return "auto_approve"
	case len(commands) > 0 && !slices.Equal(commands, sender.AllowCommands):
		return "allow_commands"
	case slices.ContainsFunc(t.Approvals.Always, func(g task.Grant) bool { return g.Kind != task.RequestRead }):
		return "what earlier answers have allowed"
	}
	return ""
}

// Withdraw takes a message back.
func Withdraw(s *store.Store, id, messageID string) (*task.MessageReceipt, error) {
	t, err := s.Update(id, func(t *state.Task) error { return t.Inbox.Withdraw(messageID) })
	if err != nil {
		return nil, err
	}
	return &task.MessageReceipt{TaskID: id, MessageID: messageID, Withdrawn: true, Status: t.Turn().Status()}, nil
}
