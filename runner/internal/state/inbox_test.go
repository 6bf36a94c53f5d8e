package state

import (
	"slices"
	"strings"
	"testing"

	"github.com/coppice/coppice/runner/task"
)

func withMessages(t *testing.T, deliveries ...task.MessageDelivery) *Task {
	t.Helper()
	running := &Task{ID: "task_1", Turns: []*Turn{{Phase: Running, Steerable: true}}}
	for _, delivery := range deliveries {
		if _, err := running.Inbox.Post("text", delivery); err != nil {
			t.Fatal(err)
		}
	}
	return running
}

func wantMessages(t *testing.T, got []task.Message, want ...string) {
	t.Helper()
	var ids []string
	for _, m := range got {
		ids = append(ids, m.ID)
	}
	if !slices.Equal(ids, want) {
		t.Errorf("got %q, want %q", ids, want)
	}
}

func TestNoMessagePassesOneThatWaitsForTheNextTurn(t *testing.T) {
	running := withMessages(t, task.DeliverSteer, task.DeliverQueue, task.DeliverSteer)
	wantMessages(t, running.TakeSteering(), "msg_1")
	if why := running.WhyNotSteer(); !strings.Contains(why, "msg_2") {
		t.Errorf("a further message could steer: %q", why)
	}
	if err := running.Inbox.Withdraw("msg_1"); err == nil {
		t.Error("a message that the agent was sent could be withdrawn")
	}
	if err := running.Inbox.Withdraw("msg_2"); err != nil {
		t.Fatal(err)
	}
	wantMessages(t, running.TakeSteering(), "msg_1", "msg_3")
}

func TestAMessageInThePromptNeitherSteersNorInterrupts(t *testing.T) {
	running := withMessages(t, task.DeliverSteer, task.DeliverInterrupt)
	if !running.TakeInterrupt() {
		t.Error("the message does not interrupt")
	}
	wantMessages(t, running.TakeAsPrompt(), "msg_1", "msg_2")
	if running.TakeInterrupt() || running.WhyNotSteer() != "" {
		t.Error("the message acts on its own turn")
	}
	wantMessages(t, running.TakeSteering())
}

func TestATaskCannotBeSavedAsFinishedWithAMessageDue(t *testing.T) {
	ended := withMessages(t, task.DeliverQueue)
	ended.Turn().Phase, ended.Turn().Result = Ended, &task.Result{}
	if ended.Validate() == nil {
		t.Error("it is valid")
	}
	wantMessages(t, ended.Inbox.GiveUp(), "msg_1")
	if err := ended.Validate(); err != nil {
		t.Error(err)
	}
}

func TestWaitingMessagesMustFitInOnePrompt(t *testing.T) {
	var in Inbox
	if _, err := in.Post(strings.Repeat("x", maxWaitingBytes), task.DeliverQueue); err != nil {
		t.Fatal(err)
	}
	if _, err := in.Post("x", task.DeliverQueue); err == nil || in.Posted != 1 {
		t.Errorf("one byte more gave %v, and %d messages", err, in.Posted)
	}
	in.GiveUp()
	if _, err := in.Post("x", task.DeliverQueue); err != nil {
		t.Errorf("an undelivered message takes room: %v", err)
	}
}
