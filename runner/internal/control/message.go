package control

import (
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
		if why := t.WhyNotSteer(); delivery == task.DeliverSteer && why != "" {
			receipt.Delivery, receipt.Note = task.DeliverQueue, why+", so it runs as the next turn"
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

// Withdraw takes a message back.
func Withdraw(s *store.Store, id, messageID string) (*task.MessageReceipt, error) {
	t, err := s.Update(id, func(t *state.Task) error { return t.Inbox.Withdraw(messageID) })
	if err != nil {
		return nil, err
	}
	return &task.MessageReceipt{TaskID: id, MessageID: messageID, Withdrawn: true, Status: t.Turn().Status()}, nil
}
